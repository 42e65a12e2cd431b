"""A benchmark's report as a picture: a panel of bars for each headline figure that was measured."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from edgecall.bench.arena import OURS
from edgecall.bench.stepper import Data
from edgecall.bench.table import Row, compared, rate

_COLUMNS = 2
_OURS, _THEIRS = "#0072b2", "#b0b7bf"


def plot(report: Data, path: Path) -> None:
    names = [OURS, *report["peers"]]
    panels = [row for row in _panels(report) if row.engines[OURS].get(row.key) is not None]
    lines = max(1, -(-len(panels) // _COLUMNS))
    figure = Figure(figsize=(11, 0.6 + lines * (0.6 + 0.32 * len(names))), layout="constrained")
    for place, row in enumerate(panels, 1):
        axes = figure.add_subplot(lines, _COLUMNS, place)
        values = [row.engines[name].get(row.key) or 0 for name in names]
        bars = axes.barh(range(len(names)), values, color=[_OURS, *[_THEIRS] * (len(names) - 1)])
        axes.bar_label(bars, [row.cell(name) for name in names], padding=4)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set_title(row.label, loc="left", fontsize="medium", fontweight="bold")
        axes.set(xticks=[], xlim=(0, 1.35 * max(values) or 1), frame_on=False)
        axes.tick_params(length=0)
        axes.invert_yaxis()
    title = "{source} at {precision}".format(**report["bundle"]) + f" on {report['machine']['cpu']}"
    title += f", threads: {report['thread_count']}, guards {'on' if report['guards'] else 'off'}."
    ratios = f" In brackets: how many times better {OURS} did." if report["peers"] else ""
    figure.suptitle(title + ratios, fontsize="medium", parse_math=False)
    figure.savefig(path, dpi=150)


def _panels(report: Data) -> Iterator[Row]:
    if calls := report.get("calls"):
        yield compared("Call, median, ms", calls["engines"], "median_ms")
        yield compared("Call, p95, ms", calls["engines"], "p95_ms")
        yield Row(f"Right actions of {calls['possible']}", calls["engines"], "right")
        yield Row("Wrong actions", calls["engines"], "wrong")
    if "start" in report:
        yield Row("First start to the first call, s", report["start"], "first_seconds", "first_ratio", 2)
        yield Row("Restart to the first call, s", report["start"], "restart_seconds", "restart_ratio", 2)
    for depth, engines in list(report.get("speed", {}).items())[-2:]:
        yield rate(f"Prefill of {int(depth):,}, tokens/s", engines, "prefill")
        yield rate(f"Decode after {int(depth):,}, tokens/s", engines, "decode")
    if calls:  # last, so that the panels above stand in pairs
        yield compared("Peak RSS, MB", calls["engines"], "peak_rss_mb")
        yield compared("Call and answer, median, ms", calls["engines"], "cycle_median_ms")
    for count, engines in report.get("threads", {}).items():
        yield rate(f"Threads: {count}, prefill, tokens/s", engines, "prefill")
        yield rate(f"Threads: {count}, decode, tokens/s", engines, "decode")
    for label, point in report.get("growth", {}).items():
        if "error" not in point:
            yield compared(f"{label}: call and answer, ms", point["engines"], "cycle_median_ms")
            yield compared(f"{label}: peak RSS, MB", point["engines"], "peak_rss_mb")
