"""Rewriting a layer so that it computes the same function with activations that round well."""

from dataclasses import dataclass, replace

import numpy as np

from edgecall.quant.rotation import BLOCK, hadamard, rotate
from edgecall.quant.weights import Dense, Layer
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.manifest import Geometry


@dataclass(frozen=True)
class Power:
    """The mean square of each channel of a layer's activations, on calibration text."""

    qkv_proj: Floats  # of its input, as are the next two
    gate_up_proj: Floats
    down_proj: Floats
    queries: Floats  # [kv heads, head size], as are the next two
    keys: Floats
    values: Floats


def evener(power: Floats, partner: Floats, share: float = 0.5) -> Floats:
    """What to divide one factor's channels by, and multiply the other's by, to hand on a `share` of each outlier."""
    ratio = _floored(power) ** (share / 2) / _floored(partner) ** ((1 - share) / 2)
    even: Floats = (ratio / np.exp(np.log(ratio).mean())).astype(np.float32)
    return even


def _floored(power: Floats) -> Floats:
    """A channel that calibration hardly saw may still wake up."""
    return power + 1e-3 * np.median(power) + 1e-20


def column_power(weight: Floats) -> Floats:
    """Each row gets a scale of its own, so each counts the same."""
    squares = weight * weight
    power: Floats = (squares / (squares.mean(axis=1, keepdims=True) + 1e-30)).mean(axis=0)
    return power


def rotated(weight: Floats) -> Dense:
    return Dense(weight) if weight.shape[1] % len(BLOCK) else Dense(rotate(weight), rotated=True)


def balance(layer: Layer[Dense], power: Power, geometry: Geometry, share: float = 0.5) -> Layer[Dense]:
    """`share` is how much of each of the activations' outliers moves into the weights."""
    layer = _balance_values(balance_keys(layer, power, geometry), power, geometry)
    qkv, down = layer.qkv_proj.weight, layer.down_proj.weight
    inner = evener(power.down_proj, column_power(down), share)
    gate, up = np.split(layer.gate_up_proj.weight, 2)
    gate_up = np.concatenate([gate, up / inner[:, None]])
    first = evener(power.qkv_proj, column_power(qkv), share)
    second = evener(power.gate_up_proj, column_power(gate_up), share)
    return replace(
        layer,
        input_layernorm=layer.input_layernorm / first,
        qkv_proj=rotated(qkv * first),
        pre_feedforward_layernorm=layer.pre_feedforward_layernorm / second,
        gate_up_proj=rotated(gate_up * second),
        down_proj=rotated(down * inner),
    )


def balance_keys(layer: Layer[Dense], power: Power, geometry: Geometry) -> Layer[Dense]:
    def paired(channels: Floats) -> Floats:  # RoPE mixes channel i with i + size / 2, so the two must scale alike
        return channels + np.roll(channels, geometry.head_size // 2, axis=1)

    even = evener(paired(power.keys), paired(power.queries))
    factors = np.concatenate([even.repeat(geometry.heads // geometry.kv_heads, axis=0), 1 / even])
    if layer.qk_norm is not None:
        return replace(layer, qk_norm=layer.qk_norm * factors)
    qk, v = np.split(layer.qkv_proj.weight, [factors.size])
    return replace(layer, qkv_proj=Dense(np.concatenate([qk * factors.reshape(-1, 1), v])))


def _balance_values(layer: Layer[Dense], power: Power, geometry: Geometry) -> Layer[Dense]:
    """Attention is linear in the values, so here a rotation of the whole head is free."""
    size, o = geometry.head_size, layer.o_proj.weight
    block = hadamard(size & -size)
    even = evener(power.values, column_power(o).reshape(geometry.kv_heads, -1, size).mean(axis=1))
    qk, v = np.split(layer.qkv_proj.weight, [-even.size])
    v = rotate(v.T / even.ravel(), block).T
    o = rotate(o * even.repeat(geometry.heads // geometry.kv_heads, axis=0).ravel(), block)
    return replace(layer, qkv_proj=Dense(np.concatenate([qk, v])), o_proj=Dense(o))
