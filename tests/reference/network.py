"""A bundle's network and whole head, driven one pass at a time without the decode loop."""

import numpy as np

from edgecall.runtime.model import bundle
from edgecall.runtime.model.body import Body
from edgecall.runtime.model.cpu import default_threads
from edgecall.runtime.model.session import open_session
from edgecall.runtime.model.table import Table


class Network:
    def __init__(self, folder):
        manifest = bundle.verify(folder)
        self._body = Body(open_session(folder / bundle.BODY, default_threads()), manifest.geometry)
        self._embedding, self._head = (Table(folder / manifest.tables[name]) for name in ("embedding", "head"))
        self.piece = bundle.open_tokenizer(folder, manifest.layout, manifest.controls).piece
        self.empty_cache = self._body.empty_cache

    def tree(self, cache, ids, parents, kept):
        """The hidden states of the tokens `kept`, which alone join the cache."""
        hidden, fresh = self._body.run(cache, self._embedding.rows(ids), parents, kept)
        cache.extend(fresh.only(kept))
        return hidden

    def feed(self, cache, ids):
        return self.tree(cache, ids, range(-1, len(ids) - 1), range(len(ids))) if ids else None

    def logits(self, states):
        return self._head.all_logits(np.array(states))


def assert_greedy(network, logits, tokens, constraint=None):
    """Each token is the best of its row of `logits` that the constraint allows."""
    for row, token in zip(logits, tokens, strict=True):
        better = np.flatnonzero(row > row[token.id] + 1e-3).tolist()
        if constraint is not None:
            better = [other for other in better if network.piece(other) and constraint.advance(network.piece(other))]
            constraint = constraint.advance(token.piece)
            assert constraint is not None
        assert not better, f"{token} was chosen over {network.piece(better[0])}"
