"""The folder that is copied to a device: what is in it, and checking that it is whole."""

import hashlib
import json
import os
import weakref
from contextlib import ExitStack, suppress
from dataclasses import fields
from pathlib import Path

import numpy as np

from edgecall.runtime.errors import Error
from edgecall.runtime.model import storage
from edgecall.runtime.model.arrays import Array
from edgecall.runtime.model.manifest import Manifest, Stored, read_manifest
from edgecall.runtime.model.paths import as_path, beside, flush
from edgecall.runtime.model.tokenizer import Tokenizer, Vocabulary
from edgecall.runtime.text import SPELLINGS

BODY = "body.onnx"
GLANCE = "glance.onnx"
SHORTLIST = "shortlist.onnx"
FREQUENT = "frequent.npy"
RECIPE = "vocabulary.json"
WORDS = "words.json"  # only from an adapter that has one

_HASHED_AT_ONCE = 2  # two files hold most of a bundle


def vocabulary_file(table: str) -> str:
    return f"vocabulary.{table}.npy"


def describe(path: Path) -> Stored:
    with path.open("rb") as file:
        return Stored(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def locate(path: str | os.PathLike[str]) -> Path:
    """Where folders cannot swap in one step, an export that is killed can leave the earlier bundle set aside."""
    folder = as_path(path)
    return previous if not folder.exists() and (previous := beside(folder, "previous")).exists() else folder


def verify(folder: Path) -> Manifest:
    """The manifest of a bundle whose files match it. They are hashed anew only when a size or time changes."""
    manifest = read_manifest(folder)
    try:
        stats = [(folder / name).stat() for name in manifest.files]
        seen = (manifest.files, [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])
        stamp = f"{hashlib.sha256(repr(seen).encode()).hexdigest()}.verified"
        if not storage.find(stamp):
            _compare(folder, manifest.files)
            storage.store(stamp, lambda file: None)
    except OSError as error:
        raise Error(f"Cannot read {error.filename}: {error.strerror}. Copy or export the bundle again.") from None
    return manifest


def _compare(folder: Path, files: dict[str, Stored]) -> None:
    from concurrent.futures import ThreadPoolExecutor  # most starts never get here

    paths = [folder / name for name in files]
    with ThreadPoolExecutor(_HASHED_AT_ONCE) as pool:
        for path, stored, found in zip(paths, files.values(), pool.map(describe, paths), strict=True):
            if found != stored:
                damage = "cut short" if found.size < stored.size else "altered"
                raise Error(f"{path} was {damage}. Copy or export the bundle again.")
    with suppress(OSError):  # some read-only file systems refuse
        flush(*paths)  # a fresh copy may be only in memory, and the stamp must not outlast it


class Watch:
    """A model goes on reading some of its files, so copying over them would change its replies.

    Moving or deleting them does no harm, as they are held open. That is how an export replaces a bundle.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        weakref.finalize(self, (stack := ExitStack()).close)
        paths = (folder / name for name in manifest.files if name.endswith((".npy", ".data")))
        self._files = [stack.enter_context(path.open("rb", buffering=0)) for path in paths]
        self._folder, self._first = folder, self._state()

    def _state(self) -> list[tuple[int, int]]:
        return [(stat.st_size, stat.st_mtime_ns) for stat in (os.fstat(file.fileno()) for file in self._files)]

    def check(self) -> None:
        if self._state() != self._first:
            raise Error(f"{self._folder} was written to while its model was loaded. Load the model again.")


def mapped(path: Path) -> Array:
    return np.asarray(np.load(path, mmap_mode="r"))


def open_tokenizer(folder: Path, layout: str, controls: dict[str, int]) -> Tokenizer:
    vocabulary = Vocabulary(*(mapped(folder / vocabulary_file(table.name)) for table in fields(Vocabulary)))
    ids = {control: controls[spelling] for control, spelling in SPELLINGS[layout].items() if spelling in controls}
    return Tokenizer(vocabulary, json.loads((folder / RECIPE).read_bytes()), ids)
