"""Running the network at fp32, to see its activations."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgecall.export import network
from edgecall.export.config import Config
from edgecall.export.graph import Graph, Value, trial_session
from edgecall.export.kernels import Kernels
from edgecall.export.samples import Passage
from edgecall.quant import weights
from edgecall.quant.balance import Power
from edgecall.runtime.model.arrays import Array, Floats
from edgecall.runtime.model.body import Body
from edgecall.runtime.model.cache import Cache
from edgecall.runtime.model.engine import CHUNK

_PER_LAYER = ("qkv_proj", "queries", "keys", "values", "o_proj", "gate_up_proj", "down_proj")  # in the order made
_BATCH = 512  # tokens; with fewer, an outer product costs more to add up than to compute

Tap = tuple[int, str]  # a layer and one of `_PER_LAYER`
Observer = Callable[[Tap, Floats], None]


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


def _tapped(config: Config, body: weights.Body[weights.Linear]) -> Graph:
    kernels = _Tapped(config.epsilon)
    network.build(kernels, config, body)
    for index, tap in enumerate(kernels.taps):
        kernels.graph.output(f"tap.{index}", tap)
    return kernels.graph


class Reference:
    """The checkpoint as it is. It stands in for its own session, to catch the extra outputs."""

    def __init__(self, config: Config, body: weights.Body[weights.Linear], embedding: Floats, scratch: Path) -> None:
        self._session = trial_session(partial(_tapped, config, body), scratch)
        self.get_outputs = self._session.get_outputs
        self.geometry = config.geometry
        self.with_body = partial(Reference, config, embedding=embedding, scratch=scratch)
        self._embedding = embedding
        self._taps: list[Floats] = []
        self._prefix: tuple[list[int], Cache] | None = None
        self._squares: defaultdict[Tap, Any] = defaultdict(float)
        self._rows: defaultdict[Tap, int] = defaultdict(int)

    def run(self, names: None, feeds: dict[str, Array]) -> list[Array]:
        hidden, entries, *self._taps = self._session.run(names, feeds)
        return [hidden, entries]

    def hidden(self, passage: Passage, observe: Observer | None = None) -> Floats:
        """The final hidden state of each token after the prefix. A prefix that repeats is run, and observed, once."""
        if not self._prefix or self._prefix[0] != passage.prefix:
            self._prefix = passage.prefix, Body(self, self.geometry).empty_cache()
            self._feed(self._prefix[1], passage.prefix, observe)
        return np.concatenate(self._feed(self._prefix[1].copy(), passage.rest, observe))

    def _feed(self, cache: Cache, ids: Sequence[int], observe: Observer | None) -> list[Floats]:
        body, states = Body(self, self.geometry), []
        for start in range(0, len(ids), CHUNK):
            part = list(ids[start : start + CHUNK])
            hidden, fresh = body.run(cache, self._embedding[part], range(-1, len(part) - 1), range(len(part)))
            cache.extend(fresh)
            states.append(hidden)
            if observe:
                for index, tap in enumerate(self._taps):
                    observe((index // len(_PER_LAYER), _PER_LAYER[index % len(_PER_LAYER)]), tap)
        return states

    def add_power(self, tap: Tap, values: Floats) -> None:
        self._squares[tap] += np.square(values).sum(axis=-2)
        self._rows[tap] += values.shape[-2]

    def power(self, layer: int) -> Power:
        """Over all the text observed."""
        return Power(*(self._squares[layer, field.name] / self._rows[layer, field.name] for field in fields(Power)))


class Moments:
    """The summed outer products of each matrix's inputs. Tokens count alike, or a few huge ones would rule."""

    def __init__(self) -> None:
        self._sums: defaultdict[Tap, Any] = defaultdict(float)
        self._waiting: defaultdict[Tap, list[Floats]] = defaultdict(list)

    def add(self, tap: Tap, values: Floats) -> None:
        if tap[1] in weights.LINEARS:
            self._waiting[tap].append(values / (np.linalg.norm(values, axis=1, keepdims=True) + np.float32(1e-20)))
            if sum(map(len, self._waiting[tap])) >= _BATCH:
                self._settle(tap)

    def _settle(self, tap: Tap) -> None:
        if waiting := self._waiting.pop(tap, None):
            units = np.concatenate(waiting)
            self._sums[tap] += units.T @ units

    def take(self, tap: Tap) -> Floats:
        self._settle(tap)
        moments: Floats = self._sums.pop(tap)
        return moments
