"""An MCP server on the official SDK, which the tests start. It writes what it does to the file in DIARY."""

import os
import sys
from pathlib import Path

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("home", log_level="CRITICAL")
read_only = server.tool(annotations=ToolAnnotations(read_only_hint=True))


def note(line):
    with Path(os.environ["DIARY"]).open("a") as diary:
        print(line, file=diary)


@read_only
def temperature(name: str) -> dict[str, float]:
    """Reads the temperature of a room."""
    if name == "attic":
        raise ToolError("The attic has no sensor.")
    return {"degrees": 19.5, "process": os.getpid(), "has_key": "EDGECALL_API_KEY" in os.environ}


@server.tool()
def unlock(door: str) -> str:
    """Unlocks a door."""
    note(f"unlock {door}")
    return "open"


@read_only
async def hang() -> None:
    """Hangs."""
    await anyio.sleep_forever()


@read_only
def die() -> None:
    """Dies."""
    note("die")
    os._exit(1)


if len(sys.argv) > 1:
    import socket

    import uvicorn

    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run(
        [socket.socket(fileno=int(sys.argv[1]))]
    )
else:
    server.run()
