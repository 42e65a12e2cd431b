"""Outcomes added up, as JSON data."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import get_args

import numpy as np

from edgecall.bench.eval.runner import Outcome
from edgecall.bench.scoring import Verdict
from edgecall.bench.stepper import Data

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
THRESHOLDS = [step / 100 for step in range(100)]


def summarize(outcomes: Sequence[Outcome], wrong_cost: float) -> Data:
    """`wrong_cost` is how many right actions are worth giving up to avoid a wrong one."""
    points = curve(outcomes)
    return {
        "total": tally(outcomes),
        "kinds": _tallies(outcomes, lambda outcome: [outcome.case.kind]),
        "tools": _tallies(outcomes, _tools),
        "confused": confused(outcomes),
        "curve": points,
        "recommended": recommended(points, wrong_cost),
        "cases": [_case(outcome) for outcome in outcomes],
    }


def tally(outcomes: Sequence[Outcome]) -> Data:
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    milliseconds = [step.reply.usage.decision_seconds * 1000 for outcome in outcomes for step in outcome.steps]
    median, p95 = np.percentile(milliseconds, [50, 95]).tolist() if milliseconds else (None, None)
    return {
        "cases": len(outcomes),
        "possible": sum(outcome.case.expects_action for outcome in outcomes),
        **{verdict: verdicts[verdict] for verdict in VERDICTS},
        "early": sum(outcome.early for outcome in outcomes),
        "errors": sum(bool(outcome.error) for outcome in outcomes),
        "median_ms": median,
        "p95_ms": p95,
    }


def confused(outcomes: Iterable[Outcome]) -> list[Data]:
    """How often a tool was called in place of another, or (`expected` is None) where none was due."""
    pairs: Counter[tuple[str | None, str]] = Counter()
    for outcome in outcomes:
        if outcome.verdict == "wrong":
            wanted, got = Counter(outcome.case.names), Counter(call.name for call in outcome.calls)
            lacking: list[str | None] = [*(wanted - got)]
            pairs.update((expected, name) for expected in lacking or [None] for name in got - wanted)
    return [{"expected": expected, "called": name, "count": count} for (expected, name), count in pairs.most_common()]


def curve(outcomes: Sequence[Outcome]) -> list[Data]:
    counts: list[Counter[Verdict]] = [Counter() for _ in THRESHOLDS]
    for outcome in outcomes:
        verdicts: dict[int, Verdict] = {}  # by the number of unsure steps, which is all that a threshold changes
        for count, threshold in zip(counts, THRESHOLDS, strict=True):
            if (unsure := sum(step.unsure(threshold) for step in outcome.bold)) not in verdicts:
                verdicts[unsure] = outcome.verdict_at(threshold)
            count[verdicts[unsure]] += 1
    return [
        {"threshold": threshold, "right": count["right"], "wrong": count["wrong"]}
        for threshold, count in zip(THRESHOLDS, counts, strict=True)
    ]


def recommended(points: Sequence[Data], wrong_cost: float) -> Data:
    """The middle of the best thresholds, which is the likeliest to stay good on other requests."""
    gains = [point["right"] - wrong_cost * point["wrong"] for point in points]
    best = [point for point, gain in zip(points, gains, strict=True) if math.isclose(gain, max(gains))]
    return best[len(best) // 2] | {"wrong_cost": wrong_cost}


def compare(first: Sequence[Outcome], second: Sequence[Outcome]) -> Data:
    """The cases whose verdict changes from one bundle to the other, and McNemar's exact test on them."""
    changed = [(one, other) for one, other in zip(first, second, strict=True) if one.verdict != other.verdict]
    fixed = sum(other.as_expected and not one.as_expected for one, other in changed)
    broken = sum(one.as_expected and not other.as_expected for one, other in changed)
    tail = sum(math.comb(fixed + broken, count) for count in range(min(fixed, broken) + 1))
    return {
        "fixed": fixed,
        "broken": broken,
        "p_value": min(1.0, 2 * tail / (1 << fixed + broken)),
        "changed": [
            {"id": one.case.id, "request": one.case.request, "verdicts": [one.verdict, other.verdict]}
            for one, other in changed
        ],
    }


def _tallies(outcomes: Iterable[Outcome], keys: Callable[[Outcome], Iterable[str]]) -> dict[str, Data]:
    groups = defaultdict(list)
    for outcome in outcomes:
        for key in keys(outcome):
            groups[key].append(outcome)
    return {key: tally(groups[key]) for key in sorted(groups)}


def _tools(outcome: Outcome) -> set[str]:
    """A case counts for each tool that it expects or that was called."""
    return {*outcome.case.names, *(call.name for call in outcome.calls)}


def _case(outcome: Outcome) -> Data:
    row = {key: value for key, value in outcome.case.to_row().items() if key not in ("tools", "system", "history")}
    return row | {"got": outcome.got()}
