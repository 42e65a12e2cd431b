"""From the int8 network to graphs that are compiled for one chip."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from edgecall.export.config import Config
from edgecall.export.graph import Graph, trial_session
from edgecall.export.qnn import kernels
from edgecall.export.qnn.integers import Observed, Rounded
from edgecall.export.samples import Passage, Samples
from edgecall.quant import weights
from edgecall.runtime.errors import Error
from edgecall.runtime.model import bundle, providers
from edgecall.runtime.model.arrays import Array, Floats
from edgecall.runtime.model.body import Body
from edgecall.runtime.model.engine import CHUNK
from edgecall.runtime.model.manifest import Quality
from edgecall.runtime.model.static import GRAPHS, StaticSession

STEP = 32  # tokens: a short request, or the last token and its guesses
CONTEXT = 2048
_CONTEXTS = range(512, 8192 + 1)  # every pass reads every slot
_FP16_MAX = 65504.0
_LLAMA_SCALE = 1 / 16  # its weights put no useful bound on its stream, so calibration must confirm this
_WORST_KL = 0.2
_USUAL = 97  # the percentile of the stream's channels that sets its grid
_MOST_SHRUNK = 128  # the factors are 16-bit integers too

Network = weights.Body[weights.Linear]


@dataclass(frozen=True)
class Npu:
    """The target of an export. Making one checks it, and that this machine can compile for it."""

    soc: str
    context: int = CONTEXT

    def __post_init__(self) -> None:
        if self.soc not in providers.SOCS:
            known = ", ".join(f"{name} ({soc.title})" for name, soc in providers.SOCS.items())
            raise Error(f"There is no chip named {self.soc!r}. Give --soc one of: {known}.")
        if self.context not in _CONTEXTS:
            raise Error(f"The context is {self.context!r}. Give from {_CONTEXTS[0]} to {_CONTEXTS[-1]:,} tokens.")
        providers.qnn_device(emulated=True)

    def fit(self, config: Config) -> Config:
        return replace(config, geometry=replace(config.geometry, context=min(self.context, config.geometry.context)))

    def write(self, folder: Path, config: Config, body: Network, embedding: Floats, calibration: list[Passage]) -> None:
        body, fp16 = replace(body, int8_cache=False), providers.SOCS[self.soc].fp16

        def observe(scale: Floats, passages: list[Passage]) -> _Observer:
            return _Observer(folder, config, body, scale).read(embedding, passages)

        if fp16:
            scale: Floats = np.array([float_scale(config, body, embedding)], np.float32)
        else:
            scale = channel_scales(observe(np.ones(1, np.float32), calibration[:1]).peaks)
        ranges = observe(scale, calibration).ranges
        if fp16 and not (peak := np.abs(ranges).max()) < _FP16_MAX / 2:
            raise Error(
                f"An activation reaches {peak:,.0f}, too near the limit of the {self.soc}'s 16-bit floats. "
                "Export this model for the CPU."
            )
        for name, tokens in zip(GRAPHS, (CHUNK, STEP), strict=True):
            kernels.build(graph := Graph() if fp16 else Rounded(ranges), config, body, tokens, scale)
            graph.save(path := folder / bundle.BODY)  # each writes the same weights, in the same order, to one file
            path.rename(folder / f"{name}.onnx")
        providers.compile_for(self.soc, folder)


def one_pass(samples: Samples) -> Samples:
    """What to measure a new bundle on: the emulator takes a minute a pass."""
    first = samples.prose[0]
    return replace(samples, prose=[first._replace(rest=first.rest[:CHUNK])], requests=[])


def check_quality(quality: Quality) -> None:
    """An NPU that overflows, or rounds too coarsely, says nothing."""
    if quality.mean_kl > _WORST_KL:
        raise Error(
            f"On the emulated NPU this model strays too far from fp32: its mean KL is {quality.mean_kl:.2f}, "
            f"and the limit is {_WORST_KL}. Export it for another chip, or for the CPU."
        )


def float_scale(config: Config, body: Network, embedding: Floats) -> float:
    """A power of two that keeps the residual stream within fp16: for Gemma, whatever the text.

    Gemma normalises all that it adds, and no channel of a norm's output can pass its gain times the root of the width.
    """
    if not config.gemma:
        return _LLAMA_SCALE
    gains = [
        gain for layer in body.layers for gain in (layer.post_attention_layernorm, layer.post_feedforward_layernorm)
    ]
    channels = np.abs(np.array(gains)).sum(axis=0) + max(embedding.max(), -embedding.min())
    bound = channels.max() * config.geometry.hidden_size**0.5
    return float(min(1.0, 2 ** np.floor(np.log2(_FP16_MAX / bound))))


def channel_scales(peaks: Floats) -> Floats:
    """Factors that shrink the stream's few huge channels, which would else leave the others a few steps of the grid.

    `peaks` is [places along the stream, channels].
    """
    usual = np.percentile(peaks, _USUAL, axis=1, keepdims=True) + 1e-20
    return np.asarray(1 / np.clip((peaks / usual).max(axis=0), 1, _MOST_SHRUNK), np.float32)


class _Observer:
    """The NPU's graph at fp32, on the CPU. It stands in for its own session, to catch the extra outputs."""

    def __init__(self, scratch: Path, config: Config, body: Network, scale: Floats) -> None:
        def observed() -> Graph:
            graph = Observed()
            graph.finish(kernels.build(graph, config, body, CHUNK, scale))
            return graph

        self._session = trial_session(observed, scratch)
        self.get_inputs, self.get_outputs = self._session.get_inputs, self._session.get_outputs
        self._geometry = config.geometry
        self.ranges = np.zeros((1, 2), np.float32)  # [activations, (least, greatest)]
        self.peaks = np.zeros((), np.float32)

    def run(self, names: list[str], feeds: dict[str, Array]) -> list[Array]:
        *outputs, ends, peaks = self._session.run([*names, "ranges", "peaks"], feeds)
        least, greatest = np.minimum(self.ranges[:, 0], ends[0::2]), np.maximum(self.ranges[:, 1], ends[1::2])
        self.ranges, self.peaks = np.stack([least, greatest], axis=1), np.maximum(self.peaks, peaks)
        return list(outputs)

    def read(self, embedding: Floats, passages: list[Passage]) -> Self:
        body = Body(StaticSession([self], self._geometry), self._geometry)
        for passage in passages:
            cache, ids = body.empty_cache(), passage.prefix + passage.rest
            for start in range(0, len(ids), CHUNK):
                part = ids[start : start + CHUNK]
                cache.extend(body.run(cache, embedding[part], range(-1, len(part) - 1), [0])[1])
        return self
