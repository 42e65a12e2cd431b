"""Reading requests and printing replies, whatever the terminal, the pipe or the text."""

import codecs
import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

import edgecall

if TYPE_CHECKING:
    from edgecall.runtime.agent.records import Event

LINE_CHARACTERS = 1_000_000  # far more than a request may have, but not an endless stream
LABEL_WIDTH = 8

# C0 and C1 controls other than tab and newline, the marks that reorder text, and halves of characters.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Text that cannot drive a terminal. The escapes are JSON's, so JSON stays valid and keeps its value."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def escape_what_cannot_be_encoded() -> None:
    """A character that stdout's encoding lacks is then written as JSON's escape, and ends no request halfway."""

    def escape(error: Any) -> tuple[str, int]:
        return json.dumps(error.object[error.start : error.end])[1:-1], error.end

    codecs.register_error("edgecall.escape", escape)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="edgecall.escape")


def as_json(data: Any) -> str:
    """JSON for programs. They read UTF-8, so where stdout has another encoding it keeps to ASCII."""
    utf8 = codecs.lookup(getattr(sys.stdout, "encoding", None) or "ascii").name == "utf-8"
    return inert(json.dumps(data, ensure_ascii=not utf8))


def call_text(call: edgecall.Call) -> str:
    return inert(f"{call.name}({', '.join(f'{key}={_shown(value)}' for key, value in call.arguments.items())})")


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask(prompt: str) -> str | None:
    """A line that is typed at the terminal, or None for Ctrl-D."""
    with suppress(ImportError):  # Windows has none
        import readline  # noqa: F401  it gives `input` the arrow keys and a history
    while True:
        try:
            return input(inert(prompt)).strip()
        except UnicodeDecodeError:
            click.echo(f"Error: That was not {sys.stdin.encoding} text. Set the locale to the terminal's.", err=True)
        except EOFError:
            click.echo()
            return None


def piped_lines() -> Iterator[str]:
    """Standard input as UTF-8. A stray byte spoils only its own request, which the agent refuses."""
    if sys.stdin is None:
        return
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape", newline=None)
    while line := sys.stdin.readline(LINE_CHARACTERS):
        if len(line) == LINE_CHARACTERS:
            raise edgecall.Error(f"A line of input has {LINE_CHARACTERS:,} characters or more. Shorten it.")
        yield line


def narrate(request: Callable[..., edgecall.Reply], *args: Any, **options: Any) -> edgecall.Reply:
    """Makes a request, and prints its calls, results and text as they come."""
    printer = _Printer()
    try:
        reply = request(*args, on_event=printer.event, **options)
    finally:
        printer.end_text()
    for call in reply.awaiting:
        printer.event(call)
    if reply.reason:
        printer.line("held", reply.reason)
    return reply


def raise_if_failed(reply: edgecall.Reply) -> None:
    if isinstance(reply.error, BrokenPipeError):
        raise reply.error
    if reply.error:
        raise edgecall.Error(f"The calls above were run, and then the request failed: {reply.error}")


class _Printer:
    """Labels each line. Further lines of a text are indented, so that none can pass for a call."""

    def __init__(self) -> None:
        self._in_text = False

    def event(self, event: Event) -> None:
        if isinstance(event, edgecall.Call):
            self.line("call", call_text(event))
        elif isinstance(event, edgecall.Result):
            self.line("result", _shown(event.message.content))
        else:
            self._write("" if self._in_text else "reply", event)
            self._in_text = True

    def line(self, label: str, text: str) -> None:
        self.end_text()
        self._write(label, text)
        click.echo()

    def end_text(self) -> None:
        if self._in_text:
            click.echo()
        self._in_text = False

    def _write(self, label: str, text: str) -> None:
        margin = label and click.style(label.ljust(LABEL_WIDTH), dim=True)
        click.echo(margin + inert(text).replace("\n", "\n" + " " * LABEL_WIDTH), nl=False)
