"""`edgecall run`: one request."""

import contextlib
import sys
from typing import Any

import click

from edgecall.cli import options, terminal
from edgecall.runtime.agent.limits import REQUEST_CHARACTERS
from edgecall.runtime.errors import Error


@click.command()
@options.agent_options
@options.mcp
@options.threshold
@click.argument("request")
@click.option("--tool-choice", default="auto", show_default=True, help="auto, required, none or a tool's name.")
@click.option("--plan", is_flag=True, help="Decide only; run nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the reply as one JSON object.")
def command(request: str, tool_choice: str, plan: bool, as_json: bool, **setup: Any) -> None:
    """Turn REQUEST into calls, run them and answer.

    Put REQUEST in quotes, or give - to read it from standard input.
    """
    if request == "-":
        request = _piped_request()
    # What the tools print must not mix with the JSON.
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        agent = options.make_agent(**setup)
        method = agent.plan if plan else agent.run
        if as_json:
            reply = method(request, tool_choice=tool_choice)
        else:
            reply = terminal.narrate(method, request, tool_choice=tool_choice)
    if as_json:
        click.echo(terminal.as_json(reply.to_dict()))
    elif reply.kind in ("ask", "confirm"):
        click.echo("To answer questions, use `edgecall chat`.", err=True)
    terminal.raise_if_failed(reply)


def _piped_request() -> str:
    request = ""
    for line in terminal.piped_lines():
        request += line
        if len(request) > REQUEST_CHARACTERS + len("\n"):
            raise Error(f"The request has over {REQUEST_CHARACTERS:,} characters. Shorten it.")
    return request.strip()
