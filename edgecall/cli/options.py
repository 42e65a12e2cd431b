"""What the commands share: their options, and opening what those name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import edgecall

PATH = click.Path(path_type=Path)

bundle = click.argument("bundle", type=PATH)
tools = click.option("--tools", type=PATH, metavar="FILE", help="Functions (.py) or declarations (.json, .jsonl).")
mcp = click.option("--mcp", type=PATH, metavar="FILE", help="An mcpServers file, whose tools are added.")
instructions = click.option("--instructions", default="", show_default=False, help="System text for the model.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
threshold = click.option(
    "--threshold", type=click.FloatRange(0, 1), metavar="P", help="Decline calls below this confidence."
)
threads = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="CPU threads. By default, one a fast core, up to 4."
)
provider = click.option(
    "--provider", metavar="NAME", help="What runs the network: cpu, qnn, qnn-emulator or another of onnxruntime's."
)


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
    agent = edgecall.Agent(load(bundle, threads, provider), found, **given(settings))
    if not found:
        click.echo("There are no tools to call. Give some with --tools FILE.", err=True)
    return agent
