"""All the layers of the real weights on the emulated NPU. A chip takes up to 20 minutes."""

import os
from pathlib import Path

import pytest

import edgecall
from edgecall.bench.speed import PROSE
from edgecall.export.bundle import export
from edgecall.export.qnn.target import Npu
from edgecall.quant.error import kl_divergence
from edgecall.runtime.model.providers import SOCS
from edgecall.runtime.text import BOS

pytestmark = [pytest.mark.weights, pytest.mark.slow]

TOKENS, WINDOW = 576, 512


def get_current_weather(location: str) -> dict:
    """Gets the current weather in a location.

    Args:
        location: The city.
    """


@pytest.fixture(scope="module", params=SOCS)
def model(request, emulator, models, scratch):
    bundle = Path(os.environ.get("EDGECALL_TEST_BUNDLES", scratch), request.param)
    if not bundle.exists():
        export(models / "standin", bundle, npu=Npu(request.param))
    model = edgecall.load(bundle, provider=emulator)
    assert (model.manifest.geometry.layers, model.placement.share) == (18, 1)
    print(f"{model.provider}: {model.manifest.size / 1e6:.0f} MB, at export {model.manifest.quality}")
    return model


def test_it_stays_close_to_fp32_past_the_sliding_window(model, standin_fp32_bundle):
    assert model.manifest.geometry.attention[0].window == WINDOW
    ids = model.encode(BOS + PROSE.encode())[:TOKENS]
    expected, found = edgecall.load(standin_fp32_bundle).logits(ids), model.logits(ids)
    divergence, same = kl_divergence(expected, found), expected.argmax(axis=1) == found.argmax(axis=1)
    print(f"KL {divergence.mean():.4f}, past the window {divergence[WINDOW:].mean():.4f}, same best {same.mean():.1%}")
    assert len(divergence) == TOKENS
    assert divergence.mean() <= 0.05
    assert divergence[WINDOW:].mean() <= 0.05


def test_it_makes_a_right_call(model):
    before = model.passes
    reply = edgecall.Agent(model, [get_current_weather]).plan("Is it cold in Oslo?")
    print(f"{reply.calls}, confidence {reply.confidence:.2f}, {model.passes - before} passes")
    assert reply.kind == "call"
    assert [(call.name, call.arguments) for call in reply.calls] == [("get_current_weather", {"location": "Oslo"})]
