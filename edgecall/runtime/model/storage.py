"""The device's cache folder. Whatever is in it can be lost, and nothing fails when it cannot be written."""

import logging
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

LIMIT = 512 << 20  # bytes

_log = logging.getLogger("edgecall")


def folder() -> Path:
    """Our own sub-folder, so that eviction can never delete someone else's files."""
    if chosen := os.environ.get("EDGECALL_CACHE_DIR"):
        return Path(os.path.expanduser(chosen), "edgecall-cache")  # noqa: PTH111  (no shell reads a service's file)
    home = Path(os.path.expanduser("~"))  # noqa: PTH111  (Path.home raises for a user without one)
    if not home.is_absolute():
        home = Path(os.devnull)  # nothing can be written under it
    usual = {"win32": os.environ.get("LOCALAPPDATA"), "darwin": home / "Library/Caches"}.get(sys.platform)
    return Path(usual or os.environ.get("XDG_CACHE_HOME") or home / ".cache") / "edgecall" / "edgecall-cache"


def find(name: str) -> Path | None:
    """The entry of that name, which now counts as recently used."""
    path = folder() / name
    with suppress(OSError):
        os.utime(path)
    return path if os.access(path, os.R_OK) else None


def store(name: str, write: Callable[[IO[bytes]], object]) -> bool:
    """Adds an entry, whole or not at all, and tells which. The least recently used ones make room for it."""
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder(), suffix=".partial", delete=False) as file:
            try:
                write(file)
                file.close()
                Path(file.name).replace(folder() / name)
            finally:
                Path(file.name).unlink(missing_ok=True)
        _evict()
    except OSError as error:
        _log.info("Nothing was cached in %s: %s", folder(), error)
        return False
    return True


def _evict() -> None:
    total, stats = 0, {}
    for path in folder().iterdir():
        with suppress(FileNotFoundError):  # another process has renamed or evicted it
            stats[path] = path.stat()
    for path in sorted(stats, key=lambda path: -stats[path].st_mtime_ns):
        total += stats[path].st_size + 4096
        if total > LIMIT:
            path.unlink(missing_ok=True)
