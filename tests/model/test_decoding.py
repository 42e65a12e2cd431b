"""The decode loop, on tiny models."""

import random
import threading

import numpy as np
import pytest
import tiny
from reference.network import Network, assert_greedy
from wire.spelling import AWKWARD

import edgecall
from edgecall import Sampling
from edgecall.export.bundle import export
from edgecall.runtime import text
from edgecall.runtime.contract import Prompt
from edgecall.runtime.wire.formats import format_for

STORY = b"Please turn on the light in the kitchen, and then tell me what the weather is like in Oslo. "
PROMPTS = [Prompt(b"", b"Hello"), Prompt(STORY * 2, b"Go on."), Prompt(STORY * 3, STORY * 12)]


@pytest.fixture(scope="module")
def model(tiny_bundle):
    return edgecall.load(tiny_bundle)


class Oracle:
    """Knows the output. Its guesses are right, or are right for a while, or are noise."""

    def __init__(self, tokens):
        self._output = b"".join(token.piece for token in tokens)
        self._random = random.Random(0)

    def guess(self, output):
        ahead, choose = self._output[len(output) :], self._random.randrange
        yield 0.3, ahead[: choose(12)] + b" the wrong way"
        yield 0.3, self._random.randbytes(6).translate(None, text.CONTROLS)
        yield 0.4, ahead[: choose(40)]


class Spells:
    """A constraint that allows one text."""

    def __init__(self, rest):
        self._rest = rest
        self.finished = not rest

    def advance(self, piece):
        return Spells(self._rest[len(piece) :]) if self._rest.startswith(piece) else None


def grammar(model):
    return format_for(model.layout, model.native).grammar(AWKWARD, "required")


def ids(tokens):
    return [token.id for token in tokens]


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("kind", tiny.CONFIGS)
def test_decoding_is_greedy_by_default_and_tells_unmasked_probabilities(tiny_bundles, kind, constrained):
    model, network = (opened(tiny_bundles(kind, "fp32")) for opened in (edgecall.load, Network))
    constraint = grammar(model) if constrained else None
    for prompt in PROMPTS:
        tokens = list(model.decode(prompt, max_tokens=40, constraint=constraint))
        given = model.encode(prompt.prefix) + model.encode(prompt.rest)
        logits = model.logits(given + ids(tokens))[len(given) - 1 : -1]
        assert_greedy(network, logits, tokens, constraint)
        exact = logits[range(len(tokens)), ids(tokens)] - np.logaddexp.reduce(logits, axis=1)
        np.testing.assert_allclose([token.probability for token in tokens], np.exp(exact), rtol=0.05)


@pytest.mark.parametrize("sampling", [None, Sampling(seed=3)], ids=["greedy", "sampled"])
@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("kind", tiny.CONFIGS)
def test_drafts_save_passes_and_never_change_fp32_output(tiny_bundles, kind, constrained, sampling):
    plain, drafting = (edgecall.load(tiny_bundles(kind, "fp32")) for _ in range(2))
    options = {"max_tokens": 60, "constraint": grammar(plain) if constrained else None, "sampling": sampling}
    for prompt in PROMPTS:
        expected = list(plain.decode(prompt, **options))
        assert ids(drafting.decode(prompt, drafter=Oracle(expected), **options)) == ids(expected)
    assert drafting.passes < plain.passes


def test_generate_writes_the_same_with_and_without_drafts(tiny_bundles):
    model = edgecall.load(tiny_bundles("native", "fp32"))
    written = "".join(model.generate(STORY.decode() * 3, 80))
    assert written
    assert "".join(model.generate(STORY.decode() * 3, 80, draft=False)) == written


def test_a_right_draft_stops_at_max_tokens(tiny_bundles):
    model = edgecall.load(tiny_bundles("gemma", "fp32"))
    expected = list(model.decode(PROMPTS[0], max_tokens=20))
    for count in (1, 2, 7):
        assert ids(model.decode(PROMPTS[0], max_tokens=count, drafter=Oracle(expected))) == ids(expected[:count])


@pytest.mark.parametrize("stop", text.STOPS)
def test_decoding_ends_at_a_stop_and_not_at_the_end_of_a_call(model, stop):
    constraint = Spells(b"a" + text.CALL_END + b"b" + stop + b"more")
    tokens = model.decode(PROMPTS[0], max_tokens=20, constraint=constraint)
    assert b"".join(token.piece for token in tokens) == b"a" + text.CALL_END + b"b" + stop


@pytest.mark.parametrize("kind", ["native", "llama"])
def test_streaming_never_splits_a_character(tiny_bundles, monkeypatch, kind):
    model, said = edgecall.load(tiny_bundles(kind, "int8")), "東京🌤 ist schön"
    decode = model.decode
    monkeypatch.setattr(model, "decode", lambda *a, **k: decode(*a, **k | {"constraint": Spells(said.encode())}))
    assert "".join(model.generate("Hi")) == said
    cut = ["".join(model.generate("Hi", count)) for count in range(1, 12)]
    assert all(said.startswith(start) for start in cut)
    assert len(set(cut)) < len(cut), "some characters should take several tokens"


def test_text_streams_before_the_rest_is_computed(model):
    pieces, before = model.generate("Hello", 50, draft=False), model.passes
    next(pieces)
    early = model.passes - before
    list(pieces)
    assert early < (model.passes - before) / 2


def test_cancelling_stops_at_the_next_token_and_leaves_no_trace(model):
    expected, cancel = list(model.decode(PROMPTS[1], max_tokens=20)), threading.Event()
    tokens = model.decode(PROMPTS[1], max_tokens=20, cancel=cancel)
    next(tokens)
    cancel.set()
    with pytest.raises(edgecall.Cancelled):
        next(tokens)
    assert list(model.decode(PROMPTS[1], max_tokens=20)) == expected


@pytest.mark.parametrize("prompt", [Prompt(STORY * 40, b"x"), Prompt(b"", STORY * 40)], ids=["prefix", "rest"])
def test_a_long_prefill_goes_in_chunks_and_can_be_cancelled_between_them(tiny_bundle, monkeypatch, tmp_path, prompt):
    monkeypatch.setenv("EDGECALL_CACHE_DIR", str(tmp_path))
    model, cancel = edgecall.load(tiny_bundle), threading.Event()
    cancel.is_set = lambda: model.passes >= 2
    with pytest.raises(edgecall.Cancelled):
        next(model.decode(prompt, max_tokens=5, cancel=cancel))
    assert 0 < model.fed < len(model.encode(STORY * 40)) / 2
    after = list(model.decode(prompt, max_tokens=5))
    monkeypatch.setenv("EDGECALL_CACHE_DIR", str(tmp_path / "other"))
    assert after == list(edgecall.load(tiny_bundle).decode(prompt, max_tokens=5))


def test_a_step_does_not_copy_the_cache(tiny_bundle):
    network = Network(tiny_bundle)
    cache, copies = network.empty_cache(), 0
    network.feed(cache, [300] * 600)
    for _ in range(200):
        before = cache.arrays()
        network.feed(cache, [300])
        copies += not all(map(np.may_share_memory, before, cache.arrays(), strict=True))
    assert copies <= 8


def test_a_seed_repeats_a_sample_and_another_seed_does_not(model):
    first, again, other = ("".join(model.generate("Hello", 30, sampling=Sampling(seed=seed))) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"top_p": 1e-6}, {"temperature": 1e-6}])
def test_the_narrowest_sampling_is_greedy(model, narrow):
    sampled = model.decode(PROMPTS[0], max_tokens=20, sampling=Sampling(seed=0, **narrow))
    assert ids(sampled) == ids(model.decode(PROMPTS[0], max_tokens=20))


def test_samples_follow_the_models_probabilities(tiny_bundles):
    model = edgecall.load(tiny_bundles("native", "fp32"))
    logits = model.logits(model.encode(b"Hello"))[-1]
    best = logits.argsort()[-4:]
    chances = np.exp(logits[best] / 0.5)
    samplings = (Sampling(temperature=0.5, top_k=4, seed=seed) for seed in range(400))
    drawn = [next(model.decode(PROMPTS[0], max_tokens=1, sampling=sampling)).id for sampling in samplings]
    assert set(drawn) <= set(best)
    np.testing.assert_allclose([drawn.count(token) / 400 for token in best], chances / chances.sum(), atol=0.08)


@pytest.mark.parametrize(
    "wrong",
    [
        {name: value}
        for name, own in {"temperature": [0, 10**400], "top_k": [0, 2.5], "top_p": [0, 1.5], "seed": [0.0]}.items()
        for value in (*own, -1, float("nan"), float("inf"), "1")
    ],
)
def test_sampling_out_of_range_is_refused(model, wrong):
    with pytest.raises(edgecall.Error, match=next(iter(wrong))):
        list(model.generate("Hello", 2, sampling=Sampling(**wrong)))


@pytest.mark.parametrize("wrong", [{"sampling": 0.7}, {"cancel": True}])
def test_an_option_of_another_type_is_refused(model, wrong):
    with pytest.raises(edgecall.Error, match=next(iter(wrong))):
        model.generate("Hello", **wrong)


@pytest.mark.parametrize("prompt", ["", " ", "\0", "a\0b"])
def test_odd_text_and_numpys_numbers_are_taken(model, prompt):
    sampling = Sampling(np.float32(0.5), top_k=10**30, seed=np.int64(1))
    assert "".join(model.generate(prompt, np.int64(8), sampling=sampling))


def test_a_prompt_is_never_cut_to_fit(tmp_path):
    export(tiny.checkpoint(tmp_path / "short", max_position_embeddings=128), tmp_path / "bundle")
    model = edgecall.load(tmp_path / "bundle")
    assert len(model.encode(b"7" * 128)) == model.context == 128
    assert len(list(model.decode(Prompt(b"7" * 100, b"7" * 27), max_tokens=50))) == 1
    assert len(model.logits([300] * 128)) == 128
    passes = model.passes
    for attempt in (
        lambda: model.decode(Prompt(b"7" * 100, b"7" * 28), max_tokens=1),
        lambda: model.generate("7" * 10_000_000),
        lambda: model.logits([300] * 129),
        lambda: edgecall.Agent(model).plan("7" * 200),
    ):
        with pytest.raises(edgecall.TooLong, match="128"):
            attempt()
    assert model.passes == passes


@pytest.mark.parametrize("start", ["", " " * 40_000], ids=["even", "after text of few tokens"])
def test_a_text_far_too_long_is_refused_by_its_start(model, monkeypatch, start):
    sizes, encode = [], model._tokenizer.encode
    monkeypatch.setattr(model._tokenizer, "encode", lambda wire: sizes.append(len(wire)) or encode(wire))
    with pytest.raises(edgecall.TooLong):
        model.generate(start + "word " * 20 * model.context)
    assert sum(sizes) < 10 * model.context
    assert max(sizes) <= model.context


@pytest.mark.parametrize("given", [[], [-1], [tiny.VOCABULARY], [1.5], [[1, 2]], [[1], [1, 2]], "text"])
def test_logits_refuses_what_is_not_token_ids(model, given):
    with pytest.raises(edgecall.Error, match="token id"):
        model.logits(given)


@pytest.mark.parametrize(
    ("prompt", "count", "cause"),
    [("a", 0, "max_tokens"), ("a", 1.5, "max_tokens"), ("\ud83d", 1, "surrogate"), (b"a", 1, "as text")],
)
def test_generate_refuses_bad_input_at_once(model, prompt, count, cause):
    with pytest.raises(edgecall.Error, match=cause):
        model.generate(prompt, count)


def test_an_empty_prompt_is_refused_where_there_is_no_start_token(tiny_bundles):
    with pytest.raises(edgecall.Error, match="empty"):
        edgecall.load(tiny_bundles("llama", "int8")).generate("")


def test_encode_says_that_it_takes_bytes(model):
    with pytest.raises(edgecall.Error, match="takes bytes"):
        model.encode("Hello")
