"""BFCL's accuracy of bundles, beside that of transformers on the same cases."""

import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgecall.bench.cases import Case, read_cases, sample
from edgecall.bench.columns import aligned
from edgecall.bench.eval.runner import Outcome
from edgecall.bench.eval.summary import compare
from edgecall.bench.verify.parity import Check
from edgecall.runtime.errors import Error

# The single-turn ones for Python.
CATEGORIES = (
    *("simple_python", "multiple", "parallel", "parallel_multiple", "irrelevance"),
    *("live_simple", "live_multiple", "live_parallel", "live_parallel_multiple", "live_relevance", "live_irrelevance"),
)
CHANCE = 0.01  # the p-value below which a loss is not put down to rounding
_DATA = "bfcl_eval/data"


def questions(source: Path, count: int) -> list[Case]:
    """Up to `count` of each category, from the bfcl-eval wheel or a folder with its data."""
    if zipfile.is_zipfile(source):
        with tempfile.TemporaryDirectory(prefix="edgecall-bfcl-") as scratch, zipfile.ZipFile(source) as wheel:
            wheel.extractall(scratch, [name for name in wheel.namelist() if name.startswith(_DATA)])
            return _read(source, Path(scratch, _DATA), count)
    return _read(source, source / _DATA if (source / _DATA).is_dir() else source, count)


def _read(source: Path, folder: Path, count: int) -> list[Case]:
    files = [folder / f"BFCL_v4_{category}.json" for category in CATEGORIES]
    if missing := [file.name for file in files if not file.is_file()]:
        raise Error(f"{source} has no {missing[0]}. Give the wheel from `pip download --no-deps bfcl-eval`.")
    return [case for file in files for case in sample(read_cases(file), count)]


def no_worse(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> Check:
    change = compare(theirs, ours)
    return Check(
        change["fixed"] >= change["broken"] or change["p_value"] >= CHANCE,
        f"Of {len(ours)} BFCL cases, without guards, "
        + "it fixes {fixed} and breaks {broken} against transformers (p = {p_value:.2g}).".format(**change),
    )


def table(runs: Mapping[str, Sequence[Outcome]]) -> list[str]:
    """Per category and run, the share of cases that ended as expected."""
    rows = [["BFCL", "cases", *runs]]
    for category in (*CATEGORIES, "all"):
        parts = [[each.as_expected for each in run if category in (each.case.kind, "all")] for run in runs.values()]
        rows.append([category, str(len(parts[0])), *(f"{sum(part) / max(len(part), 1):.1%}" for part in parts)])
    return aligned(rows)
