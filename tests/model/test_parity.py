"""Logits against transformers at fp32, and int8 against fp32."""

import numpy as np
import pytest
import tiny
from reference.network import Network
from reference.values import LENGTHS, TINY_IDS, assert_matches, recorded

import edgecall
from edgecall.runtime.text import BOS

WRONG = list(range(300, 340))


def whole(network, ids):
    for length in LENGTHS:
        yield network.feed(network.empty_cache(), ids[:length])[-1]


def in_chunks(network, ids):
    cache = network.empty_cache()
    for length in LENGTHS:
        for start in range(cache.length, length, 77):
            states = network.feed(cache, ids[start : min(start + 77, length)])
        yield states[-1]


def from_a_copy(network, ids):
    """The original goes on with other tokens, which overwrite the start of its window."""
    cache = network.empty_cache()
    for length in LENGTHS:
        network.feed(cache, ids[cache.length : length - 1])
        original, cache = cache, cache.copy()
        network.feed(original, WRONG)
        yield network.feed(cache, [ids[length - 1]])[-1]


def among_rejected_guesses(network, ids):
    """Each right token has a wrong sibling before it, and that has a child."""
    cache = network.empty_cache()
    for length in LENGTHS:
        network.feed(cache, ids[cache.length : max(length - 5, 0)])
        tokens, parents, kept = [], [], [-1]
        for token in ids[cache.length : length]:
            parents += kept[-1], len(tokens), kept[-1]
            tokens += *WRONG[:2], token
            kept.append(len(tokens) - 1)
        yield network.tree(cache, tokens, parents, kept[1:])[-1]


WAYS = [whole, in_chunks, from_a_copy, among_rejected_guesses]


def check(network, way, ids, expected):
    for length, logits in zip(LENGTHS, network.logits(list(way(network, ids))), strict=True):
        assert_matches(logits, expected[str(length)])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", tiny.CONFIGS)
def test_tiny_networks_match_transformers(tiny_bundles, kind, way):
    check(Network(tiny_bundles(kind, "fp32")), way, TINY_IDS, recorded("tiny")[kind]["logits"])


@pytest.mark.parametrize("kind", tiny.CONFIGS)
def test_the_public_logits_match_transformers(tiny_bundles, kind):
    model = edgecall.load(tiny_bundles(kind, "fp32"))
    for length in LENGTHS:
        logits = model.logits(TINY_IDS[:length])
        assert logits.shape == (length, tiny.VOCABULARY)
        assert_matches(logits[-1], recorded("tiny")[kind]["logits"][str(length)])


@pytest.mark.weights
@pytest.mark.parametrize("way", WAYS)
def test_the_real_network_matches_transformers(standin_fp32_bundle, way):
    reference = recorded("real")["standin"]
    check(Network(standin_fp32_bundle), way, reference["ids"], reference["logits"])


def mean_kl(exact, rounded, ids):
    total = 0.0
    for pair in zip(exact.logits(ids), rounded.logits(ids), strict=True):
        p, q = (row - row.max() - np.log(np.exp(row - row.max()).sum()) for row in pair)
        total += float((np.exp(p) * (p - q)).sum())
    return total / len(ids)


def prose(shared, model, language):
    start = BOS if model.layout == "gemma" else b""
    return model.encode(start + (shared / f"workloads/prose_{language}.txt").read_text("utf-8").encode())[:800]


@pytest.mark.parametrize(("kind", "limit"), [("native", 0.01), ("gemma", 0.01), ("llama", 0.1)])
def test_tiny_int8_stays_near_fp32(tiny_bundles, kind, limit):
    """The tiny Llama has no norm on its queries and keys, so its attention is sharp and rounds worse."""
    exact, rounded = (edgecall.load(tiny_bundles(kind, precision)) for precision in ("fp32", "int8"))
    assert 0 < mean_kl(exact, rounded, TINY_IDS) < limit
    assert rounded.manifest.size < exact.manifest.size


@pytest.mark.weights
@pytest.mark.parametrize("language", ["en", pytest.param("zh", marks=pytest.mark.slow)])
def test_int8_stays_near_fp32(shared, standin, standin_fp32_bundle, language):
    divergence = mean_kl(edgecall.load(standin_fp32_bundle), standin, prose(shared, standin, language))
    print(f"mean KL ({language}): {divergence:.4f}")
    assert 0 < divergence <= 0.01


@pytest.mark.weights
def test_int8_is_small(standin_bundle):
    size = sum(file.stat().st_size for file in standin_bundle.iterdir())
    print(f"{size / 1e6:.0f} MB")
    assert size <= 340e6


@pytest.mark.weights
@pytest.mark.slow
def test_smollm_matches_transformers_and_rounds_well(shared, real_bundles, smollm_bundle):
    rounded, reference = edgecall.load(smollm_bundle), recorded("real")["smollm"]
    exact = real_bundles("smollm-fp32", rounded.manifest.source, "fp32")
    check(Network(exact), in_chunks, reference["ids"], reference["logits"])
    divergence = mean_kl(edgecall.load(exact), rounded, prose(shared, rounded, "en"))
    print(f"mean KL: {divergence:.4f}")
    assert 0 < divergence <= 0.02
