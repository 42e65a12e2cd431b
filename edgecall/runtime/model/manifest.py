"""What a bundle declares about itself."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from edgecall.runtime.errors import Error

MANIFEST = "manifest.json"
FORMAT = 1


@dataclass(frozen=True)
class Attention:
    """The layers that attend in one way."""

    layers: tuple[int, ...]
    window: int | None  # how many keys a token sees, its own included
    rope_base: float


@dataclass(frozen=True)
class Geometry:
    vocabulary_size: int
    hidden_size: int
    heads: int
    kv_heads: int
    head_size: int
    context: int
    attention: tuple[Attention, ...]

    @property
    def layers(self) -> int:
        return sum(len(attention.layers) for attention in self.attention)


@dataclass(frozen=True)
class Stored:
    """One file of a bundle."""

    size: int
    sha256: str


@dataclass(frozen=True)
class Quality:
    """A bundle against its checkpoint at fp32, on text that did not calibrate it."""

    tokens: int
    mean_kl: float
    same_best_token: float  # a share of the tokens
    requests: int = 0
    same_calls: int = 0  # the requests to which both wrote the same calls, or both wrote none


@dataclass(frozen=True)
class Manifest:
    source: str
    precision: str
    geometry: Geometry
    layout: str
    controls: dict[str, int]  # token ids by spelling
    tables: dict[str, str]  # the file of the "embedding" and that of the "head"
    files: dict[str, Stored]
    quality: Quality | None = None
    soc: str | None = None  # the Qualcomm chip that the network is compiled for, if it is not for the CPU
    format: int = FORMAT

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    def dump(self) -> bytes:
        """The manifest as JSON. It has its own checksum, since a changed setting is as bad as a changed weight."""
        content = {"edgecall": "bundle", **asdict(self)}
        return json.dumps(content | {"sha256": _checksum(content)}, indent=1).encode()


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _content(folder: Path) -> dict[str, Any] | None:
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError, RecursionError:
        return None
    except OSError as error:
        raise Error(f"Cannot read {folder / MANIFEST}: {error.strerror}. Check its permissions.") from None
    return content if isinstance(content, dict) and content.get("edgecall") == "bundle" else None


def listed_files(folder: Path) -> set[str] | None:
    """The names that belong to the bundle in `folder`, of whatever format; None if it holds no bundle."""
    content = _content(folder)
    return {MANIFEST, *content.get("files", ())} if content else None


def read_manifest(folder: Path) -> Manifest:
    content = _content(folder)
    if content is None:
        problem = f"has no readable {MANIFEST}, so it is not a whole bundle" if folder.exists() else "does not exist"
        raise Error(f"{folder} {problem}. Copy the bundle again, or make one with `edgecall export SOURCE -o BUNDLE`.")
    if isinstance(version := content.get("format"), int) and version > FORMAT:
        raise Error(f"{folder} has bundle format {version}, and this edgecall reads up to {FORMAT}. Upgrade edgecall.")
    if content.pop("sha256", None) != _checksum(content):
        raise Error(f"{folder / MANIFEST} was altered. Copy or export the bundle again.")
    del content["edgecall"]
    geometry = content["geometry"]
    attention = tuple(Attention(**kind | {"layers": tuple(kind["layers"])}) for kind in geometry["attention"])
    records: dict[str, Any] = {
        "geometry": Geometry(**geometry | {"attention": attention}),
        "files": {name: Stored(**file) for name, file in content["files"].items()},
        "quality": content["quality"] and Quality(**content["quality"]),
    }
    return Manifest(**content | records)
