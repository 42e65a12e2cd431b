"""Whether a bundle reads the same tokens as transformers, and predicts the same ones."""

from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgecall.bench.cases import builtin
from edgecall.bench.jobs import prompt
from edgecall.bench.speed import prose
from edgecall.quant.error import kl_divergence
from edgecall.runtime.agent.agent import Agent
from edgecall.runtime.errors import Error
from edgecall.runtime.model.model import Model
from edgecall.runtime.text import show

if TYPE_CHECKING:
    from edgecall.bench.verify.reference import Reference

TOKENS = 600  # past Gemma 3 270M's sliding window
# Of the mean KL divergence. They leave room for rounding, so only fp32 shows a small mistake in the network.
LIMITS = {"fp32": 1e-5, "int8": 0.05, "int4": 0.5}


class Check(NamedTuple):
    passed: bool
    figures: str


def prompts(model: Model, reference: Reference) -> Check:
    """The built-in tools have none of the schemas for which we depart from FunctionGemma's template."""
    tools, cases = builtin()
    agent, differences = Agent(model, tools, guards=False), []
    for case in cases:
        prefix, rest = prompt(agent, case.request)
        ours = show(prefix + rest, model.layout)
        theirs = reference.template(case.request, tools) if reference.templated else ours
        if ours != theirs:
            at = next(at for at, (one, other) in enumerate(zip_longest(ours, theirs)) if one != other)
            differences.append(f" We write {ours[at : at + 40]!r} where it writes {theirs[at : at + 40]!r}.")
        elif model.encode(prefix) + model.encode(rest) != reference.ids(theirs):
            differences.append(f" One that differs is for {case.request!r}.")
    how = "chat template and tokenizer" if reference.templated else "tokenizer; no chat template was checked"
    figures = f"{len(cases) - len(differences)} of {len(cases)} prompts have the ids of the checkpoint's {how}."
    return Check(not differences, figures + "".join(differences[:1]))


def logits(model: Model, reference: Reference) -> Check:
    if model.manifest.geometry.vocabulary_size != reference.vocabulary_size:
        raise Error(f"The bundle of {model.manifest.source} has another vocabulary. Give the checkpoint it came from.")
    ids = prose(reference, min(TOKENS, model.context))
    expected, found = reference.logits(ids), model.logits(ids)
    largest = np.max([np.abs(one - other).max() for one, other in zip(expected, found, strict=True)])
    divergence, limit = kl_divergence(expected, found).mean(), LIMITS[model.manifest.precision]
    same = np.mean(expected.argmax(axis=1) == found.argmax(axis=1))
    return Check(
        bool(np.isfinite(largest) and divergence <= limit),
        f"On {len(ids)} tokens of prose: mean KL {divergence:.2g} (limit {limit:g}), same best token {same:.1%}, "
        f"logits within {largest:.2g}.",
    )
