"""`edgecall chat`: a conversation in the terminal."""

from typing import Any

import click

import edgecall
from edgecall.cli import options, terminal


@click.command()
@options.agent_options
@options.mcp
@options.threshold
def command(**setup: Any) -> None:
    """Talk to the agent, one request a line, until Ctrl-D.

    Ctrl-C stops a request. Lines may also be piped in; the exit status is then 1 if any of them failed.
    """
    chat = options.make_agent(**setup).chat()
    if terminal.is_interactive():
        _converse(chat)
    elif failures := sum(not _send(chat, line.strip()) for line in terminal.piped_lines() if line.strip()):
        raise edgecall.Error(f"{failures} of the requests failed.")


def _converse(chat: edgecall.Chat) -> None:
    while (line := terminal.ask("> ")) is not None:
        try:
            if line:
                _send(chat, line)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)


def _send(chat: edgecall.Chat, request: str) -> bool:
    """Prints the reply or the error, and tells whether the request went through."""
    try:
        reply = terminal.narrate(chat.send, request)
        while reply.awaiting and terminal.is_interactive() and (results := _ask_for_results(reply)):
            reply = terminal.narrate(chat.resume, results)
        terminal.raise_if_failed(reply)
    except edgecall.Error as error:
        click.echo(f"Error: {terminal.inert(str(error))}", err=True)
        return False
    return True


def _ask_for_results(reply: edgecall.Reply) -> list[Any]:
    """Lets the person at the terminal play the tools that have no function."""
    from edgecall.runtime.agent.results import from_text

    results = []
    for call in reply.awaiting:
        if not (line := terminal.ask(f"Result of {call.name} (JSON or text; Enter skips): ")):
            return []
        results.append(from_text(line))
    return results
