"""`edgecall serve`: an OpenAI-compatible server."""

import signal
import sys
from pathlib import Path
from typing import Any

import click

from edgecall.cli import options
from edgecall.cli.terminal import inert
from edgecall.runtime.errors import needs_extra


@click.command()
@options.agent_options
@options.mcp
@options.threshold
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs an API key.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 takes a free one.")
@click.option("--api-key", envvar="EDGECALL_API_KEY", show_envvar=True, help="The key that clients must send.")
@click.option("--allow-origin", "origins", multiple=True, help="Let pages from this origin call the server.")
def command(
    bundle: Path,
    tools: Path | None,
    mcp: Path | None,
    threads: int | None,
    provider: str | None,
    host: str,
    port: int,
    api_key: str | None,
    origins: tuple[str, ...],
    **settings: Any,
) -> None:
    """Serve OpenAI's chat completions, and a page for trying them. With --tools or --mcp, it runs the tools."""
    with needs_extra("serve"):
        from edgecall.serve import listening
        from edgecall.serve.app import create_app

    # uvicorn raises the signal again once it has finished, and the MCP servers must still be stopped.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    api_key = api_key and api_key.strip()
    with listening.listen(host, port, api_key) as listener:
        found = options.open_tools(tools, mcp)
        model = options.load(bundle, threads, provider)
        name = bundle.resolve().name
        app = create_app(model, found, name=name, api_key=api_key, allow_origins=origins, **options.given(settings))
        if found and sys.stderr.isatty():
            click.echo("Reading the tools, which is slow only the first time.", err=True)
        app.state.service.warm()
        click.echo(f"Serving {inert(name)} at {listening.url(listener)}", err=True)
        listening.web_server(app).run([listener])
