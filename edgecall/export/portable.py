"""The note that makes a 4-bit graph's quality the same on every CPU. `runtime.model.session` says why, and reads it."""

from pathlib import Path

from edgecall.quant.weights import Body, Int4, Linear
from edgecall.runtime.model.session import OUTLIERS


def mark_outliers(graph: Path, body: Body[Linear]) -> None:
    """Marks a graph whose 4-bit matrices take their inputs unrotated, as those kept on a trained grid do."""
    linears = (linear for layer in body.layers for linear in (layer.qkv_proj, layer.gate_up_proj, layer.down_proj))
    if any(isinstance(linear, Int4) and not linear.rotated for linear in linears):
        graph.with_suffix(OUTLIERS).write_text("This graph's activations need a scale for each block.\n")
