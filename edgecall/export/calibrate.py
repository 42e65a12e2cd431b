"""Running the network at fp32, to see its activations."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from edgecall.export import network
from edgecall.export.config import Config
from edgecall.export.graph import Value
from edgecall.export.kernels import Kernels
from edgecall.quant import weights
from edgecall.quant.balance import Power
from edgecall.runtime.model.arrays import Array, Floats
from edgecall.runtime.model.body import Body
from edgecall.runtime.model.cpu import default_threads
from edgecall.runtime.model.engine import CHUNK
from edgecall.runtime.model.session import open_session

_PER_LAYER = ("qkv_proj", "queries", "keys", "values", "o_proj", "gate_up_proj", "down_proj")  # in the order made


class _Tapped(Kernels):
    """Notes each activation that a quantised network would round. Each is [..., tokens, channels]."""

    def __init__(self, epsilon: float) -> None:
        super().__init__(epsilon)
        self.taps: list[Value] = []

    def linear(self, x: Value, linear: weights.Linear) -> Value:
        self.taps.append(x)
        return super().linear(x, linear)

    def score(self, query: Value, key: Value) -> Value:
        self.taps += query, key
        return super().score(query, key)

    def mix(self, attention: Value, value: Value) -> Value:
        self.taps.append(value)
        return super().mix(attention, value)


class Reference:
    """The checkpoint as it is. It stands in for its own session, to catch the extra outputs."""

    def __init__(self, config: Config, body: weights.Body[weights.Dense], embedding: Floats, scratch: Path) -> None:
        kernels = _Tapped(config.epsilon)
        network.build(kernels, config, body)
        for index, tap in enumerate(kernels.taps):
            kernels.graph.output(f"tap.{index}", tap)
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            kernels.graph.save(path := Path(folder, "reference.onnx"))
            self._session = open_session(path, default_threads())
        self.get_outputs = self._session.get_outputs
        self._geometry = config.geometry
        self._embedding = embedding
        self._taps: list[Floats] = []
        self._squares: defaultdict[tuple[int, str], Any] = defaultdict(float)
        self._rows: defaultdict[tuple[int, str], int] = defaultdict(int)

    def run(self, names: None, feeds: dict[str, Array]) -> list[Array]:
        hidden, entries, *self._taps = self._session.run(names, feeds)
        return [hidden, entries]

    def hidden(self, ids: Sequence[int], *, observe: bool = False) -> Floats:
        """The final hidden state of each token."""
        body = Body(self, self._geometry)
        cache, states = body.empty_cache(), []
        for start in range(0, len(ids), CHUNK):
            part = list(ids[start : start + CHUNK])
            hidden, fresh = body.run(cache, self._embedding[part], range(-1, len(part) - 1), range(len(part)))
            cache.extend(fresh)
            states.append(hidden)
            for index, tap in enumerate(self._taps if observe else ()):
                key = index // len(_PER_LAYER), _PER_LAYER[index % len(_PER_LAYER)]
                self._squares[key] += np.square(tap).sum(axis=-2)
                self._rows[key] += tap.shape[-2]
        return np.concatenate(states)

    def power(self, layer: int) -> Power:
        """Over all the text observed."""
        return Power(*(self._squares[layer, field.name] / self._rows[layer, field.name] for field in fields(Power)))
