"""What reading a bundle and writing one both need of the file system."""

import os
from pathlib import Path

from edgecall.runtime.errors import Error


def as_path(given: str | os.PathLike[str]) -> Path:
    """A user's path. No shell has expanded a "~" that comes from a program or from a service's file."""
    if not isinstance(given, str | os.PathLike):
        raise Error(f"{given!r:.60} is not a path. Give a folder's name as text.")
    name = os.path.expanduser(os.fspath(given))  # noqa: PTH111  (Path's own raises for an unknown user)
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in name):
        raise Error(f"The path {name!a} is not UTF-8 text, which onnxruntime needs. Rename the folder.")
    return Path(name)


def beside(folder: Path, role: str) -> Path:
    """The hidden "lock" of a folder that is being written, its "partial" successor, or its "previous" self."""
    return folder.parent / f".{folder.name}.{role}"


def flush(*paths: Path) -> None:
    """Waits until files, or a folder's names, would outlast a power cut. Windows flushes only what it may write."""
    for path in paths:
        if os.name == "posix" or path.is_file():
            descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
