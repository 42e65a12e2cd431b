"""Caches for the starts of prompts, kept so that each is computed once."""

import hashlib
import platform
import zipfile
from collections import OrderedDict
from collections.abc import Callable

import numpy as np

from edgecall.runtime.model import storage
from edgecall.runtime.model.arrays import Array
from edgecall.runtime.model.cache import Cache
from edgecall.runtime.version import VERSION

Ids = tuple[int, ...]

MEMORY = 8 << 20  # bytes of prefixes; the latest is kept whatever its size
_WITHOUT_DISK = 8  # times as much: one that is dropped then takes a second to get back, and not 5 ms
_WORTH_SAVING = 32  # tokens


class Prefixes:
    """In memory, then on disk. `identity` names all that decides the arithmetic, such as the bundle."""

    def __init__(self, identity: str, empty: Callable[[], Cache]) -> None:
        # Kernels round differently on each kind of CPU, and a card or a home folder can move from one to another.
        features = np.show_config("dicts").get("SIMD Extensions")
        self._identity = f"{identity} {VERSION} {platform.machine()} {np.__version__} {features}"
        self._empty = empty
        self._recent: OrderedDict[Ids, Cache] = OrderedDict()
        self._saving = True

    def get(self, ids: Ids) -> Cache | None:
        """A cache of exactly these tokens, not to be changed."""
        cache = self._recent.get(ids) or self._load(ids)
        if cache:
            self._remember(ids, cache)
        return cache

    def put(self, ids: Ids, cache: Cache) -> None:
        if len(ids) >= _WORTH_SAVING and cache.nbytes < storage.LIMIT // 2:
            key = np.frombuffer(self._key(ids), np.uint8)
            self._saving = storage.store(self._name(ids), lambda file: np.savez(file, key, *cache.arrays()))
        self._remember(ids, cache)

    def _remember(self, ids: Ids, cache: Cache) -> None:
        self._recent[ids] = cache
        self._recent.move_to_end(ids)
        room = MEMORY if self._saving else MEMORY * _WITHOUT_DISK
        while len(self._recent) > 1 and sum(kept.nbytes for kept in self._recent.values()) > room:
            self._recent.popitem(last=False)

    def _key(self, ids: Ids) -> bytes:
        return self._identity.encode() + np.array(ids, np.int32).tobytes()

    def _name(self, ids: Ids) -> str:
        return f"{hashlib.sha256(self._key(ids)).hexdigest()}.npz"

    def _load(self, ids: Ids) -> Cache | None:
        if len(ids) < _WORTH_SAVING or not (path := storage.find(self._name(ids))):
            return None
        try:
            with zipfile.ZipFile(path) as archive:
                key, *arrays = (_member(archive, name) for name in archive.namelist())
            return self._empty().restored(arrays, len(ids)) if key.tobytes() == self._key(ids) else None
        except Exception:  # damage shows as many kinds of error, and the remedy is always to compute it again
            return None


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member)
        member.read()  # reaching the end checks the CRC
    return array
