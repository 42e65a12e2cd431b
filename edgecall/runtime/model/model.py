"""A loaded bundle."""

import codecs
import hashlib
import json
import os
import threading
from collections.abc import Generator, Iterator, Sequence, Sized
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from edgecall.runtime import text
from edgecall.runtime.contract import Constraint, Drafter, Prompt, Sampling, Token, whole
from edgecall.runtime.echo import Echo
from edgecall.runtime.errors import Error, TooLong
from edgecall.runtime.model import bundle, session
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.body import Body
from edgecall.runtime.model.cpu import THREAD_LIMIT, default_threads
from edgecall.runtime.model.engine import Engine, Job
from edgecall.runtime.model.head import Head
from edgecall.runtime.model.manifest import Manifest
from edgecall.runtime.model.providers import open_body
from edgecall.runtime.model.table import open_table
from edgecall.runtime.model.tokenizer import Tokenizer

_LONGEST_TOKEN = 128  # bytes; text longer than the context's worth of these is refused without being tokenised
_SLICE = 1 << 14  # bytes; tokenising takes over 100 times as much memory


def load(path: str | os.PathLike[str], threads: int | None = None, *, provider: str | None = None) -> Model:
    """Opens a bundle that `edgecall export` wrote. By default it takes a thread for each fast core.

    `provider` names an onnxruntime provider. By default it is "cpu", or "qnn" for a bundle that is compiled for an NPU.
    """
    threads = default_threads() if threads is None else whole("threads", threads, 1, THREAD_LIMIT)
    folder = bundle.locate(path)
    return Model(folder, bundle.verify(folder), threads, provider)


def _encode_prompt(tokenizer: Tokenizer, context: int, wire: bytes) -> list[int]:
    """A text that may not fit is first counted a slice at a time, so that refusing it takes little time or memory."""
    _check_size(wire, context)
    if len(wire) > context:
        slices = (wire[start : start + _SLICE] for start in range(0, len(wire), _SLICE))
        counts = (len(tokenizer.encode(part)) - _LONGEST_TOKEN for part in slices)  # a cut adds some
        if any(total > context for total in accumulate(counts)):
            raise _too_long(f"{len(wire):,} bytes of text", context)
    return tokenizer.encode(wire)


def _check_size(given: str | bytes, context: int) -> None:
    if len(given) > context * _LONGEST_TOKEN:
        raise _too_long(f"{len(given):,} bytes of text or more", context)


def _too_long(what: str, context: int) -> TooLong:
    return TooLong(f"{what} cannot fit in a context of {context:,} tokens. Shorten the input.")


class Model:
    """Threads can share one. No request leaves anything behind that changes the reply to another."""

    def __init__(self, folder: Path, manifest: Manifest, threads: int, provider: str | None = None) -> None:
        self.manifest = manifest
        self.threads = threads
        self.layout = manifest.layout
        self.native = text.is_native(manifest.controls)
        self.context = manifest.geometry.context
        self.words = json.loads((folder / bundle.WORDS).read_bytes()) if bundle.WORDS in manifest.files else {}
        self._watch = bundle.Watch(folder, manifest)
        self._tokenizer = bundle.open_tokenizer(folder, manifest.layout, manifest.controls)
        # Not a bound method: that cycle would keep the weights in memory after the last reference has gone.
        self._encode_prefix = lru_cache(32)(partial(_encode_prompt, self._tokenizer, self.context))
        tables = {name: open_table(folder / name) for name in set(manifest.tables.values())}
        head = Head(  # before the network: opening the shortlist takes twice its size for a moment
            tables[manifest.tables["head"]],
            np.load(folder / bundle.FREQUENT),
            glance=session.open_session(folder / bundle.GLANCE, 1),  # too little work to wake a thread for
            shortlist=session.open_session(folder / bundle.SHORTLIST, threads, arena=False),
        )
        network, self.placement = open_body(folder, manifest, threads, provider)
        self.provider = str(self.placement)
        body = Body(network, manifest.geometry)
        identity = f"{hashlib.sha256(manifest.dump()).hexdigest()} {session.VERSION} {self.provider}"
        self._engine = Engine(body, tables[manifest.tables["embedding"]], head, self._tokenizer, identity)

    @property
    def passes(self) -> int:
        """How many passes the network has made."""
        return self._engine.passes

    @property
    def fed(self) -> int:
        """How many tokens those passes took, guesses included."""
        return self._engine.fed

    def encode(self, wire: bytes) -> list[int]:
        """The token ids of wire text, which for plain text is its UTF-8."""
        if not isinstance(wire, bytes):
            raise Error(f"encode takes bytes, not {type(wire).__name__}. Give it text.encode().")
        _check_size(wire, self.context)
        self._watch.check()
        return self._tokenizer.encode(wire)

    def decode(
        self,
        prompt: Prompt,
        *,
        max_tokens: int,
        constraint: Constraint | None = None,
        drafter: Drafter | None = None,
        sampling: Sampling | None = None,
        cancel: threading.Event | None = None,
    ) -> Generator[Token]:
        """Tokens up to and including a stop token, or until the constraint is finished or the tokens run out."""
        if not (isinstance(sampling, Sampling | None) and (cancel is None or hasattr(cancel, "is_set"))):
            raise Error("Give sampling as an edgecall.Sampling, and cancel as a threading.Event.")
        self._watch.check()
        prefix = self._encode_prefix(prompt.prefix)
        ids = prefix + _encode_prompt(self._tokenizer, self.context, prompt.rest)
        end = self._end(ids, max_tokens)
        return self._engine.run(Job(ids, min(len(prefix), len(ids) - 1), end, constraint, drafter, sampling, cancel))

    def tokens(self, ids: Sequence[int], *, max_tokens: int) -> Generator[Token]:
        """For measuring: plain greedy decoding that goes on past stop tokens, and caches nothing."""
        ids = self._checked(ids)
        return self._engine.run(Job(ids, 0, self._end(ids, max_tokens), conversation=False))

    def generate(
        self,
        prompt: str,
        max_tokens: int = 256,
        *,
        draft: bool = True,
        sampling: Sampling | None = None,
        cancel: threading.Event | None = None,
    ) -> Iterator[str]:
        """Continues a text, in pieces that never split a character."""
        if not isinstance(prompt, str):
            raise Error(f"The prompt is of type {type(prompt).__name__}. Give it as text.")
        _check_size(prompt, self.context)  # before it is copied
        wire = (text.BOS if self.layout == "gemma" else b"") + text.to_wire(prompt)
        drafter = Echo([wire]) if draft else None
        tokens = self.decode(
            Prompt(b"", wire), max_tokens=max_tokens, drafter=drafter, sampling=sampling, cancel=cancel
        )
        decoder = codecs.getincrementaldecoder("utf-8")("replace")  # never flushed: a cut-off character is left out
        return filter(None, (decoder.decode(token.piece.translate(None, text.CONTROLS)) for token in tokens))

    def logits(self, token_ids: Sequence[int]) -> Floats:
        """[tokens, vocabulary], from the whole head, for parity checks."""
        return self._engine.logits(self._checked(token_ids))

    def _checked(self, given: Sequence[int]) -> list[int]:
        if isinstance(given, Sized) and len(given) > self.context:
            raise _too_long(f"{len(given):,} token ids", self.context)
        self._watch.check()
        ids, size = np.asarray(given, object), self.manifest.geometry.vocabulary_size
        if ids.ndim != 1 or not ids.size or not all(isinstance(i, int | np.integer) and 0 <= i < size for i in ids):
            raise Error(f"Give a flat list of at least one token id, each a whole number from 0 to {size - 1}.")
        return [int(token) for token in ids]

    def _end(self, ids: Sequence[int], max_tokens: int) -> int:
        if not ids:
            raise Error("The prompt is empty. Give some text to continue.")
        if len(ids) >= self.context:
            raise TooLong(
                f"The prompt has {len(ids):,} tokens, which leaves no room in the model's context of {self.context:,}. "
                "Shorten the request, or give fewer tools."
            )
        return min(len(ids) + whole("max_tokens", max_tokens, 1), self.context)
