"""`edgecall eval`: scores a bundle on labelled cases."""

import contextlib
import os
import random
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgecall.cli import options
from edgecall.runtime.errors import Error, needs_extra

if TYPE_CHECKING:
    from edgecall.bench.cases import Case
    from edgecall.bench.eval.runner import Outcome

_FILE = click.Path(path_type=Path, dir_okay=False)


def _amount(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and not re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}(\.[0-9]+)? ?%", value):
        raise click.BadParameter("give a count, such as 74, or a share, such as 65%.")
    return value


@click.command()
@options.agent_options
@click.argument("cases")
@click.option("--against", type=click.Path(path_type=Path), help="A second bundle, to compare with the first.")
@click.option("--threshold", type=click.FloatRange(0, 1), help="The agent's threshold, in place of its default.")
@click.option("--guards/--no-guards", default=True, help="Whether the agent's guards are on.")
@click.option("--sample", type=click.IntRange(min=1), help="Score only this many cases, the same ones each time.")
@click.option("--wrong-cost", type=click.FloatRange(0, 1000), default=1.0, help="A wrong action's cost in missed ones.")
@click.option("--failures", type=_FILE, help="Write the failed cases to this new JSON Lines file.")
@click.option("--plot", type=_FILE, help="Draw the threshold curve to this .png, .svg or .pdf file.")
@click.option("--min-right", callback=_amount, metavar="N|P%", help="Fail with fewer right actions.")
@click.option("--max-wrong", callback=_amount, metavar="N|P%", help="Fail with more wrong actions.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
def command(
    bundle: Path,
    against: Path | None,
    wrong_cost: float,
    failures: Path | None,
    plot: Path | None,
    min_right: str | None,
    max_wrong: str | None,
    as_json: bool,
    **setup: Any,
) -> None:
    """Score BUNDLE on CASES, without running any tool.

    CASES is a .jsonl or .csv file, a file of Mobile Actions or BFCL, or the name of a built-in workload.
    """
    from edgecall.bench.eval.summary import compare, summarize
    from edgecall.cli.eval_report import lines

    _check_outputs(failures, plot)
    bundles = [bundle, against] if against else [bundle]
    with contextlib.redirect_stdout(sys.stderr):  # a file of tools may print as it loads
        outcomes = _evaluate(bundles, **setup)
    runs = [{"bundle": str(path), **summarize(each, wrong_cost)} for path, each in zip(bundles, outcomes, strict=True)]
    report = {"runs": runs} | ({"comparison": compare(*outcomes)} if against else {})
    click.echo(options.as_json(report) if as_json else "\n".join(lines(report)))
    _write_outputs(outcomes[0], runs, failures, plot)
    _check_floors(runs[0]["total"], min_right, max_wrong)


def _evaluate(
    bundles: Iterable[Path], cases: str, tools: Path | None, sample: int | None, threads: int | None, **settings: Any
) -> list[list[Outcome]]:
    from edgecall.bench.eval.runner import check_labels, evaluate

    offered, chosen = _read(cases, tools)
    check_labels(chosen, offered)
    if sample and sample < len(chosen):
        chosen = [chosen[at] for at in sorted(random.Random(0).sample(range(len(chosen)), sample))]
    provider = settings.pop("provider")  # for the first bundle; another runs where it was made to
    models = [options.load(bundle, threads, None if at else provider) for at, bundle in enumerate(bundles)]
    settings = {key: value for key, value in settings.items() if value is not None}
    outcomes = []
    for model in models:
        stream = evaluate(model, chosen, offered, **settings)
        if sys.stderr.isatty():
            with click.progressbar(stream, len(chosen), file=sys.stderr, show_pos=True) as progress:
                stream = iter(list(progress))
        outcomes.append(list(stream))
    return outcomes


def _read(cases: str, tools: Path | None) -> tuple[list[Any], list[Case]]:
    from edgecall.bench.cases import WORKLOADS, builtin, read_cases

    offered, chosen = builtin(cases) if cases in WORKLOADS and not Path(cases).is_file() else ([], read_cases(cases))
    return options.named_tools(tools) if tools else offered, chosen


def _check_outputs(failures: Path | None, plot: Path | None) -> None:
    """Refuses before the long run what would fail after it."""
    if failures and failures.exists():
        raise Error(f"{failures} exists, and may hold your corrections. Remove it, or give --failures another name.")
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise Error(f"Cannot draw to {plot}. End its name in .png, .svg or .pdf.")
    if plot:
        with needs_extra("bench"):
            import matplotlib  # noqa: F401
    for path in (failures, plot):
        if path and not os.access(path.parent, os.W_OK):
            raise Error(f"Cannot write {path}. Choose a folder that exists and is writable.")


def _write_outputs(outcomes: Sequence[Outcome], runs: list[Any], failures: Path | None, plot: Path | None) -> None:
    try:
        if failures:
            rows = [each.case.to_row() | {"got": each.got()} for each in outcomes if not each.as_expected]
            with failures.open("x", encoding="utf-8") as stream:
                stream.writelines(options.as_json(row) + "\n" for row in rows)
        if plot:
            from edgecall.bench.eval import chart

            chart.plot(runs, plot)
    except OSError as error:
        raise Error(f"Cannot write {error.filename or 'the results'}: {error.strerror}.") from error


def _check_floors(total: dict[str, Any], min_right: str | None, max_wrong: str | None) -> None:
    def count(amount: str, whole: int) -> float:
        return round(float(amount[:-1]) * whole / 100, 6) if amount.endswith("%") else int(amount)

    misses = []
    if min_right and total["right"] < count(min_right, total["possible"]):
        misses.append(f"{total['right']} right actions of {total['possible']} is under the floor of {min_right}.")
    if max_wrong and total["wrong"] > count(max_wrong, total["cases"]):
        misses.append(f"{total['wrong']} wrong actions in {total['cases']} cases is over the limit of {max_wrong}.")
    if misses:
        raise Error(" ".join(misses))
