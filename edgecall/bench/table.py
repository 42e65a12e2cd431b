"""A benchmark's report as text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from edgecall.bench.arena import OURS
from edgecall.bench.columns import aligned
from edgecall.bench.stepper import Data


class Row(NamedTuple):
    """One figure of every engine. A peer's ratio says how many times better edgecall did."""

    label: str
    engines: Data
    key: str
    ratio: str = ""
    digits: int = 0

    def cell(self, name: str) -> str:
        figures = self.engines[name]
        if figures.get(self.key) is None:
            return "-"
        ratio = f" ({figures[self.ratio]:.2f}x)" if self.ratio in figures else ""
        return f"{figures[self.key]:,.{self.digits}f}{ratio}"


def lines(report: Data) -> Iterator[str]:
    yield from _heading(report)
    names = [OURS, *report["peers"]]
    several = len(names) > 2
    table = [["", *names, *["least ratio"] * several]]
    for title, rows in sections(report):
        table += [[""], [title]]
        for row in rows:
            ratios = [row.engines[name][row.ratio] for name in names if row.ratio in row.engines[name]]
            least = [f"{min(ratios):.2f}x"] if several and ratios else []
            table.append([f"  {row.label}", *map(row.cell, names), *least])
    yield from ["", *aligned(table)]
    if notes := list(_notes(report)):
        yield from ["", *notes]


def sections(report: Data) -> Iterator[tuple[str, Iterable[Row]]]:
    if "calls" in report:
        yield f"Calls, {report['calls']['requests']} requests", _calls(report["calls"])
    if "speed" in report:
        yield "Tokens a second, without drafts", _speed(report["speed"])
    if "start" in report:
        yield "From a new process to the first call", _start(report["start"])
    if "threads" in report:
        yield f"Threads, tokens a second at depth {report['threads_depth']:,}", _threads(report["threads"])
    for label, point in report.get("growth", {}).items():
        if "error" not in point:
            yield f"Growth: {label}, {point['requests']} requests", _growth(point)


def compared(label: str, engines: Data, key: str) -> Row:
    return Row(label, engines, key, f"{key}_ratio")


def rate(label: str, engines: Data, kind: str) -> Row:
    return Row(label, engines, f"{kind}_tokens_per_second", f"{kind}_ratio")


def _calls(calls: Data) -> Iterator[Row]:
    engines = calls["engines"]
    yield compared("median, ms", engines, "median_ms")
    yield compared("p95, ms", engines, "p95_ms")
    yield compared("first token, ms", engines, "first_token_ms")
    if calls["cycles"]:
        yield compared(f"with the answer ({calls['cycles']}), median, ms", engines, "cycle_median_ms")
        yield compared("with the answer, p95, ms", engines, "cycle_p95_ms")
    yield Row("passes a call", engines, "passes", digits=1)
    yield Row("tokens fed a call", engines, "fed", digits=1)
    yield Row("tokens written a call", engines, "output_tokens", digits=1)
    yield Row(f"right actions of {calls['possible']}", engines, "right")
    yield Row("wrong actions", engines, "wrong")
    if len(engines) > 1:
        yield Row(f"same calls as {OURS}", engines, "agreeing")
    yield compared("peak RSS, MB", engines, "peak_rss_mb")


def _speed(depths: Data) -> Iterator[Row]:
    yield from (rate(f"prefill of {int(depth):,}", engines, "prefill") for depth, engines in depths.items())
    yield from (rate(f"decode after {int(depth):,}", engines, "decode") for depth, engines in depths.items())
    depth, engines = next(iter(depths.items()))
    yield Row(f"GB/s of weights after {int(depth):,}", engines, "gb_per_second", digits=1)


def _start(engines: Data) -> Iterator[Row]:
    yield Row("first start, s", engines, "first_seconds", "first_ratio", 2)
    yield Row("restart, caches on disk, s", engines, "restart_seconds", "restart_ratio", 2)
    if len(engines) > 1:
        mixed = engines | {OURS: {"first_seconds": engines[OURS]["restart_seconds"]}}
        yield Row("our restart, their first start, s", mixed, "first_seconds", "first_to_restart_ratio", 2)


def _threads(counts: Data) -> Iterator[Row]:
    for kind in ("prefill", "decode"):
        yield from (rate(f"{kind} on {count}", engines, kind) for count, engines in counts.items())


def _growth(point: Data) -> Iterator[Row]:
    engines = point["engines"]
    yield Row("caching the tools, ms", engines, "prefix_ms")
    yield compared("call, median, ms", engines, "median_ms")
    yield compared("with the answer, median, ms", engines, "cycle_median_ms")
    yield Row(f"right actions of {point['possible']}", engines, "right")
    yield compared("peak RSS, MB", engines, "peak_rss_mb")


def _heading(report: Data) -> Iterator[str]:
    machine = report["machine"]
    yield "{path}: {source}, {precision}".format(**report["bundle"])
    yield _listed([machine["board"], machine["cpu"], f"{machine['cores']} cores", " ".join(machine["features"])])
    yield f"{report['provider']}, threads: {report['thread_count']}, guards {'on' if report['guards'] else 'off'}"
    yield _listed([machine["system"], *map(" ".join, machine["versions"].items())])
    for name, peer in report["peers"].items():
        yield f"{name}: {_listed([peer['version'], peer['model']])}"


def _notes(report: Data) -> Iterator[str]:
    if report["placement"]["emulated"]:
        yield "The NPU was emulated, so no speed or memory is given."
    if report["peers"]:
        yield f"In brackets: how many times better {OURS} did than that peer, in this run."
    if skipped := report.get("calls", {}).get("skipped"):
        yield f"Not timed: {len(skipped)}, such as {skipped[0]['id']}. {skipped[0]['reason']}"
    for label, point in report.get("growth", {}).items():
        if "error" in point:
            yield f"Growth: {label}. {point['error']}"
    states = report["conditions"].values()
    if heat := [state["celsius"] for state in states if "celsius" in state]:
        yield f"Temperature: {heat[0]:.0f} C before, {max(heat):.0f} C at most."
    events = [state["throttle_events"] for state in states if "throttle_events" in state]
    flags = sorted({flag for state in states for flag in state.get("throttling", ())})
    if events or any("throttling" in state for state in states):
        count = events[-1] - events[0] if events else 0
        yield f"Throttling: {_listed([*flags, f'{count} events' if count else '']) or 'none'}."


def _listed(parts: Sequence[str]) -> str:
    return ", ".join(filter(None, parts))
