"""From hidden states to likely tokens, without reading the whole vocabulary's rows.

A glance scores the frequent tokens and those nearby in the text. Where that leaves any doubt, a low-rank 4-bit copy of
the head shortlists from the whole vocabulary, and the shortlist is scored exactly.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgecall.runtime.model.arrays import Floats, Ints
from edgecall.runtime.model.table import Table

SURE = 0.999  # a glance's probability, from which the rest of the vocabulary need not be searched
_LEAST_RESCORED, _MOST_RESCORED = 16, 2048
# In standard deviations of the shortlist's error. It is wide because a rare token that is right is the worst estimated.
_MARGIN = 8.5
_STRIDE = 16  # one token in so many stands for the tail
_LOG_STRIDE = math.log(_STRIDE)


class Glance(NamedTuple):
    tokens: Ints
    logits: Floats  # [states, tokens]
    best: list[int]  # for each state
    chance: list[float]  # of the best, among these tokens alone


class Scores(NamedTuple):
    """One state's likeliest tokens."""

    tokens: Ints
    logits: Floats
    log_total: float  # a token's probability is exp(logit - log_total)


def log_sum_exp(logits: Floats) -> float:
    top = logits.max()
    return float(top + np.log(np.exp(logits - top).sum()))


class Head:
    def __init__(self, table: Table, frequent: Ints, glance: Any, shortlist: Any) -> None:
        self.table = table
        self._frequent = frequent
        self._is_frequent = frozenset(frequent.tolist())
        self._glance = glance
        self._shortlist = shortlist

    def glance(self, hidden: Floats, nearby: Iterable[int]) -> Glance:
        others = sorted(set(nearby) - self._is_frequent)
        logits, chance = self._glance.run(None, {"hidden": hidden, "rows": self.table.rows(others)})
        tokens = np.concatenate([self._frequent, np.array(others, self._frequent.dtype)])
        return Glance(tokens, logits, tokens[logits.argmax(axis=1)].tolist(), chance.tolist())

    def search(self, hidden: Floats, glance: Glance, states: Sequence[int], breadth: int) -> dict[int, Scores]:
        """Scores for some states, each with at least `breadth` likely tokens."""
        rough, offsets = self._shortlist.run(None, {"hidden": hidden[states]})
        return {
            state: self._rescore(hidden[state], logits, offset, glance.tokens, glance.logits[state], breadth)
            for state, logits, offset in zip(states, rough, offsets, strict=True)
        }

    def _rescore(
        self, hidden: Floats, rough: Floats, offset: float, glanced: Ints, glanced_logits: Floats, breadth: int
    ) -> Scores:
        """`rough` plus `offset` estimates every logit. Rows are read from a file, so as few as are safe are read."""
        noise = (glanced_logits - rough[glanced]).std()
        rough[glanced] = -np.inf
        # A threshold from a sample is several times quicker than partitioning everything.
        tail = np.sort(rough[::_STRIDE])[: -(_MOST_RESCORED // _STRIDE)]
        listed = np.flatnonzero(rough > tail.max(initial=-np.inf))
        listed = listed[(-rough[listed]).argsort()]
        estimates = rough[listed] + offset

        count = max(breadth, _LEAST_RESCORED)
        order = glanced_logits.argpartition(-min(count, len(glanced)))
        tokens = np.concatenate([glanced[order[-count:]], listed[:count]])
        logits = self.table.logits(hidden, tokens.tolist())
        if (rivals := listed[count : np.count_nonzero(estimates > logits.max() - _MARGIN * noise)]).size:
            tokens = np.concatenate([tokens, rivals])
            logits = np.concatenate([logits, self.table.logits(hidden, rivals.tolist())])
        unread = glanced_logits[order[:-count]], estimates[count + len(rivals) :], tail + (offset + _LOG_STRIDE)
        return Scores(tokens, logits, log_sum_exp(np.concatenate([logits, *unread])))
