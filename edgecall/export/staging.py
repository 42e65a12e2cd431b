"""Putting a finished bundle in its place in one step, so that a failure or a power cut loses nothing."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from edgecall.runtime.errors import Error
from edgecall.runtime.model.manifest import listed_files
from edgecall.runtime.model.paths import as_path, beside, flush

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_AT_CWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def exclusive(output: Path, writer: str) -> Iterator[None]:
    """Keeps any other `writer` away from a folder, and explains a failure to write it."""
    lock = beside(output, "lock")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=0):
            try:
                yield
            finally:
                with suppress(OSError):  # Windows keeps a file that is open
                    lock.unlink()
    except Timeout:
        raise Error(f"Another {writer} is writing {output}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise Error(f"Cannot write {output}: {error}. Free some space, or choose another folder.") from error


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """An empty folder that becomes `output` if the block ends well."""
    output = as_path(as_path(output).resolve())  # the current folder's name must suit too
    work, aside = beside(output, "partial"), beside(output, "previous")
    if os.path.ismount(output):
        raise Error(f"{output} is a mount point, which cannot be replaced in one step. Choose a folder inside it.")
    with exclusive(output, "export"):
        _tidy(output)  # after an export that was killed
        _check_replaceable(output)
        try:
            work.mkdir()
            yield work
            flush(*work.iterdir(), work)
            _check_replaceable(output)
            _swap(work, output, aside)
            flush(output.parent)
        finally:
            _tidy(output)


def recover(output: Path) -> None:
    """Clears up after a writer that was killed, unless another is at work. It never fails."""
    if any(beside(output, role).exists() for role in ("partial", "previous")):
        with suppress(Error), exclusive(output, "export"):
            _tidy(output)


def _check_replaceable(output: Path) -> None:
    if not output.exists():
        return
    names = {path.name for path in output.iterdir()} - _LITTER if output.is_dir() else {output.name}
    listed = listed_files(output)
    if listed is None and names:
        raise Error(f"{output} exists and is not a bundle, so it was left alone. Choose another folder.")
    if strays := sorted(names - (listed or set())):
        raise Error(f"{output / strays[0]} is not part of the bundle there and would be lost. Move it first.")


def _tidy(output: Path) -> None:
    work, aside = beside(output, "partial"), beside(output, "previous")
    if aside.exists() and not output.exists():  # stopped between the two renames of `_swap`
        aside.rename(output)
    for folder in (work, aside):
        shutil.rmtree(folder, ignore_errors=True)


def _swap(work: Path, output: Path, aside: Path) -> None:
    if output.exists():
        exchange = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform in ("linux", "android") else None
        if exchange and exchange(_AT_CWD, bytes(work), _AT_CWD, bytes(output), _RENAME_EXCHANGE) == 0:
            return
        output.rename(aside)
    work.rename(output)
