"""`edgecall export`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgecall.cli import options
from edgecall.runtime.errors import Error, needs_extra

if TYPE_CHECKING:
    from edgecall.export.qnn.target import Npu
    from edgecall.export.samples import Conversation


@click.command("export")
@click.argument("source")
@click.option("-o", "--output", required=True, type=options.PATH, help="The bundle's folder.")
@click.option("--precision", type=click.Choice(["int8", "int4", "fp32"]), default="int8", help="By default, int8.")
@click.option("--target", type=click.Choice(["cpu", "qnn"]), default="cpu", help="qnn compiles for a Qualcomm NPU.")
@click.option("--soc", metavar="NAME", help="For qnn, the chip: SM8650 (Snapdragon 8 Gen 3), SM8750 or QCS6490.")
@click.option("--context", type=int, metavar="N", help="For qnn, the most tokens in a conversation. By default, 2048.")
@click.option("--adapter", type=options.PATH, help="A PEFT LoRA folder to merge.")
@click.option("--calibrate", type=options.PATH, help="Your labelled requests, as `edgecall eval` reads.")
@options.tools
def command(source: str, output: Path, calibrate: Path | None, tools: Path | None, **settings: Any) -> None:
    """Turn a checkpoint into a bundle for the device.

    SOURCE is a hub name, such as google/functiongemma-270m-it, or a folder.
    """
    if tools and not calibrate:
        raise Error("--tools serves only to calibrate. Give requests for those tools with --calibrate FILE.")
    settings["npu"] = _npu(*map(settings.pop, ("target", "soc", "context")))
    run_export(source, output, calibrate=_conversations(calibrate, tools) if calibrate else (), **settings)


def _npu(target: str, soc: str | None, context: int | None) -> Npu | None:
    if target == "cpu":
        if soc is not None or context is not None:
            raise Error("--soc and --context are for an NPU. Add --target qnn, or leave them out.")
        return None
    if soc is None:
        raise Error("--target qnn compiles for one chip. Name it with --soc, such as --soc SM8650.")
    with needs_extra("export"):
        from edgecall.export.qnn.target import CONTEXT, Npu
    return Npu(soc.upper(), CONTEXT if context is None else context)


def _conversations(cases: Path, tools: Path | None) -> list[Conversation]:
    from edgecall.bench.cases import read_cases
    from edgecall.runtime.agent.files import load_tools
    from edgecall.runtime.agent.tools import as_tools
    from edgecall.runtime.wire.records import Message

    with needs_extra("export"):
        from edgecall.export.samples import Conversation
    common = load_tools(tools) if tools else []
    conversations = []
    for case in read_cases(cases):
        offered = [tool.declaration for tool in (common if case.tools is None else as_tools(list(case.tools)))]
        if case.tools is None and not tools:
            raise Error(f"{case.where} has no tools of its own. Give them with --tools FILE.")
        if unknown := set(case.names) - {tool.name for tool in offered}:
            raise Error(f"{case.where} expects a call to {min(unknown)}, which is not among its tools. Add that tool.")
        system = [Message("system", case.system)] if case.system else []
        # A dialogue's calls are due only after later turns, whose questions we do not have.
        reply = [Message("assistant", calls=case.calls)] if case.calls and not case.replies else []
        conversations.append(Conversation(offered, [*system, *case.history, Message("user", case.request), *reply]))
    return conversations


def run_export(source: str, output: Path, **settings: Any) -> None:
    """Exports with progress on the terminal, then prints the report."""
    with needs_extra("export"):
        from edgecall.export.bundle import export
    with _steps() as progress:
        manifest = export(source, output, progress=progress, **settings)
    click.echo(f"Wrote {output}: {manifest.source} at {manifest.precision}, {manifest.size / 1e6:,.0f} MB")
    if manifest.soc:
        click.echo(f"Compiled for the {manifest.soc}, with a context of {manifest.geometry.context:,} tokens")
    if quality := manifest.quality:
        click.echo(
            f"Against fp32, on {quality.tokens} tokens of unseen prose: mean KL {quality.mean_kl:.4f}, "
            f"same best token {quality.same_best_token:.1%}"
        )
        if quality.requests:
            click.echo(f"Against fp32, on {quality.requests} unseen requests: the same calls for {quality.same_calls}")


@contextmanager
def _steps() -> Iterator[Any]:
    from rich.console import Console

    console = Console(stderr=True)
    with console.status("") as status:

        def begin(step: str) -> None:
            console.print(f"{step}...", markup=False, highlight=False)
            status.update("working")

        yield begin
