"""The NPU's graphs and their session layer, on the CPU, against the graph with dynamic shapes."""

from dataclasses import replace

import numpy as np
import pytest

import edgecall
from edgecall.export import network
from edgecall.export.checkpoint import Checkpoint
from edgecall.export.graph import Graph
from edgecall.export.kernels import Kernels
from edgecall.export.qnn import kernels
from edgecall.export.qnn.integers import Observed
from edgecall.export.qnn.target import channel_scales, check_quality, float_scale
from edgecall.quant.int8 import to_int8
from edgecall.quant.weights import Dense
from edgecall.runtime.model.body import Body
from edgecall.runtime.model.manifest import Quality
from edgecall.runtime.model.session import open_session
from edgecall.runtime.model.static import StaticSession

CONTEXT = 128


def rounded(folder):
    checkpoint = Checkpoint(str(folder), None)
    config, body = checkpoint.config, checkpoint.body()
    layers = tuple(layer.map(lambda _, linear: to_int8(linear)) for layer in body.layers)
    return replace(config, geometry=replace(config.geometry, context=CONTEXT)), replace(body, layers=layers)


def opened(graph, path):
    graph.save(path)
    return open_session(path, 1)


def bodies(checkpoint, scale, folder):
    """With dynamic shapes and with fixed ones, on the same weights."""
    config, body = rounded(checkpoint)
    layers = tuple(layer.map(lambda _, each: Dense(each.weight * each.scales[:, None])) for layer in body.layers)
    network.build(plain := Kernels(config.epsilon), config, replace(body, layers=layers))
    sessions = []
    for tokens in 16, 4:
        kernels.build(graph := Graph(), config, body, tokens, np.float32(scale(config.geometry.hidden_size)))
        sessions.append(opened(graph, folder / f"{tokens}.onnx"))
    dynamic, static = opened(plain.graph, folder / "dynamic.onnx"), StaticSession(sessions, config.geometry)
    return Body(dynamic, config.geometry), Body(static, config.geometry)


@pytest.mark.parametrize("scale", [lambda size: [1 / 64], lambda size: np.linspace(0.01, 1, size)], ids=["one", "each"])
@pytest.mark.parametrize("kind", ["native", "gemma", "llama"])
def test_trees_of_any_length_give_what_dynamic_shapes_give(tiny_checkpoints, tmp_path, kind, scale):
    pair, random = bodies(tiny_checkpoints(kind), scale, tmp_path), np.random.default_rng(0)
    caches = [body.empty_cache() for body in pair]
    for count in 1, 4, 5, 16, 17, 40, 3, 41:  # these fill the context, and pass the window of "gemma"
        embeddings = random.normal(0, 0.01, (count, pair[0].geometry.hidden_size)).astype(np.float32)
        guesses = [int(random.integers(-1, token)) for token in range(count, count + 30)]
        for parents in [*range(-1, count - 1), *guesses], range(-1, count - 1):
            given, rows = np.resize(embeddings, (len(parents), embeddings.shape[1])), range(len(parents))[::-2]
            if caches[0].length + len(parents) > CONTEXT:
                continue
            expected, found = (body.run(cache, given, parents, rows) for body, cache in zip(pair, caches, strict=True))
            np.testing.assert_allclose(found[0], expected[0], atol=2e-3)
            np.testing.assert_allclose(found[1].entries, expected[1].entries, atol=2e-3)
        for cache, (_, fresh) in zip(caches, (expected, found), strict=True):
            cache.extend(fresh)
    assert caches[1].length == CONTEXT - 1


def test_a_result_that_is_not_finite_is_an_error(tiny_checkpoint, tmp_path):
    _, body = bodies(tiny_checkpoint, lambda size: [1], tmp_path)
    with pytest.raises(edgecall.Error, match="overflowed"):
        body.run(body.empty_cache(), np.full((1, 64), np.inf, np.float32), [-1], [0])


def test_gemmas_stream_stays_within_fp16_whatever_its_gains(tiny_checkpoint, tmp_path):
    config, body = rounded(tiny_checkpoint)
    layers = (replace(each, post_attention_layernorm=each.post_attention_layernorm * 1e4) for each in body.layers)
    body, embeddings = replace(body, layers=tuple(layers)), np.random.default_rng(0).normal(size=(8, 64))

    def peak(scale):
        graph = Observed()
        graph.finish(kernels.build(graph, config, body, 8, np.float32([scale])))
        session = opened(graph, tmp_path / f"{scale}.onnx")
        feeds = {
            each.name: np.zeros(each.shape, "i8" if each.name == "rows" else "f4") for each in session.get_inputs()
        }
        (peaks,) = session.run(["peaks"], feeds | {"embeddings": np.float32(embeddings)})
        return peaks.max()

    assert peak(1) > np.finfo(np.float16).max > peak(float_scale(config, body, embeddings))


def test_only_the_streams_huge_channels_are_shrunk():
    peaks = np.ones((3, 200), np.float32) * [[1], [10], [100]]
    peaks[1, 7] = 400
    assert np.allclose(channel_scales(peaks), np.where(np.arange(200) == 7, 1 / 40, 1))


def test_a_bundle_that_strays_from_fp32_is_refused():
    check_quality(Quality(64, 0.04, 0.9))
    with pytest.raises(edgecall.Error, match=r"mean KL is 1\.90"):
        check_quality(Quality(64, 1.9, 0.1))
