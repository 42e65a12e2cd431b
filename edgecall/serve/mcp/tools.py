"""The tools of all the servers in a configuration."""

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.errors import needs_extra
from edgecall.serve.mcp.config import Config, read_config


@contextmanager
def mcp_tools(config: Config) -> Iterator[list[Tool]]:
    """The tools of the servers in an `mcpServers` file or dict. The servers run until the block ends."""
    entries = read_config(config)
    with needs_extra("mcp"):
        from anyio.from_thread import start_blocking_portal

        from edgecall.serve.mcp.connection import Connection

    with start_blocking_portal() as portal, ExitStack() as stack:
        servers = [stack.enter_context(closing(Connection(name, entry, portal))) for name, entry in entries.items()]
        with ThreadPoolExecutor(len(servers)) as pool:  # most of a start is spent waiting, for a download or a reply
            try:
                listed = list(pool.map(Connection.tools, servers))
            except BaseException:  # neither a failure nor Ctrl-C waits for the servers that are still starting
                portal.call(portal.stop, True)
                raise
        found = [(name, tool) for name, tools in zip(entries, listed, strict=True) for tool in tools]
        uses = Counter(tool.name for _, tool in found)
        yield [tool if uses[tool.name] == 1 else _qualified(server, tool) for server, tool in found]


def _qualified(server: str, tool: Tool) -> Tool:
    return replace(tool, name="_".join([*re.findall(r"[\w.-]+", server), tool.name]))
