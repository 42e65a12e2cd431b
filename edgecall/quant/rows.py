"""The embedding or the head, rounded. numpy decodes it, not a kernel, so 4-bit levels need not be evenly spaced."""

from dataclasses import dataclass

import numpy as np

from edgecall.quant.balance import evener
from edgecall.quant.gptq import feedback, round_columns
from edgecall.quant.grid import find_grid
from edgecall.quant.int8 import to_int8
from edgecall.quant.weights import Dense, Int4, Int8
from edgecall.runtime.model.arrays import Floats, Ints

FINE_SHARE = 5  # one token in so many keeps 8 bits

# The 16 levels that suit a bell curve best (Lloyd-Max). Error feedback widens the curve a little, hence 44, not 46.
_LEVELS = np.array([-126, -95, -74, -58, -43, -30, -18, -6, 6, 18, 30, 43, 58, 74, 95, 126], np.int8)
_DEVIATION = 44
_FARTHEST = 140  # a row with an outlier takes a larger scale, so that little of it is clipped
_CODE_OF = abs(np.arange(-128, 128)[:, None] + 0.5 - _LEVELS).argmin(axis=1).astype(np.uint8)
_DAMPING = 0.03
_STATE_SHARE = 0.2  # for `evener`: at 8 bits, a column that meets large hidden states gets finer steps
_ROWS = 4096  # at a time


@dataclass(frozen=True)
class Frame:
    """What a table's rows share: each is rounded as `(row - mean) / columns`."""

    columns: Floats  # [hidden], as is the next
    mean: Floats

    def evened(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.columns


@dataclass(frozen=True)
class Packed:
    """An evened row is `levels[codes] * scales`. For a `fine` token, its `values` replace `levels[codes]`."""

    codes: Ints  # uint8 [vocabulary, hidden]
    scales: Floats  # [vocabulary, blocks]
    levels: Ints  # int8 [16]
    fine: Ints  # token ids
    values: Ints  # int8 [fine, hidden]


def _frame(table: Floats, states: Floats | None) -> Frame:
    spread = table[:: len(table) // 16384 + 1].var(axis=0)
    power, share = (spread, 0.0) if states is None else (np.square(states).mean(axis=0), _STATE_SHARE)
    return Frame(1 / evener(power, spread, share), table.mean(axis=0))


def _parts(table: Floats) -> list[slice]:
    return [slice(start, start + _ROWS) for start in range(0, len(table), _ROWS)]


def to_int8_rows(table: Floats, states: Floats | None) -> tuple[Frame, Int8]:
    """`states` are what a head is multiplied by."""
    frame, values, scales = _frame(table, states), np.empty(table.shape, np.int8), np.empty(len(table), np.float32)
    for part in _parts(table):
        rounded = to_int8(Dense(frame.evened(table[part])), paired=False)
        values[part], scales[part] = rounded.weight, rounded.scales
    return frame, Int8(values, scales)


def to_packed_rows(table: Floats, fine: Ints, states: Floats | None) -> tuple[Frame, Packed]:
    """A head's errors are steered to where they change its logits for `states` least."""
    size = table.shape[1]
    if grid := find_grid(table):
        return Frame(np.ones(size, np.float32), np.zeros(size, np.float32)), _kept(grid)
    frame = _frame(table, None)  # the levels suit columns of one spread, and the feedback heeds the states
    weighted = np.eye(size, dtype=np.float32) if states is None else states * frame.columns
    shares = feedback(weighted.T @ weighted, _DAMPING)
    codes, scales = np.empty(table.shape, np.uint8), np.empty((len(table), 1), np.float32)
    for part in _parts(table):
        rows = frame.evened(table[part])
        spread = np.sqrt(np.square(rows).mean(axis=1))
        scales[part, 0] = np.maximum(spread / _DEVIATION, abs(rows).max(axis=1) / _FARTHEST) + 1e-30
        wanted = np.ascontiguousarray((rows / scales[part]).T)
        codes[part] = _code(round_columns(wanted, np.zeros_like(wanted), shares, _nearest)).T
    precise = to_int8(Dense(frame.evened(table[fine])), paired=False)
    scales[fine, 0] = precise.scales
    return frame, Packed(codes, scales, _LEVELS, fine, precise.weight)


def _code(values: Floats) -> Ints:
    return _CODE_OF.take((values + 128).astype(np.intp), mode="clip")


def _nearest(values: Floats) -> Floats:
    return _LEVELS.take(_code(values)).astype(np.float32)


def _kept(grid: Int4) -> Packed:
    """The table has no zero points, so a row that needs them takes 8 bits."""
    zeros = np.full(grid.scales.shape, 8, np.uint8) if grid.zeros is None else grid.zeros
    fine = np.flatnonzero((zeros != 8).any(axis=1))
    values = (grid.codes[fine] - zeros[fine].repeat(grid.inputs // zeros.shape[1], axis=1)).view(np.int8)
    return Packed(grid.codes, grid.scales, np.arange(-8, 8, dtype=np.int8), fine, values)
