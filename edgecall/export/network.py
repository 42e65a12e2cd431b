"""The network between the embedding and the head, for Gemma 3 and Llama alike.

A pass reads the cache and never writes it: the keys and values of its own tokens come out, and the runtime keeps those
that it accepts. Masks and positions come in, so a pass can hold a tree of guesses. `Kernels` does each step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecall.export.config import Config
from edgecall.export.graph import Value
from edgecall.export.kernels import Kernels
from edgecall.quant.weights import Body, Layer, Linear
from edgecall.runtime.model.manifest import Geometry


class View(NamedTuple):
    """Where the tokens stand for one kind of attention, and what each may see."""

    cos: Value  # [tokens, 1, head size / 2]
    sin: Value
    mask: Value  # [tokens * queries per key, slots + tokens], added to the scores


class Past(NamedTuple):
    keys: Value  # [kv heads, head size, slots]
    values: Value  # [kv heads, slots, head size]
    key_scales: Value | None = None  # [kv heads, 1, slots], for an int8 cache
    value_scales: Value | None = None


def build(k: Kernels, config: Config, body: Body[Linear]) -> None:
    geometry, g = config.geometry, k.graph
    x = g.input("embeddings", np.float32, [k.tokens, geometry.hidden_size])
    rows = g.input("rows", np.int64, [k.rows])
    x = k.enter(x, geometry.hidden_size**0.5 if config.gemma else 1.0)
    inputs = attention_inputs(k, geometry, body.int8_cache)
    fresh: list[Value] = []
    for index, layer in enumerate(body.layers):
        attended, key_and_value = self_attention(k, config, layer, x, *inputs[index])
        fresh += key_and_value
        if layer is body.layers[-1]:  # from here on, only the rows that will be scored matter
            x, attended = k.select(rows, x, attended)
        x = k.add(x, k.linear(attended, layer.o_proj), layer.post_attention_layernorm)
        x = k.add(x, mlp(k, config, layer, x), layer.post_feedforward_layernorm)
    g.output("hidden", k.norm(x, body.norm))
    entries = g.op("Concat", *fresh, axis=0)  # [layers * 2 * kv heads, tokens, head size]
    if body.int8_cache:
        entries, scales = k.to_int8(entries, np.tile([True, False], geometry.layers).repeat(geometry.kv_heads))
        g.output("entries", entries, np.int8)
        g.output("scales", scales)
    else:
        g.output("entries", entries)


def attention_inputs(k: Kernels, geometry: Geometry, int8: bool) -> dict[int, tuple[View, Past]]:
    """What each layer attends to."""
    g, heads, size = k.graph, geometry.kv_heads, geometry.head_size
    inputs = {}
    for kind, attention in enumerate(geometry.attention):
        slots, count = k.slots(kind), 2 * len(attention.layers)
        cos, sin = (g.input(f"{name}.{kind}", np.float32, [k.tokens, 1, size // 2]) for name in ("cos", "sin"))
        view = View(cos, sin, g.input(f"mask.{kind}", np.float32, k.mask_shape(kind)))
        scales: Sequence[Value] = ()
        if int8:
            scales = g.split(g.input(f"scales.{kind}", np.float32, [count * heads, 1, slots]), 0, *[heads] * count)
        for place, index in enumerate(attention.layers):
            keys = g.input(f"keys.{index}", np.int8 if int8 else np.float32, [heads, size, slots])
            values = g.input(f"values.{index}", np.int8 if int8 else np.float32, [heads, slots, size])
            inputs[index] = view, Past(keys, values, *scales[2 * place : 2 * place + 2])
    return inputs


def mlp(k: Kernels, config: Config, layer: Layer[Linear], x: Value) -> Value:
    gate_up = k.linear(k.norm(x, layer.pre_feedforward_layernorm), layer.gate_up_proj)
    gate, up = k.graph.split(gate_up, 1, config.intermediate_size, config.intermediate_size)
    return k.linear(k.graph.op("Mul", k.gelu(gate) if config.gemma else k.silu(gate), up), layer.down_proj)


def self_attention(
    k: Kernels, config: Config, layer: Layer[Linear], x: Value, view: View, past: Past
) -> tuple[Value, Sequence[Value]]:
    """The heads' outputs, [tokens, heads * head size], and the new keys and values."""
    g, geometry = k.graph, config.geometry
    heads, kv_heads, size = geometry.heads, geometry.kv_heads, geometry.head_size
    qkv = g.reshape(k.linear(k.norm(x, layer.input_layernorm), layer.qkv_proj), -1, heads + 2 * kv_heads, 1, size)
    qk, value = g.split(qkv, 1, heads + kv_heads, kv_heads)
    if layer.qk_norm is not None:
        qk = k.norm(qk, layer.qk_norm[:, None])
    query, key = g.split(k.rope(qk, view.cos, view.sin), 1, heads, kv_heads)

    # The queries that share a key head become rows of one product, so its keys and values are read once.
    def by_key_head(part: Value, width: int) -> Value:
        if kv_heads > 1:
            part = g.op("Transpose", g.reshape(part, -1, kv_heads, width * size), perm=[1, 0, 2])
        return g.reshape(part, kv_heads, -1, size)

    query, key, value = by_key_head(query, heads // kv_heads), by_key_head(key, 1), by_key_head(value, 1)
    attended = attend(k, query, key, value, view.mask, past)
    if kv_heads > 1:
        attended = g.op("Transpose", g.reshape(attended, kv_heads, -1, heads // kv_heads * size), perm=[1, 0, 2])
    return g.reshape(attended, -1, heads * size), (key, value)


def attend(k: Kernels, query: Value, key: Value, value: Value, mask: Value, past: Past) -> Value:
    """One softmax over the cache and the pass's own tokens. Scores are joined, so that the cache never is."""
    g = k.graph
    scores = g.op("Concat", k.score_cache(query, past.keys, past.key_scales), k.score(query, key), axis=2)
    old, new = g.many("Split", 2, g.op("Softmax", g.op("Add", scores, mask)), k.parts(mask), axis=2)
    return g.op("Add", k.mix_cache(old, past.values, past.value_scales), k.mix(new, value))
