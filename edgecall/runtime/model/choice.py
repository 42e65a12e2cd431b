"""Choosing the next token from one state's scores, under a constraint."""

from functools import lru_cache
from itertools import islice

import numpy as np

from edgecall.runtime.contract import Constraint, Sampling
from edgecall.runtime.errors import Error
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.head import Scores
from edgecall.runtime.model.table import Table
from edgecall.runtime.model.tokenizer import Tokenizer

_MOST_LISTED = 1024  # a constraint that allows more, such as the inside of a string, is served by the shortlist


class Chooser:
    def __init__(self, tokenizer: Tokenizer, table: Table) -> None:
        self._piece = tokenizer.piece
        self._table = table
        self._allowed = lru_cache(256)(lambda constraint: list(islice(tokenizer.allowed(constraint), _MOST_LISTED)))

    def allows(self, constraint: Constraint | None, token: int) -> bool:
        return constraint is None or (bool(piece := self._piece(token)) and constraint.advance(piece) is not None)

    def choose(
        self,
        hidden: Floats,
        scores: Scores,
        constraint: Constraint | None,
        sampling: Sampling | None,
        random: np.random.Generator | None,
    ) -> tuple[int, float]:
        """A token, and its probability before the constraint."""
        tokens, logits, log_total = scores
        chosen = int(logits.argmax())
        if sampling or not self.allows(constraint, int(tokens[chosen])):
            if constraint is not None:
                others = sorted(set(self._allowed(constraint)).difference(tokens.tolist()))
                tokens = np.concatenate([tokens, np.array(others, tokens.dtype)])
                logits = np.concatenate([logits, self._table.logits(hidden, others)])
            ranked = (index for index in (-logits).argsort().tolist() if self.allows(constraint, int(tokens[index])))
            best = list(islice(ranked, min(sampling.top_k, len(tokens)) if sampling else 1))
            if not best:
                raise Error("The model has no token for what must come next. Use plainer names and enum values.")
            chosen = best[_sample(logits[best], sampling, random) if sampling and random else 0]
        return int(tokens[chosen]), min(1.0, float(np.exp(logits[chosen] - log_total)))


def _sample(logits: Floats, sampling: Sampling, random: np.random.Generator) -> int:
    """An index into `logits`, which fall."""
    totals = np.exp((logits - logits[0]).astype(np.float64) / sampling.temperature).cumsum()
    nucleus = totals[totals.searchsorted(sampling.top_p * totals[-1])]
    return int(totals.searchsorted(random.random() * nucleus))
