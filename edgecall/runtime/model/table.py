"""The embedding or the head: a row for each token, read from its file when it is needed."""

import weakref
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edgecall.runtime.model.arrays import Array, Floats

_BLOCK = 8192  # rows
_REMEMBERED = 4096  # rows


def _floats(records: Array) -> Floats:
    rows: Floats = records["values"].astype(np.float32)
    rows *= records["scale"][:, None]
    return rows


class Table:
    """An .npy file of records with a `scale` and `values`. Calls must not overlap.

    Mapping the file would be simpler, but each row touched would bring its neighbours into the process's memory, and
    the table is larger than all else together.
    """

    def __init__(self, path: Path) -> None:
        header = np.load(path, mmap_mode="r")
        self._record, self._start, self.size = header.dtype, header.offset, len(header)
        self._file = path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        self._recent: dict[int, bytes] = {}

    def _read(self, first: int, count: int = 1) -> bytes:
        self._file.seek(self._start + first * self._record.itemsize)
        return self._file.read(count * self._record.itemsize)

    def _remember(self, token: int) -> bytes:
        row = self._recent[token] = self._read(token)
        return row

    def _records(self, tokens: Iterable[int]) -> Array:
        if len(self._recent) > _REMEMBERED:
            self._recent.clear()
        recall = self._recent.get
        return np.frombuffer(b"".join([recall(token) or self._remember(token) for token in tokens]), self._record)

    def rows(self, tokens: Iterable[int]) -> Floats:
        return _floats(self._records(tokens))

    def logits(self, hidden: Floats, tokens: Iterable[int]) -> Floats:
        """One hidden state's logits for some tokens."""
        records = self._records(tokens)
        # Not `@`: that wakes BLAS threads, which then spin on the cores that the next pass needs.
        logits: Floats = np.vecdot(records["values"].astype(np.float32), hidden) * records["scale"]
        return logits

    def all_logits(self, hidden: Floats) -> Floats:
        """[states, vocabulary]"""
        logits = np.empty((len(hidden), self.size), np.float32)
        for first in range(0, self.size, _BLOCK):
            records = np.frombuffer(self._read(first, _BLOCK), self._record)
            np.matmul(hidden, _floats(records).T, out=logits[:, first : first + _BLOCK])
        return logits
