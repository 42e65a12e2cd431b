"""The text that `edgecall eval` prints."""

from collections.abc import Iterable, Iterator, Sequence

from edgecall.bench.columns import aligned
from edgecall.bench.stepper import Data
from edgecall.cli.terminal import as_json, call_text, inert
from edgecall.runtime.wire.records import Call

_SHOWN = 30  # entries of a list; --json has them all
_BAR = 30  # columns
_COLUMNS = {name: name for name in ("cases", "right", "wrong", "missed", "declined")}
_COLUMNS |= {"median ms": "median_ms", "p95 ms": "p95_ms"}


def lines(report: Data) -> Iterator[str]:
    """The details first, so that the totals are what stays on the screen."""
    runs = report["runs"]
    for run in runs:
        yield from [f"== {inert(run['bundle'])}", ""]
        failures = [case for case in run["cases"] if case["got"]["verdict"] in ("wrong", "missed")]
        failures.sort(key=lambda case: case["got"]["verdict"] == "missed")
        yield from _section("Failures", map(_failure, failures))
        yield from _section("Confused", map(_confusion, run["confused"]))
        tools = sorted(run["tools"].items(), key=lambda item: (-item[1]["wrong"], -item[1]["missed"]))
        yield from _tallies("tool", tools)
        yield from _tallies("kind", run["kinds"].items())
        yield from _curve(run)
    if comparison := report.get("comparison"):
        changes = (f"{' -> '.join(each['verdicts']):18}  {as_json(each['request'])}" for each in comparison["changed"])
        yield from _section("Changed", changes)
    yield from _tallies("bundle", [(run["bundle"], run["total"]) for run in runs])
    for run in runs:
        yield f"{inert(run['bundle'])}: {_total(run['total'])}"
    if comparison:
        yield "The second fixes {fixed} and breaks {broken} (p = {p_value:.2g}).".format(**comparison)


def _section(title: str, entries: Iterable[str]) -> Iterator[str]:
    if entries := list(entries):
        yield from [title, *_cut(entries), ""]


def _cut(entries: Sequence[str]) -> list[str]:
    more = [f"... and {len(entries) - _SHOWN} more, which --json lists"] if len(entries) > _SHOWN else []
    return [*entries[:_SHOWN], *more]


def _failure(case: Data) -> str:
    got = case["got"]
    expected = _calls(case["calls"]) if "calls" in case else "any call"
    if "then" in case:
        expected = f"{_calls([case['first']])}, then {case['then']} with {as_json(case['then_contains'])}"
    turns = " / ".join(map(as_json, case.get("turns") or [case["request"]]))
    parts = [f"{got['verdict']:7} {_line(case['id'])}  {turns}", f"expected  {expected}"]
    if got["calls"]:
        parts.append(f"got       {_calls(got['calls'])}  at {got['replies'][-1]['confidence']:.2f}")
    if got["verdict"] == "missed":
        parts += [f"{reply['kind']:9} {as_json(reply['text'])}" for reply in got["replies"][-1:]]
        parts += [f"held      {_calls(got['held'])}"] if got["held"] else []
        parts += [f"because   {_line(got['reason'])}"] if got["reason"] else []
    return "\n        ".join(parts)


def _calls(rows: Iterable[Data]) -> str:
    return _line(", ".join(call_text(Call(**row)) for row in rows)) or "nothing"


def _line(text: str) -> str:
    return inert(text).replace("\n", "\\n")


def _confusion(pair: Data) -> str:
    return f"{pair['count']:4}  {pair['called']} in place of {pair['expected'] or 'nothing'}"


def _tallies(heading: str, tallies: Iterable[tuple[str, Data]]) -> Iterator[str]:
    rows = [[heading, *_COLUMNS]]
    for name, tally in tallies:
        rows.append([_line(name), *("" if tally[key] is None else f"{tally[key]:.0f}" for key in _COLUMNS.values())])
    header, *body = aligned(rows)
    return _section(header, body)


def _curve(run: Data) -> Iterator[str]:
    best = run["recommended"]
    points = {point["threshold"]: point for point in [*run["curve"][::10], best]}
    scale = _BAR / max(1, *(point[verdict] for point in points.values() for verdict in ("right", "wrong")))
    yield f"threshold  {'right':>{_BAR + 6}} | wrong"
    for threshold, point in sorted(points.items()):
        right, wrong = "#" * round(point["right"] * scale), "x" * round(point["wrong"] * scale)
        yield f"{threshold:9.2f}  {right:>{_BAR}} {point['right']:5} | {point['wrong']:<5} {wrong}".rstrip()
    yield (
        "Recommended threshold: {threshold:.2f}, for {right} right and {wrong} wrong actions, "
        "if a wrong one costs as much as {wrong_cost:g} missed."
    ).format(**best)
    yield ""


def _total(total: Data) -> str:
    text = "{right} right actions of {possible}, {wrong} wrong; ".format(**total)
    text += f"{total['right'] + total['declined']} of {total['cases']} cases ended as expected."
    if total["early"]:
        text += f" {total['early']} acted before a value was known."
    return text + (f" {total['errors']} ended in an error." if total["errors"] else "")
