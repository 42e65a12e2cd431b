"""`edgecall eval`: scores a bundle on labelled cases."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgecall.cli import measuring, options, terminal
from edgecall.runtime.errors import Error

if TYPE_CHECKING:
    from edgecall.bench.eval.runner import Outcome


def _amount(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and not re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}(\.[0-9]+)? ?%", value):
        raise click.BadParameter("give a count, such as 74, or a share, such as 65%.")
    return value


def _cost(context: click.Context, parameter: click.Parameter, value: float) -> float:
    if not 0 <= value <= 1000:  # click's own ranges let NaN in
        raise click.BadParameter("give a number from 0 to 1000.")
    return value


@click.command()
@options.agent_options
@click.argument("cases")
@click.option("--against", type=options.PATH, metavar="BUNDLE", help="A second bundle, to compare with the first.")
@options.threshold
@measuring.guards
@measuring.limit
@click.option("--wrong-cost", default=1.0, callback=_cost, metavar="X", help="A wrong action's cost in missed ones.")
@click.option("--failures", type=measuring.FILE, help="Write the failed cases to this new JSON Lines file.")
@click.option("--min-right", callback=_amount, metavar="N|P%", help="Fail with fewer right actions.")
@click.option("--max-wrong", callback=_amount, metavar="N|P%", help="Fail with more wrong actions.")
@measuring.plot
@options.as_json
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

    if failures and os.path.lexists(failures):
        raise Error(f"{failures} exists, and may hold your corrections. Remove it, or give --failures another name.")
    measuring.check_outputs(plot, failures)
    bundles = [bundle, against] if against else [bundle]
    found = _evaluate(bundles, **setup)
    runs = [{"bundle": str(path), **summarize(each, wrong_cost)} for path, each in zip(bundles, found, strict=True)]
    report = {"runs": runs} | ({"comparison": compare(*found)} if against else {})
    click.echo(terminal.as_json(report) if as_json else "\n".join(lines(report)))
    if failures:
        rows = (each.case.to_row() | {"got": each.got()} for each in found[0] if not each.as_expected)
        with failures.open("x", encoding="utf-8") as stream:
            stream.writelines(terminal.as_json(row) + "\n" for row in rows)
    if plot:
        from edgecall.bench.eval import chart

        chart.plot(runs, plot)
    _check_floors(runs[0]["total"], min_right, max_wrong)


def _evaluate(
    bundles: Iterable[Path], cases: str, tools: Path | None, limit: int | None, threads: int | None, **settings: Any
) -> list[list[Outcome]]:
    from edgecall.bench.cases import sample

    offered, chosen = measuring.read_workload(cases, tools)
    chosen = sample(chosen, limit)
    provider = settings.pop("provider")  # for the first bundle; another runs where it was made to
    models = [options.load(bundle, threads, None if at else provider) for at, bundle in enumerate(bundles)]
    with contextlib.redirect_stdout(sys.stderr):  # so may a tool's validators
        return [measuring.outcomes(model, chosen, offered, **options.given(settings)) for model in models]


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
