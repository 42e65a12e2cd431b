"""Recognising weights that quantisation-aware training left on a 4-bit grid."""

import numpy as np

from edgecall.quant.weights import Int4, block_sizes
from edgecall.runtime.model.arrays import Floats

_SLACK = 2**-6.5  # of a weight: bf16 moves it by up to 2 ** -8, and the step that is estimated from it as well
_ROWS = 128  # at a time, so that ordinary weights are seen for what they are at once


def find_grid(weight: Floats) -> Int4 | None:
    """The matrix as it stands, if each block holds whole multiples of one step that span 16 levels or fewer."""
    return next(filter(None, (_with_blocks(weight, size) for size in block_sizes(weight.shape[1]))), None)


def _with_blocks(weight: Floats, size: int) -> Int4 | None:
    blocks = weight.reshape(len(weight), -1, size)
    multiples, steps = np.empty(blocks.shape, np.int8), np.empty(blocks.shape[:2], np.float32)
    for start in range(0, len(weight), _ROWS):
        rows = slice(start, start + _ROWS)
        if not (found := _fit(blocks[rows])):
            return None
        multiples[rows], steps[rows] = found
    # A step may be negative, which turns -7 to 8 into the -8 to 7 that needs no zero point.
    signs = np.where(multiples.max(axis=2) > 7, -1, 1).astype(np.int8)
    multiples *= signs[..., None]
    zeros = np.minimum(np.maximum(8, -multiples.min(axis=2)), 15 - multiples.max(axis=2))
    multiples += zeros[..., None]
    codes = multiples.view(np.uint8).reshape(weight.shape)
    return Int4(codes, steps * signs, zeros=None if (zeros == 8).all() else zeros.view(np.uint8))


def _fit(blocks: Floats) -> tuple[Floats, Floats] | None:
    """The multiples and the step of each block, from trying each number of steps that its range could hold."""
    span = blocks.max(axis=2, initial=0) - blocks.min(axis=2, initial=0)
    shares = blocks / np.where(span, span, 1)[..., None]
    misses = (shares * count - np.rint(shares * count) for count in range(1, 16))
    # Of two counts that fit equally well, the lower wins.
    errors = [np.vecdot(miss, miss) / count**2 + 1e-10 * count for count, miss in enumerate(misses, 1)]
    multiples = np.rint(shares * (np.argmin(errors, axis=0) + 1).astype(np.float32)[..., None])
    steps = np.vecdot(blocks, multiples, dtype=np.float64) / np.maximum(np.vecdot(multiples, multiples), 1)
    fits = (abs(multiples * steps[..., None] - blocks) <= _SLACK * abs(blocks)).all()
    return (multiples, steps.astype(np.float32)) if fits and np.ptp(multiples, axis=2).max() <= 15 else None
