"""The embedding or the head: a row for each token, read from its file when it is needed."""

import os
import weakref
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from edgecall.runtime.model.arrays import Array, Floats

KEY = ".key.npy"  # the suffix of the file that holds what all the rows of a rounded table share
_BLOCK = 8192  # rows
_SCORED = 128  # rows at a time; as floats they then stay in the CPU's cache
_REMEMBERED = 1024  # rows


class Table:
    """An .npy file of records. A row is `values * scale * columns + mean`, with a scale for each of its blocks.

    Mapping the file would be simpler, but each row touched would bring its neighbours into the process's memory, and
    the table is larger than all else together. Calls must not overlap.
    """

    def __init__(self, path: Path) -> None:
        header = np.load(path, mmap_mode="r")
        self._start, self._stride, self.size = header.offset, header.itemsize, len(header)
        self._file = path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        if hasattr(os, "posix_fadvise"):  # scattered first reads are slow on flash; the system's cache is not ours
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
        self._recent: dict[int, bytes] = {}
        if "values" in header.dtype.names and (values := header.dtype["values"]).base == np.float32:
            self._columns, self._mean, kind = np.float32(1), np.zeros(values.shape, np.float32), values.base
        else:
            self._key = np.load(path.with_suffix(KEY))
            self._columns, self._mean, kind = self._key["columns"], self._key["mean"], np.dtype(np.int8)
        blocks = header["scale"][0].size
        self._blocks = blocks, len(self._mean) // blocks
        self._record = np.dtype([("scale", "<f4", (blocks,)), ("values", kind, self._blocks)])

    def _read(self, first: int, count: int = 1) -> bytes:
        size, offset = count * self._stride, self._start + first * self._stride
        if hasattr(os, "pread"):  # forked processes share a file's position; Windows has neither
            return os.pread(self._file.fileno(), size, offset)
        self._file.seek(offset)
        return self._file.read(size)

    def _row(self, token: int) -> bytes:
        return self._read(token)

    def _run(self, first: int, count: int) -> bytes:
        return self._read(first, count)

    def _remember(self, token: int) -> bytes:
        row = self._recent[token] = self._row(token)
        return row

    def _floats(self, records: Array) -> Floats:
        rows: Floats = records["values"].astype(np.float32)
        rows *= records["scale"][..., None]
        return rows.reshape(-1, len(self._mean))

    def rows(self, tokens: Iterable[int]) -> Floats:
        """They are remembered, since the next pass asks for most of them again."""
        if len(self._recent) > _REMEMBERED:
            self._recent.clear()
        stored = [self._recent.get(token) or self._remember(token) for token in tokens]
        rows = self._floats(np.frombuffer(b"".join(stored), self._record))
        rows *= self._columns
        rows += self._mean
        return rows

    def logits(self, hidden: Floats, tokens: Iterable[int]) -> Floats:
        """One hidden state's logits for some tokens."""
        records = np.frombuffer(b"".join(map(self._row, tokens)), self._record)
        values, scaled = records["values"], (hidden * self._columns).reshape(self._blocks)
        sums = np.empty(values.shape[:2], np.float32)
        for first in range(0, len(values), _SCORED):
            # Not `@`: that wakes BLAS threads, which then spin on the cores that the next pass needs.
            np.vecdot(values[first : first + _SCORED].astype(np.float32), scaled, out=sums[first : first + _SCORED])
        logits: Floats = np.vecdot(sums, records["scale"]) + np.vecdot(hidden, self._mean)
        return logits

    def all_logits(self, hidden: Floats) -> Floats:
        """[states, vocabulary]"""
        logits, scaled = np.empty((len(hidden), self.size), np.float32), hidden * self._columns
        for first in range(0, self.size, _BLOCK):
            records = np.frombuffer(self._run(first, _BLOCK), self._record)
            np.matmul(scaled, self._floats(records).T, out=logits[:, first : first + _BLOCK])
        logits += (hidden @ self._mean)[:, None]
        return logits


class PackedTable(Table):
    """Half the size: each byte of a record's `codes` picks two of 16 levels, one for each half of the row.

    A few tokens are `fine`: their record holds the first half of an int8 row, and one after the last token's holds the
    second. Either kind is widened to int8 as it is read.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        fine, levels = self._key["fine"], self._key["levels"]
        self.size -= len(fine)
        self._second_halves = np.zeros(self.size, np.int32)  # where each token's is, if it has one
        self._second_halves[fine] = np.arange(self.size, self.size + len(fine))
        self._low, self._high = np.tile(levels, 16).tobytes(), levels.repeat(16).tobytes()
        self._skip = self._record["scale"].itemsize

    def _row(self, token: int) -> bytes:
        stored = self._read(token)
        if second := self._second_halves.item(token):
            return stored + self._read(second)[self._skip :]
        codes = stored[self._skip :]
        return stored[: self._skip] + codes.translate(self._low) + codes.translate(self._high)

    def _run(self, first: int, count: int) -> bytes:
        return b"".join(map(self._row, range(first, min(first + count, self.size))))


def open_table(path: Path) -> Table:
    return PackedTable(path) if "codes" in np.load(path, mmap_mode="r").dtype.names else Table(path)
