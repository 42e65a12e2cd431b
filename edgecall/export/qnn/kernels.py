"""The operators behind each step of the network, on an NPU: fixed shapes, and 16 bits for each activation."""

import numpy as np

from edgecall.export import network
from edgecall.export.config import Config
from edgecall.export.graph import Graph, Value
from edgecall.export.kernels import Kernels
from edgecall.quant.int8 import to_int8
from edgecall.quant.rotation import BLOCK
from edgecall.quant.weights import Body, Dense, Int8, Linear
from edgecall.runtime.model.arrays import Floats


def build(graph: Graph, config: Config, body: Body[Linear], tokens: int, stream_scale: Floats) -> list[Value]:
    """Writes a pass over exactly `tokens` tokens, and returns each state of its residual stream.

    `stream_scale` is one factor, or one for each channel.
    """
    network.build(kernels := _Static(graph, config, tokens, stream_scale), config, body)
    return kernels.stream


class _Static(Kernels):
    def __init__(self, graph: Graph, config: Config, tokens: int, stream_scale: Floats) -> None:
        super().__init__(config.epsilon)
        self.graph = graph
        self.tokens = self.rows = self._count = tokens
        self._geometry = config.geometry
        self._scale = stream_scale
        self.stream: list[Value] = []

    def slots(self, kind: int) -> int:
        return min(self._geometry.attention[kind].window or self._geometry.context, self._geometry.context)

    def mask_shape(self, kind: int) -> list[int | str]:
        return [self._count * self._geometry.heads // self._geometry.kv_heads, self.slots(kind) + self._count]

    def _parts(self, mask: Value) -> Value:
        assert mask.shape
        return self.graph.constant([mask.shape.numpy()[1] - self._count, self._count])

    def select(self, rows: Value, *values: Value) -> list[Value]:
        """All of them: the session picks the rows."""
        return list(values)

    def enter(self, embeddings: Value, factor: float) -> Value:
        return self._on_stream(self.graph.op("Mul", embeddings, factor * self._scale))

    def add(self, x: Value, change: Value, gain: Floats | None) -> Value:
        """Only norms read the residual stream, so it can be kept at any scale."""
        if gain is None:
            return self._on_stream(super().add(x, self.graph.op("Mul", change, self._scale), None))
        return self._on_stream(super().add(x, change, gain * self._scale))

    def _on_stream(self, x: Value) -> Value:
        self.stream.append(x)
        return x

    def norm(self, x: Value, gain: Floats) -> Value:
        g, size, epsilon = self.graph, gain.shape[-1], self._epsilon
        if x in self.stream and self._scale.size > 1:
            x = g.op("Mul", x, 1 / self._scale)
        elif x in self.stream:
            epsilon *= self._scale.item() ** 2
        if gain.ndim == 1:
            return g.op("RMSNormalization", x, gain, epsilon=epsilon)
        # The operator takes one gain for all heads. On three axes, the last of them 32 long, it gives some zeros.
        plain = g.op("RMSNormalization", g.reshape(x, -1, size), np.ones(size, np.float32), epsilon=epsilon)
        return g.op("Mul", g.reshape(plain, self._count, -1, size), gain.reshape(1, -1, size))

    def rope(self, x: Value, cos: Value, sin: Value) -> Value:
        g, half = self.graph, self._geometry.head_size // 2
        first, second = g.split(g.reshape(x, self._count, -1, 2 * half), 2, half, half)
        lower = g.op("Sub", g.op("Mul", first, cos), g.op("Mul", second, sin))
        upper = g.op("Add", g.op("Mul", second, cos), g.op("Mul", first, sin))
        return g.op("Concat", lower, upper, axis=2)

    def silu(self, x: Value) -> Value:
        return self.graph.op("Mul", x, self.graph.op("Sigmoid", x))

    def score(self, query: Value, key: Value) -> Value:
        return self.graph.op("MatMul", query, self.graph.op("Transpose", key, perm=[0, 2, 1]))

    def linear(self, x: Value, linear: Linear) -> Value:
        """The compiler keeps these weights at 8 bits."""
        assert isinstance(linear, Int8)
        g = self.graph
        if linear.rotated:
            x = g.reshape(self.linear(g.reshape(x, -1, len(BLOCK)), _ROTATION), -1, linear.inputs)
        zeros = np.zeros(len(linear.scales), np.int8)
        return g.op("MatMul", x, g.op("DequantizeLinear", linear.weight.T, linear.scales, zeros, axis=1))


_ROTATION = to_int8(Dense(BLOCK), paired=False)  # exact, since its entries differ only in sign
