"""The folder that is copied to a device: what is in it, and checking that it is whole."""

import hashlib
import json
from dataclasses import fields
from pathlib import Path

import numpy as np

from edgecall.runtime.errors import Error
from edgecall.runtime.model import storage
from edgecall.runtime.model.arrays import Array
from edgecall.runtime.model.manifest import Manifest, Stored, read_manifest
from edgecall.runtime.model.tokenizer import Tokenizer, Vocabulary
from edgecall.runtime.text import SPELLINGS

BODY = "body.onnx"
GLANCE = "glance.onnx"
SHORTLIST = "shortlist.onnx"
FREQUENT = "frequent.npy"
RECIPE = "vocabulary.json"
WORDS = "words.json"  # only from an adapter that has one


def vocabulary_file(table: str) -> str:
    return f"vocabulary.{table}.npy"


def describe(path: Path) -> Stored:
    with path.open("rb") as file:
        return Stored(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def verify(folder: Path) -> Manifest:
    """The manifest of a bundle whose files match it. They are hashed anew only when a size or time changes."""
    manifest = read_manifest(folder)
    try:
        stats = [(folder / name).stat() for name in manifest.files]
        seen = (manifest.files, [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])
        stamp = f"{hashlib.sha256(repr(seen).encode()).hexdigest()}.verified"
        if not storage.find(stamp):
            for name, stored in manifest.files.items():
                if (found := describe(folder / name)) != stored:
                    damage = "cut short" if found.size < stored.size else "altered"
                    raise Error(f"{folder / name} was {damage}. Copy or export the bundle again.")
            storage.store(stamp, lambda file: None)
    except OSError as error:
        raise Error(f"Cannot read {error.filename}: {error.strerror}. Copy or export the bundle again.") from None
    return manifest


def mapped(path: Path) -> Array:
    return np.asarray(np.load(path, mmap_mode="r"))


def open_tokenizer(folder: Path, layout: str, controls: dict[str, int]) -> Tokenizer:
    vocabulary = Vocabulary(*(mapped(folder / vocabulary_file(table.name)) for table in fields(Vocabulary)))
    ids = {control: controls[spelling] for control, spelling in SPELLINGS[layout].items() if spelling in controls}
    return Tokenizer(vocabulary, json.loads((folder / RECIPE).read_bytes()), ids)
