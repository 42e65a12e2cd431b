"""Right and wrong actions over the threshold, as a picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edgecall.bench.stepper import Data

_COLOURS = {"right": "#0072b2", "wrong": "#d55e00"}  # told apart with any colour vision


def plot(runs: Sequence[Data], path: Path) -> None:
    """A panel for each bundle."""
    figure = Figure(figsize=(6 * len(runs), 4), layout="constrained")
    for axes, run in zip(figure.subplots(1, len(runs), sharey=True, squeeze=False)[0], runs, strict=True):
        thresholds = [point["threshold"] for point in run["curve"]]
        for verdict, colour in _COLOURS.items():
            axes.plot(thresholds, [point[verdict] for point in run["curve"]], color=colour, label=f"{verdict} actions")
        best = run["recommended"]["threshold"]
        axes.axvline(best, color="grey", linestyle="--", label=f"recommended: {best:.2f}")
        axes.set_title(run["bundle"], parse_math=False)
        axes.set(xlabel="threshold", ylabel=f"of {run['total']['cases']} cases", xlim=(0, 1))
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    figure.axes[0].set_ylim(bottom=0)
    figure.savefig(path, dpi=150)
