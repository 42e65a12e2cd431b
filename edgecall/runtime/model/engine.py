"""The decode loop."""

import re
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from edgecall.runtime.contract import Constraint, Drafter, Sampling, Token
from edgecall.runtime.errors import Cancelled
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.body import Body
from edgecall.runtime.model.cache import Cache, Fresh
from edgecall.runtime.model.choice import Chooser
from edgecall.runtime.model.head import SURE, Head, Scores
from edgecall.runtime.model.prefixes import Ids, Prefixes
from edgecall.runtime.model.table import Table
from edgecall.runtime.model.tokenizer import Tokenizer
from edgecall.runtime.model.tree import Tree
from edgecall.runtime.text import STOPS

if TYPE_CHECKING:  # a dataclass evaluates its annotations, and numpy.random takes 3 MB
    from numpy.random import Generator as Random

# Rounding depends on which tokens share a pass. So a prefix, and then the rest of a prompt, are always cut at multiples
# of CHUNK, and a cache is reused only from such a cut: a request gets the same reply whatever came before it.
CHUNK = 64
_NEARBY = 128  # the latest tokens, which the head always looks at
_SEARCHED = 4  # states at a time; each takes 4 bytes for every token of the vocabulary
_CONVERSATIONS = 2  # how many long prompts can be taken up where they were left
_LETTER = re.compile(rb"[A-Za-z\x80-\xf4]")
_STOP_BYTES = b"".join(STOPS)


@dataclass
class Job:
    """One generation. `ids` grows by the tokens chosen."""

    ids: list[int]
    prefix: int  # how many of `ids` are a prefix to keep
    end: int  # the length of `ids` at which to stop
    constraint: Constraint | None = None
    drafter: Drafter | None = None
    sampling: Sampling | None = None
    cancel: threading.Event | None = None
    conversation: bool = True  # whether to end at a stop token, and keep a long prompt for the next turn
    output: bytearray = field(default_factory=bytearray)
    random: Random | None = None

    def __post_init__(self) -> None:
        if self.sampling:
            self.random = np.random.default_rng(self.sampling.seed)

    def add(self, token: Token) -> None:
        self.ids.append(token.id)
        self.output += token.piece
        self.constraint = self.constraint and self.constraint.advance(token.piece)
        if (self.conversation and token.piece in STOPS) or (self.constraint and self.constraint.finished):
            self.end = len(self.ids)

    def check(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled("The request was cancelled.")


class Engine:
    """Jobs from several threads take turns pass by pass, each with a cache of its own."""

    def __init__(self, body: Body, embedding: Table, head: Head, tokenizer: Tokenizer, identity: str) -> None:
        self._body = body
        self._embedding = embedding
        self._head = head
        self._tokenizer = tokenizer
        self._chooser = Chooser(tokenizer, head.table)
        self._prefixes = Prefixes(f"{identity} {CHUNK}", body.empty_cache)
        self._conversations: deque[tuple[int, list[int], Cache]] = deque(maxlen=_CONVERSATIONS)
        self._lock = threading.Lock()
        self.passes = self.fed = 0

    def run(self, job: Job) -> Generator[Token]:
        cache = self._prefill(job)
        while len(job.ids) < job.end:
            job.check()
            tree = self._draft(job)
            with self._lock:
                tokens = self._step(job, cache, tree)
            for token in tokens:
                job.check()
                yield token

    def logits(self, ids: Sequence[int], chunk: int = CHUNK) -> Floats:
        """Every position's logits from the whole head."""
        cache = self._body.empty_cache()
        with self._lock:
            pieces = (ids[start : start + chunk] for start in range(0, len(ids), chunk))
            return self._head.table.all_logits(np.concatenate([self._feed(cache, part, len(part)) for part in pieces]))

    def _pass(self, cache: Cache, ids: Sequence[int], parents: Sequence[int], scored: int) -> tuple[Floats, Fresh]:
        self.passes += 1
        self.fed += len(ids)
        return self._body.run(cache, self._embedding.rows(ids), parents, range(len(ids) - scored, len(ids)))

    def _feed(self, cache: Cache, ids: Sequence[int], scored: int = 1) -> Floats:
        hidden, fresh = self._pass(cache, ids, range(-1, len(ids) - 1), scored)
        cache.extend(fresh)
        return hidden

    def _extend(self, job: Job, cache: Cache, length: int) -> None:
        while cache.length < length:
            job.check()
            with self._lock:
                self._feed(cache, job.ids[cache.length : min(cache.length + CHUNK, length)])

    def _prefill(self, job: Job) -> Cache:
        """A cache of all but the prompt's last chunk, which shares its pass with the first guesses."""
        length = job.prefix + (len(job.ids) - job.prefix - 1) // CHUNK * CHUNK
        cache = self._prefix(job, tuple(job.ids[: job.prefix]))
        for prefix, ids, kept in tuple(self._conversations) if job.conversation else ():
            if prefix == job.prefix and cache.length < len(ids) <= length and job.ids[: len(ids)] == ids:
                cache = kept
        cache = cache.copy()
        if cache.length < length:
            self._extend(job, cache, length)
            if job.conversation:  # in memory only: these are a user's words
                self._conversations.append((job.prefix, job.ids[:length], cache.copy()))
        return cache

    def _prefix(self, job: Job, ids: Ids) -> Cache:
        with self._lock:
            cache = self._prefixes.get(ids)
        if not cache:
            self._extend(job, cache := self._body.empty_cache(), len(ids))
            with self._lock:
                self._prefixes.put(ids, cache)
        return cache

    def _draft(self, job: Job) -> Tree:
        guesses = list(job.drafter.guess(bytes(job.output))) if job.drafter else []
        # Nothing follows a stop token, so it is never fed.
        encoded = self._tokenizer.encode_all([text.rstrip(_STOP_BYTES) for _, text in guesses], guesses=True)
        return Tree(zip((chance for chance, _ in guesses), encoded, strict=True), depth=job.end - len(job.ids) - 1)

    def _step(self, job: Job, cache: Cache, tree: Tree) -> list[Token]:
        """One pass over the tokens not yet in the cache and the guesses after them. It gives one token or more."""
        known = job.ids[cache.length :]
        root = len(known) - 1
        parents = [*range(-1, root), *(root + parent for parent in tree.parents)]
        hidden, fresh = self._pass(cache, known + tree.tokens, parents, scored=len(tree.tokens) + 1)
        kept, tokens = list(range(root)), []
        for node, token in self._verify(job, tree, hidden):
            kept.append(root + node)
            tokens.append(token)
            job.add(token)
            if len(job.ids) == job.end:
                return tokens
        cache.extend(fresh.only(kept))
        return tokens

    def _verify(self, job: Job, tree: Tree, hidden: Floats) -> Iterator[tuple[int, Token]]:
        """Follows the model's choices down the tree, until it chooses what was not guessed."""
        glance = self._head.glance(hidden, job.ids[-_NEARBY:] + tree.tokens)
        doubtful = [
            bool(job.sampling) or chance < SURE or self._may_be_longer(tree, node, token)
            for node, (token, chance) in enumerate(zip(glance.best, glance.chance, strict=True))
        ]
        searched: dict[int, Scores] = {}
        node: int | None = 0
        while node is not None:
            token, chance = glance.best[node], glance.chance[node]
            if doubtful[node] or not self._chooser.allows(job.constraint, token):
                if node not in searched:  # one search serves all the doubts that seem to lie ahead
                    ahead = [later for later in tree.path(node, glance.best)[1:] if doubtful[later]]
                    searched |= self._head.search(
                        hidden, glance, [node, *ahead][:_SEARCHED], job.sampling.top_k if job.sampling else 1
                    )
                scores = searched[node]
                token, chance = self._chooser.choose(hidden[node], scores, job.constraint, job.sampling, job.random)
            yield node, Token(token, self._tokenizer.piece(token), chance)
            node = tree.child(node, token)

    def _may_be_longer(self, tree: Tree, node: int, token: int) -> bool:
        """A glance can be sure of a word's piece only because it lacks the rare token that the model wants."""
        return tree.child(node, token) is None and bool(_LETTER.search(self._tokenizer.piece(token)))
