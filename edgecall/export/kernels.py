"""The operators behind each step of the network, on the CPU."""

from functools import cache

import numpy as np
import onnx_ir as ir

from edgecall.export.graph import Graph, Value
from edgecall.quant.rotation import BLOCK
from edgecall.quant.weights import Dense, Int4, Int8, Linear, nibbles
from edgecall.runtime.model.arrays import Array, Floats

_INTEGER_PRODUCT = "com.microsoft.MatMulIntegerToFloat"
_BY_ROW = {"axis": -1, "block_size": 1 << 24}  # a block longer than any row
_MIDDLE = np.uint8(128)  # zero, for the unsigned activations that x86 kernels want


class Kernels:
    """Shapes are dynamic. Another target changes the steps that it must do another way."""

    tokens: int | str = "tokens"
    rows: int | str = "rows"

    def __init__(self, epsilon: float = 0.0) -> None:
        self.graph = Graph()
        self._epsilon = epsilon
        self._middles: dict[str, Value] = {}
        self.parts = cache(self._parts)

    def slots(self, kind: int) -> int | str:
        return f"slots.{kind}"

    def mask_shape(self, kind: int) -> list[int | str]:
        return ["queries", f"seen.{kind}"]

    def _parts(self, mask: Value) -> Value:
        """How a mask's columns divide: [slots, tokens]."""
        g = self.graph
        tokens = g.op("Shape", g.inputs["embeddings"], end=1)
        return g.op("Concat", g.op("Sub", g.op("Shape", mask, start=1), tokens), tokens, axis=0)

    def enter(self, embeddings: Value, factor: float) -> Value:
        """The start of the residual stream."""
        return embeddings if factor == 1 else self.graph.op("Mul", embeddings, factor)

    def add(self, x: Value, change: Value, gain: Floats | None) -> Value:
        """The residual stream with a block's result, which is normalised first if it has a `gain`."""
        return self.graph.op("Add", x, change if gain is None else self.norm(change, gain))

    def norm(self, x: Value, gain: Floats) -> Value:
        return self.graph.op("RMSNormalization", x, gain, epsilon=self._epsilon)

    def rope(self, x: Value, cos: Value, sin: Value) -> Value:
        return self.graph.op("RotaryEmbedding", x, cos, sin)

    def gelu(self, x: Value) -> Value:
        return self.graph.op("Gelu", x, approximate="tanh")

    def silu(self, x: Value) -> Value:
        return self.graph.op("com.microsoft.QuickGelu", x, alpha=1.0)

    def select(self, rows: Value, *values: Value) -> list[Value]:
        """Some rows of each value. Every later linear has that many."""
        self._middles.clear()
        return [self.graph.op("Gather", value, rows) for value in values]

    def linear(self, x: Value, linear: Linear) -> Value:
        g = self.graph
        if linear.rotated:
            x = g.reshape(g.op("MatMul", g.reshape(x, -1, len(BLOCK)), BLOCK), -1, linear.inputs)
        match linear:
            case Dense():
                return g.op("MatMul", x, linear.weight.T)
            case Int8():
                return self._signed_product(x, "tokens", linear.weight.T, linear.scales)
            case Int4():
                return self.packed_product(x, linear)

    def score(self, query: Value, key: Value) -> Value:
        return self.graph.op("com.microsoft.FusedMatMul", query, key, transB=1)

    def mix(self, attention: Value, value: Value) -> Value:
        return self.graph.op("MatMul", attention, value)

    def score_cache(self, query: Value, keys: Value, scales: Value | None) -> Value:
        if scales is None:
            return self.graph.op("MatMul", query, keys)
        return self._signed_product(query, "queries", keys, scales)

    def mix_cache(self, attention: Value, values: Value, scales: Value | None) -> Value:
        g = self.graph
        if scales is None:
            return g.op("MatMul", attention, values)
        # Attention rests on tokens with tiny values. With the scales taken in first, they do not swamp the rounding.
        weights = g.op("Mul", attention, scales)
        step = self._step(weights, 255)
        return g.op(_INTEGER_PRODUCT, g.op("QuantizeLinear", weights, step, **_BY_ROW), values, step, 1.0)

    def to_int8(self, entries: Value, is_key: Array) -> tuple[Value, Value]:
        """[heads, tokens, head size] rounded, and the scale of each row.

        As in `quant.int8`, neighbours in a product must sum to at most 128. A key's neighbours are its own channels.
        A value's are other tokens, so values keep to half the range.
        """
        g = self.graph
        pairs = g.op("ReduceSum", g.reshape(entries, 0, 0, -1, 2), [-1], keepdims=0)
        # Not Abs, which would hold a second copy of the largest tensor in a pass.
        peaks = (
            g.op("Max", g.op("ReduceMax", x, [-1]), g.op("Neg", g.op("ReduceMin", x, [-1]))) for x in (entries, pairs)
        )
        alone, paired = (g.op("Mul", peak, 1 / 127) for peak in peaks)
        step = g.op("Where", is_key[:, None, None], g.op("Max", alone, paired), g.op("Add", alone, alone))
        return g.op("QuantizeLinear", entries, step, output_dtype=ir.DataType.INT8, **_BY_ROW), step

    def _step(self, magnitudes: Value, levels: int) -> Value:
        return self.graph.op("Mul", self.graph.op("ReduceMax", magnitudes, [-1]), 1 / levels)

    def _signed_product(self, x: Value, rows: str, matrix: object, scales: object) -> Value:
        """`x` times an int8 matrix, with a scale for each row of `x`. Products with the same `rows` have as many.

        This has an integer kernel on every CPU, which 8-bit MatMulNBits lacks on a Raspberry Pi 4.
        DynamicQuantizeMatMul would share one scale among all rows, and that damages the model.
        """
        g = self.graph
        step = self._step(g.op("Abs", x), 127)
        if rows not in self._middles:
            self._middles[rows] = g.op("ConstantOfShape", g.op("Shape", step), value=ir.tensor(np.array([_MIDDLE])))
        rounded = g.op("QuantizeLinear", x, step, self._middles[rows], **_BY_ROW)
        return g.op(_INTEGER_PRODUCT, rounded, matrix, step, scales, _MIDDLE)

    def packed_product(self, x: Value, linear: Int4, bias: Floats | None = None) -> Value:
        outputs, blocks = linear.scales.shape
        packed = nibbles(linear.codes).reshape(outputs, blocks, -1)
        sizes = {"K": linear.inputs, "N": outputs, "block_size": linear.inputs // blocks}
        inputs = x, packed, linear.scales, None if linear.zeros is None else nibbles(linear.zeros), None, bias
        return self.graph.op("com.microsoft.MatMulNBits", *inputs, bits=4, accuracy_level=4, **sizes)
