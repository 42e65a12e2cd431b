"""Real weights under emulation. Their activations have outliers, which the tiny models' lack."""

from functools import cache
from importlib.resources import files

import pytest
from arm.emulated import on, run

import edgecall
from edgecall.quant.error import kl_divergence
from edgecall.runtime.text import BOS

pytestmark = [pytest.mark.slow, pytest.mark.weights]

TOKENS, SEARCHED = 128, 16


@on("cortex-a72", "cortex-a76", wheels=["newest"])
def test_a_call(standin_bundle, guest):
    seen = run(guest, {"plan": ("plan", standin_bundle, "What's the weather in Oslo?", {})})
    assert seen["plan"]["calls"] == [("get_current_weather", {"location": "Oslo"})]


@pytest.fixture(scope="module")
def measure(real_bundles, models, standin_fp32_bundle):
    """From a guest and a precision to its mean KL from fp32, and how many best tokens its shortlist missed."""
    exact = edgecall.load(standin_fp32_bundle)
    ids = exact.encode(BOS + (files("edgecall.quant") / "text/held_out.txt").read_bytes())[:TOKENS]
    expected = exact.logits(ids)

    @cache
    def measured(guest, precision):
        bundle = real_bundles(precision, models / "standin", precision)
        seen = run(guest, {precision: ("read", bundle, ids, SEARCHED)})[precision]
        logits = edgecall.load(bundle)._engine._head.table.all_logits(seen["hidden"])  # too slow to emulate
        return kl_divergence(expected, logits).mean(), sum(logits[-SEARCHED:].argmax(axis=1) != seen["best"])

    return measured


@on("cortex-a72", "cortex-a76", "i8mm", "avx2", wheels=["newest"])
@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_quality_does_not_depend_on_the_cpu(measure, guest, precision):
    (found, missed), (here, _) = measure(guest, precision), measure("host", precision)
    print(f"{precision}: mean KL {found:.4f} on {guest[0]}, {here:.4f} here")
    assert found < 1.25 * here
    assert missed == 0
