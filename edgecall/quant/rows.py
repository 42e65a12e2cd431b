"""The embedding or the head at 4 bits. numpy decodes it, not a kernel, so its levels need not be evenly spaced."""

from dataclasses import dataclass

import numpy as np

from edgecall.quant.gptq import feedback, round_columns
from edgecall.quant.grid import find_grid
from edgecall.quant.int8 import to_int8
from edgecall.quant.weights import Dense, Int4
from edgecall.runtime.model.arrays import Floats, Ints

FINE_SHARE = 32  # one token in so many keeps 8 bits

# The 16 levels that suit a bell curve best (Lloyd-Max). Error feedback widens the curve a little, hence 44, not 46.
_LEVELS = np.array([-126, -95, -74, -58, -43, -30, -18, -6, 6, 18, 30, 43, 58, 74, 95, 126], np.int8)
_DEVIATION = 44
_CODE_OF = abs(np.arange(-128, 128)[:, None] + 0.5 - _LEVELS).argmin(axis=1).astype(np.uint8)
_DAMPING = 0.03
_ROWS = 4096  # at a time


@dataclass(frozen=True)
class Rows:
    """A row is `levels[codes] * scales * columns + mean`. For a `fine` token, its `values` replace `levels[codes]`."""

    codes: Ints  # uint8 [vocabulary, hidden]
    scales: Floats  # [vocabulary, blocks]
    levels: Ints  # int8 [16]
    columns: Floats  # [hidden], as is the next
    mean: Floats
    fine: Ints  # token ids
    values: Ints  # int8 [fine, hidden]


def to_rows(table: Floats, fine: Ints, states: Floats | None) -> Rows:
    """`states` are what a head is multiplied by: its errors are steered to where they change the logits least."""
    if grid := find_grid(table):
        return _kept(grid)
    size, mean = table.shape[1], table.mean(axis=0)
    columns = table[:: len(table) // 16384 + 1].std(axis=0) + np.float32(1e-20)
    weighted = np.eye(size, dtype=np.float32) if states is None else states * columns
    shares = feedback(weighted.T @ weighted, _DAMPING)
    codes, scales = np.empty(table.shape, np.uint8), np.empty((len(table), 1), np.float32)
    for start in range(0, len(table), _ROWS):
        part = slice(start, start + _ROWS)
        rows = (table[part] - mean) / columns
        scales[part] = np.sqrt(np.square(rows).mean(axis=1, keepdims=True)) / _DEVIATION + 1e-30
        wanted = np.ascontiguousarray((rows / scales[part]).T)
        codes[part] = _code(round_columns(wanted, np.zeros_like(wanted), shares, _nearest)).T
    precise = to_int8(Dense((table[fine] - mean) / columns))
    scales[fine, 0] = precise.scales
    return Rows(codes, scales, _LEVELS, columns, mean, fine, precise.weight)


def _code(values: Floats) -> Ints:
    return _CODE_OF.take((values + 128).astype(np.intp), mode="clip")


def _nearest(values: Floats) -> Floats:
    return _LEVELS.take(_code(values)).astype(np.float32)


def _kept(grid: Int4) -> Rows:
    """The table has no zero points, so a row that needs them takes 8 bits."""
    zeros = np.full(grid.scales.shape, 8, np.uint8) if grid.zeros is None else grid.zeros
    fine = np.flatnonzero((zeros != 8).any(axis=1))
    values = (grid.codes[fine] - zeros[fine].repeat(grid.inputs // zeros.shape[1], axis=1)).view(np.int8)
    ones = np.ones(grid.inputs, np.float32)
    return Rows(grid.codes, grid.scales, np.arange(-8, 8, dtype=np.int8), ones, 0 * ones, fine, values)
