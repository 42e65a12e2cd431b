"""One pass of the network over a tree of tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgecall.runtime.model.arrays import Array, Floats, Ints
from edgecall.runtime.model.cache import Cache, Fresh, Ring
from edgecall.runtime.model.manifest import Geometry

_SEEN, _HIDDEN = np.float32(0), np.float32(-1e30)


class Body:
    """Runs the graph that `export.network` describes."""

    def __init__(self, session: Any, geometry: Geometry) -> None:
        self.session = session
        self.geometry = geometry
        self._int8_cache = any(output.name == "scales" for output in session.get_outputs())
        steps = np.arange(0, geometry.head_size, 2, dtype=np.float32) / geometry.head_size
        self._frequencies = [1 / np.float32(attention.rope_base) ** steps for attention in geometry.attention]

    def empty_cache(self) -> Cache:
        return Cache.empty(self.geometry, np.int8 if self._int8_cache else np.float32)

    def run(
        self, cache: Cache, embeddings: Floats, parents: Sequence[int], rows: Sequence[int]
    ) -> tuple[Floats, Fresh]:
        """The final hidden state of each of `rows`, and the keys and values of every token.

        Token i follows token `parents[i]`, which comes before it; -1 stands for the end of the cache.
        """
        hidden, entries, *more = self.session.run(None, self._feeds(cache, embeddings, parents, rows))
        shape = self.geometry.layers, 2, self.geometry.kv_heads, len(parents)
        scales = more[0].reshape(*shape, 1) if self._int8_cache else np.ones((*shape, 1), np.float32)
        return hidden, Fresh(entries.reshape(*shape, -1), scales)

    def _feeds(self, cache: Cache, embeddings: Floats, parents: Sequence[int], rows: Sequence[int]) -> dict[str, Array]:
        ancestors = np.eye(len(parents), dtype=bool)
        for token, parent in enumerate(parents):
            if parent >= 0:
                ancestors[token] |= ancestors[parent]
        positions = cache.length - 1 + ancestors.sum(axis=1)
        feeds: dict[str, Array] = {"embeddings": embeddings, "rows": np.array(rows, np.int64)}
        for kind, ring in enumerate(cache.rings):
            angles = positions.astype(np.float32)[:, None, None] * self._frequencies[kind]
            feeds[f"cos.{kind}"], feeds[f"sin.{kind}"] = np.cos(angles), np.sin(angles)
            feeds[f"mask.{kind}"] = self._mask(ring, cache.length, positions, ancestors)
            if self._int8_cache:
                feeds[f"scales.{kind}"] = ring.scales.reshape(-1, 1, ring.slots)
            for layer, keys, values in zip(ring.attention.layers, ring.keys, ring.values, strict=True):
                feeds[f"keys.{layer}"], feeds[f"values.{layer}"] = keys, values
        return feeds

    def _mask(self, ring: Ring, length: int, positions: Ints, ancestors: Array) -> Floats:
        oldest = np.maximum(positions[:, None] + 1 - (ring.attention.window or self.geometry.context), 0)
        seen = np.concatenate([ring.positions(length) >= oldest, ancestors & (positions >= oldest)], axis=1)
        return np.where(seen, _SEEN, _HIDDEN).repeat(self.geometry.heads // self.geometry.kv_heads, axis=0)
