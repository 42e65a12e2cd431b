"""Passes of any length on graphs whose shapes are fixed, as an NPU's are."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgecall.runtime.errors import Error
from edgecall.runtime.model.arrays import Array
from edgecall.runtime.model.manifest import Geometry

GRAPHS = ("chunk", "step")  # in a bundle, longest first
HIDDEN = -256.0  # in a mask: enough to round a weight to zero, and little enough for 16 bits

Feeds = dict[str, Array]


class StaticSession:
    """Looks to `Body` like the session of a graph with dynamic shapes and a float cache."""

    def __init__(self, sessions: Sequence[Any], geometry: Geometry) -> None:
        self._geometry = geometry
        self._group = geometry.heads // geometry.kv_heads  # a mask's rows for each token
        self._sessions = sessions
        self._shapes = [{given.name: given.shape for given in session.get_inputs()} for session in sessions]
        self.get_outputs = sessions[0].get_outputs

    def run(self, names: None, feeds: Feeds) -> list[Array]:
        """A pass that no graph can hold goes in pieces, each of which sees those before it as part of the cache."""
        geometry, count = self._geometry, len(feeds["embeddings"])
        hidden = np.empty((count, geometry.hidden_size), np.float32)
        entries = np.empty((geometry.layers, 2, geometry.kv_heads, count, geometry.head_size), np.float32)
        start = 0
        while start < count:
            end = min(count, start + self._shapes[0]["embeddings"][0])
            while (piece := self._piece(feeds, entries, start, end)) is None:
                end = (start + end) // 2  # one token always fits, since it sees no more than a window
            states, fresh = self._padded_run(piece, end - start)
            hidden[start:end] = states[: end - start]
            entries[..., start:end, :] = fresh[:, : end - start].reshape(*entries.shape[:3], end - start, -1)
            start = end
        return [hidden[feeds["rows"]], entries.reshape(-1, count, geometry.head_size)]

    def _piece(self, feeds: Feeds, entries: Array, start: int, end: int) -> Feeds | None:
        """The feeds of tokens `start` to `end`; None if together they see more keys than a graph has slots."""
        piece = {"embeddings": feeds["embeddings"][start:end], "rows": np.arange(end - start)}
        for kind, attention in enumerate(self._geometry.attention):
            piece |= {name: feeds[name][start:end] for name in (f"cos.{kind}", f"sin.{kind}")}
            mask = feeds[f"mask.{kind}"][start * self._group : end * self._group]
            past = mask.shape[1] - len(feeds["embeddings"]) + start
            slots = self._shapes[0][f"keys.{attention.layers[0]}"][-1]
            kept = slice(past) if past <= slots else np.flatnonzero((mask[:, :past] == 0).any(axis=0))
            old, own = mask[:, kept], mask[:, past : past + end - start]
            if old.shape[1] > slots:
                return None
            unused = np.full((len(mask), slots - old.shape[1]), HIDDEN, np.float32)
            piece[f"mask.{kind}"] = np.maximum(np.concatenate([old, unused, own], axis=1), HIDDEN)
            for layer in attention.layers:
                keys, values = feeds[f"keys.{layer}"], feeds[f"values.{layer}"]
                if start:
                    keys = np.concatenate([keys, entries[layer, 0, :, :start].swapaxes(1, 2)], axis=2)
                    values = np.concatenate([values, entries[layer, 1, :, :start]], axis=1)
                piece[f"keys.{layer}"], piece[f"values.{layer}"] = keys[..., kept], values[:, kept]
        return piece

    def _padded_run(self, piece: Feeds, count: int) -> list[Array]:
        """Runs the shortest graph that holds `count` tokens."""
        chosen = max(index for index, shapes in enumerate(self._shapes) if shapes["embeddings"][0] >= count)
        feeds = _padded(piece, self._shapes[chosen])
        try:
            outputs: list[Array] = self._sessions[chosen].run(["hidden", "entries"], feeds)
        except Exception as error:  # as after the NPU restarts; onnxruntime's errors have no other common base
            raise Error(f"The network failed: {str(error).strip()} Load the model again.") from error
        if not np.isfinite(outputs[0]).all():
            raise Error("The network overflowed its 16 bits on this text. Use a bundle for the CPU.")
        return outputs


def _padded(piece: Feeds, shapes: Mapping[str, Sequence[int]]) -> Feeds:
    """Spare tokens repeat the last one, unseen. Zeros could make a NaN in a norm, which no mask would stop."""
    padded = {}
    for name, shape in shapes.items():
        array = piece[name]
        more = [(0, wanted - size) for wanted, size in zip(shape, array.shape, strict=True)]
        if name.startswith("mask."):
            array = np.pad(np.pad(array, [(0, 0), more[1]], constant_values=HIDDEN), [more[0], (0, 0)], "edge")
        elif list(array.shape) != list(shape):
            array = np.pad(array, more) if name.startswith(("keys.", "values.")) else np.pad(array, more, "edge")
        padded[name] = array
    return padded
