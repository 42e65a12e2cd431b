"""Wire text to token ids and back, without loading the vocabulary.

BPE only ever forms substrings of its input. So a tokenizer built from just the entries that may occur in a text gives
the ids that the whole one would, and those entries can be looked up in memory-mapped tables.
"""

import json
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import tokenizers

from edgecall.runtime.contract import Constraint
from edgecall.runtime.model.arrays import Array, Ints
from edgecall.runtime.text import CONTROLS

KEY_BYTES = 8
CUTS = 1024
_KEY_MASKS = np.array([(1 << 64) - (1 << 8 * spare) for spare in range(KEY_BYTES)], np.uint64)
_RUN, _GUESS_RUN = (re.compile(b"[%s]|[^%s]+" % (cuts, cuts)) for cuts in (CONTROLS, CONTROLS + b"0-9"))
_REMEMBERED_RUNS, _REMEMBERED_LENGTH = 8192, 256
_REUSED, _REUSED_LENGTH = 2, 1024  # each takes 3 MB in tokenizers 1.0, for a cache that cannot be switched off


@dataclass(frozen=True)
class Vocabulary:
    """The tables of a bundle. A `*_starts` table has one entry per token id and a last one for the end."""

    pieces: Array  # uint8: every token's wire text; empty for a token that stands for none
    piece_starts: Ints
    names: Array  # uint8: every token as tokenizer.json spells it
    name_starts: Ints
    order: Ints  # the ids that text can give, sorted by piece
    keys: Array  # uint64: the first KEY_BYTES of each piece in `order`, big-endian
    merges: Ints  # rank * CUTS + the length of the left name; grouped by the token that they form
    merge_starts: Ints


class _Subset(NamedTuple):
    """A tokenizer that is exact for any part of `text`."""

    text: str
    tokenizer: Any
    ids: list[int]  # the true id of each of its own

    def encode(self, text: str) -> list[int]:
        return [self.ids[index] for index in self.tokenizer.encode(text, add_special_tokens=False).ids]


def _distinct(values: Ints) -> Ints:
    """As `np.unique`, whose hash table makes it 4 to 17 times slower here."""
    ordered, first = np.sort(values, axis=None), np.ones(values.size, bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first]


def _spans(starts: Ints, ends: Ints) -> Ints:
    """All the ranges from `starts` to `ends`, joined."""
    lengths = ends - starts
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


class Tokenizer:
    """`recipe` is tokenizer.json without its vocabulary and merges; `controls` maps control bytes to ids."""

    def __init__(self, vocabulary: Vocabulary, recipe: Mapping[str, Any], controls: Mapping[bytes, int]) -> None:
        self._tables = vocabulary
        self._recipe = dict(recipe)
        self._added = frozenset(self._recipe.pop("added_tokens"))
        # tokenizers 1.0 wants a token for every byte, whether or not the text has it.
        alphabet: dict[str, int] = self._recipe.pop("alphabet")
        self._alphabet = {token: name for name, token in alphabet.items()}
        self._control_ids = {control: [token] for control, token in controls.items()}
        self._recent: deque[_Subset] = deque(maxlen=_REUSED)
        self._known: dict[bytes, list[int]] = {}
        self.piece = lru_cache(1 << 14)(self._piece)

    def _piece(self, token: int) -> bytes:
        return self._tables.pieces[slice(*self._tables.piece_starts[token : token + 2])].tobytes()

    def encode(self, wire: bytes) -> list[int]:
        return self.encode_all([wire])[0]

    def encode_all(self, texts: Sequence[bytes], *, guesses: bool = False) -> list[list[int]]:
        """The ids of each text. One call for many texts is much cheaper than one for each.

        `guesses` need not be exact, so they are cut at each digit too: the text around a number then comes again.
        """
        splits = [(_GUESS_RUN if guesses else _RUN).findall(text) for text in texts]
        runs = {run: self._control_ids.get(run) or self._known.get(run, []) for split in splits for run in split}
        if new := [run for run, ids in runs.items() if not ids]:
            if len(self._known) > _REMEMBERED_RUNS:
                self._known.clear()
            for run, ids in zip(new, self._encode_plain(new), strict=True):
                runs[run] = ids
                if len(run) <= _REMEMBERED_LENGTH:
                    self._known[run] = ids
        return [[token for run in split for token in runs[run]] for split in splits]

    def _encode_plain(self, runs: list[bytes]) -> list[list[int]]:
        texts = [run.decode(errors="ignore") for run in runs]  # only a guess can begin inside a character
        recent = tuple(self._recent)  # guesses are mostly parts of a request, or of an earlier guess
        subsets = {text: subset for text in texts for subset in recent if text in subset.text}
        if others := [text for text in texts if text not in subsets]:
            fresh = self._subset("\0".join(others))
            subsets |= dict.fromkeys(others, fresh)
            if len(fresh.text) <= _REUSED_LENGTH:
                self._recent.append(fresh)
        return [subsets[text].encode(text) for text in texts]

    def _entries(self, text: bytes) -> Ints:
        """The ids of all the tokens that occur in `text`, and of a few that only begin like one."""
        tables = self._tables
        windows = np.ndarray(len(text), ">u8", text + bytes(KEY_BYTES), strides=1)
        keys = _distinct(_distinct(windows.astype(np.uint64))[:, None] & _KEY_MASKS)
        return tables.order[_spans(tables.keys.searchsorted(keys), tables.keys.searchsorted(keys, "right"))]

    def _subset(self, text: str) -> _Subset:
        # SentencePiece vocabularies read a typed "▁" as a space.
        ids = self._entries((text + text.replace("▁", " ") if "▁" in text else text).encode())
        tables = self._tables
        blob = tables.names.data
        bounds = zip(tables.name_starts[ids].tolist(), tables.name_starts[ids + 1].tolist(), strict=True)
        names = {token: str(blob[a:b], "utf-8") for token, (a, b) in zip(ids.tolist(), bounds, strict=True)}
        names |= self._alphabet
        vocab = {name: index for index, name in enumerate(names.values())}
        starts, ends = tables.merge_starts[ids], tables.merge_starts[ids + 1]
        merges = sorted(
            zip(tables.merges[_spans(starts, ends)].tolist(), ids.repeat(ends - starts).tolist(), strict=True)
        )
        pairs = ((names[token][: merge % CUTS], names[token][merge % CUTS :]) for merge, token in merges)
        model = {"vocab": vocab, "merges": [pair for pair in pairs if pair[0] in vocab and pair[1] in vocab]}
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
        added = [{"id": i, "content": names[token], **flags} for i, token in enumerate(names) if token in self._added]
        recipe = {**self._recipe, "added_tokens": added, "model": self._recipe["model"] | model}
        subset = tokenizers.Tokenizer.from_str(json.dumps(recipe))
        compiled = subset.compile() if hasattr(subset, "compile") else subset  # tokenizers 1.0 and 0.23
        return _Subset(text, compiled, list(names))

    def allowed(self, constraint: Constraint) -> Iterator[int]:
        """Every token that `constraint` accepts next. The cost grows with the number taken."""
        yield from (token for piece, (token,) in self._control_ids.items() if constraint.advance(piece) is not None)
        yield from self._descend(constraint, 0, 0, len(self._tables.order))

    def _descend(self, state: Constraint, depth: int, start: int, end: int) -> Iterator[int]:
        """Walks `order[start:end]`, whose pieces share `depth` bytes that led to `state`, as a trie."""
        order = self._tables.order
        while start < end:
            piece = self._piece(order[start])
            if len(piece) == depth:
                yield int(order[start])
                start += 1
                continue
            if depth < KEY_BYTES and piece[depth]:  # a zero byte looks like the keys' padding
                last = int.from_bytes(piece[: depth + 1].ljust(KEY_BYTES, b"\xff"))
                stop = int(self._tables.keys.searchsorted(np.uint64(last), "right"))
            else:
                stop = bisect_left(order, piece[depth] + 1, start, end, key=lambda token: self._piece(token)[depth])
            if (after := state.advance(piece[depth : depth + 1])) is not None:
                yield from self._descend(after, depth + 1, start, stop)
            start = stop
