"""What the commands that put cases to a model share."""

import contextlib
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgecall.cli import options
from edgecall.runtime.errors import Error, needs_extra

if TYPE_CHECKING:
    from edgecall.bench.cases import Case, Workload
    from edgecall.bench.eval.runner import Outcome
    from edgecall.runtime.contract import Decoder

FILE = click.Path(path_type=Path, dir_okay=False)

guards = click.option("--guards/--no-guards", default=True, help="Whether the agent's guards are on.")
limit = click.option(
    "--limit",
    "--sample",
    type=click.IntRange(min=1),
    metavar="N",
    help="Only this many cases, the same ones each time.",
)
plot = click.option("--plot", type=FILE, help="Draw a chart to this .png, .svg or .pdf file.")


def read_workload(cases: str, tools: Path | None) -> Workload:
    """A file of cases or a built-in workload, with labels that its tools can meet."""
    from edgecall.bench.cases import WORKLOADS, Workload, builtin, read_cases
    from edgecall.bench.eval.runner import check_labels

    offered, chosen = builtin(cases) if cases in WORKLOADS and not Path(cases).is_file() else ([], read_cases(cases))
    with contextlib.redirect_stdout(sys.stderr):  # a file of tools may print as it loads
        offered = options.named_tools(tools) if tools else offered
    check_labels(chosen, offered)
    return Workload(offered, chosen)


def check_outputs(plot: Path | None, other: Path | None = None) -> None:
    """Refuses before the long run what would fail after it."""
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise Error(f"Cannot draw to {plot}. End its name in .png, .svg or .pdf.")
    if plot:
        with needs_extra("bench"):
            import matplotlib  # noqa: F401
    for path in (plot, other):
        if path and not os.access(path.parent, os.W_OK):
            raise Error(f"Cannot write {path}. Choose a folder that exists and is writable.")


def outcomes(model: Decoder, cases: Sequence[Case], tools: Iterable[Any] = (), **settings: Any) -> list[Outcome]:
    """With a progress bar on a terminal."""
    from edgecall.bench.eval.runner import evaluate

    stream = evaluate(model, cases, tools, **settings)
    if not sys.stderr.isatty():
        return list(stream)
    with click.progressbar(stream, len(cases), file=sys.stderr, show_pos=True) as progress:
        return list(progress)
