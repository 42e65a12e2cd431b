"""Graphs that measure the range of every activation, and graphs that round each to integers (QDQ).

Both number the activations in the order that the network makes them, which does not depend on the number of tokens.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from edgecall.export.graph import Graph, Value
from edgecall.runtime.model.arrays import Array, Floats

_MOVES = ("Reshape", "Split", "Transpose")  # their outputs keep their input's grid
_HEADROOM = 1.5  # at 16 bits, beyond the range that calibration saw; a value past that is clipped


class Observed(Graph):
    """Notes each activation, for `finish` to report."""

    def __init__(self) -> None:
        super().__init__()
        self._activations: list[Value] = []

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Value:
        value = super().input(name, dtype, shape)
        if dtype is np.float32:
            self._activations.append(value)
        return value

    def many(self, operator: str, outputs: int, *inputs: Any, **attributes: Any) -> Sequence[Value]:
        values = super().many(operator, outputs, *inputs, **attributes)
        if operator != "DequantizeLinear":
            self._activations += values
        return values

    def finish(self, stream: Sequence[Value]) -> None:
        """Adds two outputs: each activation's least and greatest value, and each channel's peak along `stream`."""
        plain = super().many
        flat = [plain("Reshape", 1, value, [-1])[0] for value in self._activations]
        ends = [plain(operator, 1, value)[0] for value in flat for operator in ("ReduceMin", "ReduceMax")]
        self.output("ranges", plain("Concat", 1, *ends, axis=0)[0])
        peaks = [plain("ReduceMax", 1, plain("Abs", 1, value)[0], [0])[0] for value in stream]
        self.output("peaks", plain("Concat", 1, *peaks, axis=0)[0])


class Grid(NamedTuple):
    step: Floats
    zero: Array


def grid(ends: Sequence[float], dtype: type[np.uint8 | np.uint16]) -> Grid:
    low, high, top = min(ends[0], 0.0), max(ends[1], 0.0), np.iinfo(dtype).max
    step = _shortened(np.array(max(high - low, 1e-6) / top))
    return Grid(step, np.array(min(round(-low / float(step)), top), dtype))


def _shortened(scales: Floats) -> Floats:
    """Rounded to the 11 bits that Hexagon v68 keeps of a product's multiplier.

    That multiplier is the two factors' steps over the result's. What v68 drops of it shifts every result by up to
    16 steps, so it is made exact: the second factor's step is short, and the other two differ by a power of two.
    """
    fraction, exponent = np.frexp(scales)
    return np.asarray(np.ldexp(np.rint(fraction * 2048) / 2048, exponent), np.float32)


def _in_step_with(wanted: Grid, factor: Grid) -> Grid:
    """The finest grid that covers `wanted` and whose step is that of `factor` times a power of two."""
    step = np.asarray(factor.step * 2 ** np.ceil(np.log2(wanted.step / factor.step)), np.float32)
    return Grid(step, wanted.zero)


class Rounded(Graph):
    """Activations take 16 bits. The second factor of a product takes 8, as Hexagon v68 demands."""

    def __init__(self, ranges: Floats) -> None:
        super().__init__()
        self._ranges = iter(ranges.tolist())
        self._known: dict[Value, tuple[list[float], Grid]] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Value:
        value = super().input(name, dtype, shape)
        if dtype is not np.float32:
            return value
        ends = next(self._ranges)
        if name.startswith(("keys.", "values.")):
            return self._round(value, ends, grid(ends, np.uint8))
        return self._round(value, ends, _wide(ends))

    def many(self, operator: str, outputs: int, *inputs: Any, **attributes: Any) -> Sequence[Value]:
        if operator == "DequantizeLinear":
            codes, step, zero = inputs
            return super().many(operator, outputs, codes, _shortened(step), zero, **attributes)
        given = [each if isinstance(each, Value) else self._constant(each) for each in inputs]
        if operator == "MatMul" and given[1] in self._known:
            ends, fine = self._known[given[1]]
            if fine.zero.dtype != np.uint8:
                given[1] = self._round(given[1], ends, grid(ends, np.uint8))
        rounded = []
        for value in super().many(operator, outputs, *given, **attributes):
            ends = next(self._ranges)
            if operator in _MOVES:
                chosen = self._known[given[0]][1]
            elif operator == "MatMul":
                chosen = _in_step_with(_wide(ends), self._known[given[0]][1])
            else:
                chosen = grid((0, 65535 / 65536), np.uint16) if operator in ("Softmax", "Sigmoid") else _wide(ends)
            rounded.append(self._round(value, ends, chosen))
        return rounded

    def _round(self, value: Value, ends: list[float], chosen: Grid) -> Value:
        codes = super().many("QuantizeLinear", 1, value, *chosen)[0]
        rounded = self.op("DequantizeLinear", codes, *chosen)
        rounded.type, rounded.shape = value.type, value.shape
        self._known[rounded] = ends, chosen
        return rounded

    def _constant(self, given: object) -> Value:
        if (array := np.asarray(given)).dtype.kind != "f":
            return self.constant(array)
        step, zero = grid((float(array.min()), float(array.max())), np.uint16)
        codes = np.clip(np.rint(array / step) + zero, 0, 65535).astype(np.uint16)
        return self.op("DequantizeLinear", codes, step, zero)


def _wide(ends: Sequence[float]) -> Grid:
    return grid([end * _HEADROOM for end in ends], np.uint16)
