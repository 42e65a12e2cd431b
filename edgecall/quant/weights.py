"""The network's weights as plain records, before and after quantisation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgecall.runtime.model.arrays import Floats, Ints


@dataclass(frozen=True)
class Dense:
    weight: Floats  # [outputs, inputs]
    rotated: bool = False  # whether the input must first go through `rotation.BLOCK`

    @property
    def inputs(self) -> int:
        return int(self.weight.shape[1])


@dataclass(frozen=True)
class Int8:
    weight: Ints  # [outputs, inputs]
    scales: Floats  # [outputs]
    rotated: bool = False

    @property
    def inputs(self) -> int:
        return int(self.weight.shape[1])


@dataclass(frozen=True)
class Int4:
    codes: Ints  # uint8 [outputs, inputs]; a weight is (code - zero) * scale
    scales: Floats  # [outputs, blocks]
    rotated: bool = False
    zeros: Ints | None = None  # uint8 [outputs, blocks]; None where all are 8

    @property
    def inputs(self) -> int:
        return int(self.codes.shape[1])


def block_sizes(inputs: int) -> list[int]:
    """The blocks that a row of `Int4` can be cut into, largest and so quickest first."""
    return [size for size in (128, 64, 32, 16) if inputs % size == 0]


def nibbles(codes: Ints) -> Ints:
    """Each row's codes two to a byte, the first in the low half."""
    packed = codes[:, 0::2].copy()
    packed[:, : codes.shape[1] // 2] |= codes[:, 1::2] << 4
    return packed


Linear = Dense | Int8 | Int4

LINEARS = ("qkv_proj", "o_proj", "gate_up_proj", "down_proj")


@dataclass(frozen=True)
class Layer[L: Linear]:
    """Gains multiply as they stand, and the queries carry the attention scale. Llama has none of the last three."""

    input_layernorm: Floats
    qkv_proj: L
    o_proj: L
    pre_feedforward_layernorm: Floats
    gate_up_proj: L
    down_proj: L
    qk_norm: Floats | None = None  # [query heads + key heads, head size]
    post_attention_layernorm: Floats | None = None
    post_feedforward_layernorm: Floats | None = None

    def map[M: Linear](self, change: Callable[[str, L], M]) -> Layer[M]:
        """This layer with `change(name, linear)` in place of each linear."""
        fields: dict[str, Any] = vars(self) | {name: change(name, getattr(self, name)) for name in LINEARS}
        return Layer(**fields)


@dataclass(frozen=True)
class Body[L: Linear]:
    layers: tuple[Layer[L], ...]
    norm: Floats
    int8_cache: bool = False
