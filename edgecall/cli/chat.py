"""`edgecall chat`: a conversation in the terminal."""

import contextlib
import sys
from typing import Any

import click

import edgecall
from edgecall.cli import options


@click.command()
@options.agent_options
@options.mcp
@options.threshold
def command(**setup: Any) -> None:
    """Talk to the agent, one request a line, until Ctrl-D."""
    chat = options.make_agent(**setup).chat()
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):  # Windows has none
            import readline  # noqa: F401  it gives `input` the arrow keys and a history
    while (line := _read("> ")) is not None:
        if not line:
            continue
        try:
            reply = options.narrate(chat.send, line)
            while reply.awaiting and (results := _ask_for_results(reply)):
                reply = options.narrate(chat.resume, results)
            problem = reply.error
        except edgecall.Error as error:
            problem = error
        except KeyboardInterrupt:
            problem = edgecall.Cancelled("Interrupted.")
        if problem:
            click.echo(f"Error: {options.inert(str(problem))}", err=True)


def _ask_for_results(reply: edgecall.Reply) -> list[Any]:
    """Lets the person at the terminal play the tools that have no function. Piped lines are all requests."""
    from edgecall.runtime.agent.results import from_text

    results = []
    for call in reply.awaiting:
        if not sys.stdin.isatty() or not (line := _read(f"Result of {call.name} (JSON or text; Enter skips): ")):
            return []
        results.append(from_text(line))
    return results


def _read(prompt: str) -> str | None:
    try:
        return input(options.inert(prompt) if sys.stdin.isatty() else "").strip()
    except EOFError:
        return None
