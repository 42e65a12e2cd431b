"""The quick head against the whole one, on real weights."""

from importlib.resources import files
from itertools import count

import numpy as np
import pytest

from edgecall import Agent, Sampling
from edgecall.bench.cases import builtin
from edgecall.quant.error import log_softmax
from edgecall.runtime.contract import Prompt
from edgecall.runtime.model.engine import Job
from edgecall.runtime.model.tree import Tree
from edgecall.runtime.text import BOS

pytestmark = pytest.mark.weights

UNSEEN = (files("edgecall.quant") / "text/held_out.txt").read_text("utf-8").split("\n\n")
OPENINGS = dict(zip(("English", "Chinese", "Korean", "German"), UNSEEN, strict=True))
MOST_ERROR = 0.1  # of a chosen token's probability, as docs/architecture.md states it


def compare(model, ids, scored):
    """At the last `scored` positions: whether the loop picks the whole head's token, and its probability's error."""
    engine, cache = model._engine, model._engine._body.empty_cache()
    parts = [ids[start : start + 64] for start in range(0, len(ids), 64)]
    hidden = np.concatenate([engine._feed(cache, part, len(part)) for part in parts])[-scored:]
    for length, state, logits in zip(count(len(ids) - scored + 1), hidden, engine._head.table.all_logits(hidden)):
        ((_, token),) = engine._verify(Job(ids[:length], 0, length + 1), Tree([], 0), state[None])
        chances = np.exp(log_softmax(logits))
        yield chances[token.id] >= chances.max() * 0.9999, abs(token.probability - chances[token.id])


def judge(name, found):
    same, errors = np.array(found).T
    print(f"{name}: {int(same.sum())} of {len(same)}; error mean {errors.mean():.4f}, largest {errors.max():.3f}")
    assert errors[same == 1].max() <= MOST_ERROR
    assert errors.mean() <= 0.01
    return same


def continued(model, opening, positions):
    """Unseen prose, and then the model's own samples after parts of it."""
    ids = model.encode(BOS + opening.encode())
    found = list(compare(model, ids, len(ids)))
    for seed in count():
        if len(found) >= positions:
            break
        start = BOS + opening[: 20 + 13 * seed % 100].encode()
        sampled = [token.id for token in model.decode(Prompt(b"", start), max_tokens=100, sampling=Sampling(seed=seed))]
        found += compare(model, model.encode(start) + sampled, len(sampled))
    return found


def test_it_picks_the_same_token_in_four_languages(standin):
    same = [judge(language, continued(standin, opening, 200)) for language, opening in OPENINGS.items()]
    assert np.concatenate(same).mean() >= 0.999


@pytest.mark.slow
@pytest.mark.parametrize("language", OPENINGS)
def test_it_picks_the_same_token_in_each_language(standin, language):
    assert judge(language, continued(standin, OPENINGS[language], 1200)).mean() >= 0.999


@pytest.mark.parametrize("stride", [26, pytest.param(2, marks=pytest.mark.slow)])
def test_it_picks_the_same_token_in_calls(standin, stride):
    tools, cases = builtin()
    agent, found = Agent(standin, tools[:4], guards=False), []
    for case in cases[::stride]:
        (prompt,) = agent.plan(case.request, max_tokens=1).usage.prompts
        written = [token.id for token in standin.decode(prompt, max_tokens=60)]
        found += compare(standin, standin.encode(b"".join(prompt)) + written[:-1], len(written))
    assert judge("calls", found).mean() >= 0.999
