"""What quantisation costs on real weights."""

from collections import Counter

import pytest

import edgecall
from edgecall.bench.cases import builtin
from edgecall.bench.scoring import score
from edgecall.quant.error import kl_divergence
from edgecall.runtime.text import BOS

pytestmark = pytest.mark.weights

RIGHT_AT_FP32 = 77


@pytest.fixture(scope="module")
def int4(real_bundles, models):
    return edgecall.load(real_bundles("int4", models / "standin", "int4"))


def test_the_reports(int4, standin):
    assert int4.manifest.size <= 200e6
    for model, most, least in (standin, 0.01, 17), (int4, 0.15, 12):
        quality = model.manifest.quality
        assert quality.mean_kl < most
        assert quality.requests == 20 and quality.same_calls >= least


@pytest.mark.parametrize(("language", "most"), [("en", (0.006, 0.12)), ("zh", (0.008, 0.13))])
def test_kl_on_unseen_prose(int4, standin, standin_fp32_bundle, shared, language, most):
    ids = standin.encode(BOS + (shared / f"workloads/prose_{language}.txt").read_bytes())[:800]
    expected = edgecall.load(standin_fp32_bundle).logits(ids)
    found = [float(kl_divergence(expected, model.logits(ids)).mean()) for model in (standin, int4)]
    print(f"{language}: mean KL {found[0]:.4f} at int8, {found[1]:.4f} at int4")
    assert found[0] <= most[0] and found[1] <= most[1]


def test_right_actions_at_int4(int4):
    tools, cases = builtin()
    agent = edgecall.Agent(int4, tools, guards=False)
    verdicts = Counter(score(case, agent.plan(case.request).calls) for case in cases)
    print(dict(verdicts))
    assert verdicts["right"] >= RIGHT_AT_FP32 - 3
