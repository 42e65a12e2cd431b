"""Calibrated 4-bit rounding of a layer's matrix, with a scale for each block of a row."""

from functools import partial

import numpy as np

from edgecall.quant.gptq import feedback, round_columns
from edgecall.quant.int8 import to_int8
from edgecall.quant.weights import Dense, Int4, Int8, block_sizes
from edgecall.runtime.model.arrays import Floats

ACTIVATION_SHARE = 0.25  # for `balance`: activations keep 8 bits, so the weights should take less of each outlier
_DAMPING = 0.3
_CLIPS = np.linspace(0.7, 1.06, 10, dtype=np.float32)  # where the last level lies, as a share of the largest weight


def to_int4(linear: Dense, moments: Floats) -> Int4 | Int8:
    """A matrix whose rows do not divide into blocks stays at 8 bits."""
    if not (sizes := block_sizes(linear.inputs)):
        return to_int8(linear)
    shares = feedback(moments, _DAMPING, rotated=linear.rotated)
    columns = np.ascontiguousarray(linear.weight.T)
    errors, codes, scales = np.empty_like(columns), np.empty(columns.shape, np.uint8), []
    for start in range(0, len(columns), sizes[0]):
        block = slice(start, start + sizes[0])
        carried = shares[block, :start] @ errors[:start]
        scales.append(scale := _best_scale(columns[block] + carried))
        rounded = round_columns(columns[block], carried, shares[block, block], partial(_nearest, scale))
        errors[block], codes[block] = columns[block] - rounded, np.rint(rounded / scale) + 8
    return Int4(codes.T, np.stack(scales, axis=1), linear.rotated)


def _nearest(scale: Floats, values: Floats) -> Floats:
    nearest: Floats = np.minimum(np.maximum(np.rint(values / scale), -8), 7) * scale
    return nearest


def _best_scale(block: Floats) -> Floats:
    """For each output. The levels run from -8 to 7, so its sign gives the longer side to the largest weight."""
    low, high = block.min(axis=0), block.max(axis=0)
    largest = np.where(high > -low, high, low)
    candidates = _CLIPS[:, None] * np.where(largest, largest, 1) / -8
    errors = [np.square(_nearest(scale, block) - block).sum(axis=0) for scale in candidates]
    best: Floats = np.choose(np.argmin(errors, axis=0), candidates)
    return best
