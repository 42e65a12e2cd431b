"""The keys and values of the tokens so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from edgecall.runtime.model.arrays import Array, Floats, Ints
from edgecall.runtime.model.manifest import Attention, Geometry

GROWTH = 64  # slots; a pass reads every slot, used or not


class Fresh(NamedTuple):
    """What a pass made for its own tokens."""

    entries: Array  # [layers, (key, value), kv heads, tokens, head size]
    scales: Floats  # [layers, (key, value), kv heads, tokens, 1]; only an int8 cache needs them

    def only(self, tokens: Sequence[int]) -> Fresh:
        return Fresh(self.entries.take(tokens, axis=3), self.scales.take(tokens, axis=3))


@dataclass
class Ring:
    """The layers of one kind of attention. Position p is in slot p modulo the number of slots."""

    attention: Attention
    keys: Array  # [layers, kv heads, head size, slots]
    values: Array  # [layers, kv heads, slots, head size]
    scales: Floats  # [layers, (key, value), kv heads, 1, slots]

    @property
    def slots(self) -> int:
        return int(self.keys.shape[-1])

    def positions(self, length: int) -> Ints:
        """The position in each slot after `length` tokens; negative in an empty one."""
        return length - 1 - (length - 1 - np.arange(self.slots)) % self.slots

    def write(self, start: int, fresh: Fresh) -> None:
        end = start + fresh.entries.shape[3]
        wanted = min(-(-end // GROWTH) * GROWTH, self.attention.window or end + GROWTH)
        if (more := wanted - self.slots) > 0:
            self.keys, self.scales = _widened(self.keys, -1, more), _widened(self.scales, -1, more)
            self.values = _widened(self.values, -2, more)
        layers, position = list(self.attention.layers), start
        while position < end:  # one run of slots, or more where the ring wraps
            slot = position % self.slots
            count = min(end - position, self.slots - slot)
            slots, tokens = slice(slot, slot + count), slice(position - start, position - start + count)
            self.keys[..., slots] = fresh.entries[layers, 0, :, tokens].swapaxes(-1, -2)
            self.values[..., slots, :] = fresh.entries[layers, 1, :, tokens]
            self.scales[..., slots] = fresh.scales[layers, :, :, tokens].swapaxes(-1, -2)
            position += count


def _widened(array: Array, axis: int, more: int) -> Array:
    shape = list(array.shape)
    shape[axis] = more
    return np.concatenate([array, np.zeros(shape, array.dtype)], axis)


@dataclass
class Cache:
    """Tokens are added in place. To rewind, keep a copy: a sliding layer overwrites what has left its window."""

    rings: list[Ring]
    length: int = 0

    @classmethod
    def empty(cls, geometry: Geometry, dtype: DTypeLike) -> Self:
        def ring(attention: Attention) -> Ring:
            layers, heads, size = len(attention.layers), geometry.kv_heads, geometry.head_size
            keys, values = np.zeros((layers, heads, size, 1), dtype), np.zeros((layers, heads, 1, size), dtype)
            return Ring(attention, keys, values, np.zeros((layers, 2, heads, 1, 1), np.float32))

        return cls([ring(attention) for attention in geometry.attention])

    def arrays(self) -> list[Array]:
        return [array for ring in self.rings for array in (ring.keys, ring.values, ring.scales)]

    def restored(self, arrays: Sequence[Array], length: int) -> Cache:
        """A cache for the same model that holds `arrays`."""
        parts = zip(self.rings, arrays[0::3], arrays[1::3], arrays[2::3], strict=True)
        return Cache([Ring(ring.attention, keys, values, scales) for ring, keys, values, scales in parts], length)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays())

    def copy(self) -> Cache:
        return self.restored([array.copy() for array in self.arrays()], self.length)

    def extend(self, fresh: Fresh) -> None:
        for ring in self.rings:
            ring.write(self.length, fresh)
        self.length += fresh.entries.shape[3]
