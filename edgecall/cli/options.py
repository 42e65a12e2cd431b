"""What the commands that talk to an agent share: their options, and how they print."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import edgecall

if TYPE_CHECKING:
    from edgecall.runtime.agent.records import Event


bundle = click.argument("bundle", type=click.Path(path_type=Path))
threads = click.option("--threads", type=click.IntRange(min=1), help="CPU threads for the model.")
provider = click.option("--provider", help="What runs the network: cpu, qnn, qnn-emulator or another of onnxruntime's.")
tools = click.option("--tools", type=click.Path(path_type=Path), help="A .py file of functions, or a .json file.")
mcp = click.option("--mcp", type=click.Path(path_type=Path), help="An mcpServers file, whose tools are added.")
instructions = click.option("--instructions", default="", help="System text for the model.")
threshold = click.option("--threshold", type=click.FloatRange(0, 1), help="Decline calls below this confidence.")

# C0 and C1 controls other than tab and newline, the marks that reorder text, and halves of characters.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def agent_options[F: Callable[..., Any]](command: F) -> F:
    """Adds the arguments of `make_agent` to a command, except for `mcp` and `threshold`."""
    return bundle(tools(instructions(threads(provider(command)))))


def open_tools(tools: Path | None, mcp: Path | None) -> list[edgecall.Tool]:
    """The tools of both files. The MCP servers run until the command ends."""
    found = edgecall.load_tools(tools) if tools else []
    return found + (click.get_current_context().with_resource(edgecall.mcp_tools(mcp)) if mcp else [])


def named_tools(tools: Path) -> list[Any]:
    """The tools of a file, or of the built-in workload of that name."""
    from edgecall.bench.cases import WORKLOADS, builtin

    return builtin(str(tools)).tools if str(tools) in WORKLOADS else edgecall.load_tools(tools)


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """The agent's settings, less those that are left to its defaults."""
    return {name: value for name, value in settings.items() if value is not None}


def load(bundle: Path, threads: int | None, provider: str | None) -> edgecall.Model:
    model = edgecall.load(bundle, threads=threads, provider=provider)
    if model.placement.emulated:
        click.echo("The NPU is emulated: this is slow, and no time says anything of a device.", err=True)
    return model


def make_agent(
    bundle: Path, tools: Path | None, mcp: Path | None, threads: int | None, provider: str | None, **settings: Any
) -> edgecall.Agent:
    found = open_tools(tools, mcp)  # first, so that a mistake in a file shows at once
    return edgecall.Agent(load(bundle, threads, provider), found, **given(settings))


def inert(text: str) -> str:
    """Text that cannot drive a terminal. The escapes are JSON's, so JSON stays valid and keeps its value."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def as_json(data: Any) -> str:
    return inert(json.dumps(data, ensure_ascii=False))


def call_text(call: edgecall.Call) -> str:
    return inert(f"{call.name}({', '.join(f'{key}={as_json(value)}' for key, value in call.arguments.items())})")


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
        printer.line("held", inert(reply.reason))
    return reply


class _Printer:
    """Labels each line. Further lines of a text are indented, so that none can pass for a call."""

    def __init__(self) -> None:
        self._in_text = False

    def event(self, event: Event) -> None:
        if isinstance(event, edgecall.Call):
            self.line("call", call_text(event))
        elif isinstance(event, edgecall.Result):
            self.line("result", as_json(event.message.content))
        else:
            self._write("" if self._in_text else "reply", inert(event))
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
        click.echo((label and click.style(label.ljust(8), dim=True)) + text.replace("\n", "\n" + " " * 8), nl=False)
