"""Where the app's model is kept, and how one gets there: whole and checked, or not at all."""

import errno
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import edgecall
from edgecall.export.staging import recover, staged
from edgecall.runtime.model.bundle import verify
from edgecall.runtime.model.manifest import MANIFEST, Manifest, listed_files, read_manifest
from edgecall.runtime.model.paths import beside

# `flet build` packs this folder with the code, and Flet unpacks both to real files on the first launch.
STAGED = Path(__file__).resolve().parents[1] / "bundle"
_CHUNK = 1 << 20  # bytes; also the most that is read of a manifest

type Source = Path | zipfile.Path
type Progress = Callable[[str], object]  # told of each step, and may raise `edgecall.Cancelled`


class Missing(edgecall.Error):
    """The app has no model."""


class Damaged(edgecall.Error):
    """A bundle is half-copied, altered or no bundle at all."""


class DiskFull(edgecall.Error):
    """There is no room for a bundle."""


@dataclass(frozen=True)
class Shelf:
    """The app's two places for a bundle. One that the user imported comes before the one that it was built with."""

    staged: Path
    imported: Path

    @property
    def current(self) -> Path:
        return self.imported if self.imported.exists() else self.staged

    def check(self) -> Manifest:
        for folder in (self.staged, self.imported):  # Android may have killed the app in the middle of a copy
            recover(folder)
        if not self.current.exists():
            raise Missing("Export one with edgecall, and give it to the app.")
        with _as_damage(self.current):
            return verify(self.current)

    def add(self, source: Path, progress: Progress) -> None:
        if self.imported.exists() and listed_files(self.imported) is None:  # `install` would not replace it
            self.remove()
        install(source, self.imported, progress)

    def remove(self) -> None:
        recover(self.imported)
        if self.imported.exists():  # in one step, since half a bundle would hide the built-in one
            self.imported.rename(beside(self.imported, "partial"))
            recover(self.imported)


def discard_picked() -> None:
    """Android's picker hands over a copy in the app's cache, which is as large as the model."""
    if cache := os.environ.get("FLET_APP_STORAGE_CACHE"):
        shutil.rmtree(Path(cache) / "file_picker", ignore_errors=True)


def summary(manifest: Manifest) -> str:
    return f"{manifest.source}, {manifest.precision}, {_megabytes(manifest.size)}"


def install(source: Path, target: Path, progress: Progress = lambda step: None) -> Manifest:
    """Copies the bundle in a folder or a .zip file. What `target` held stays until the copy has passed its check."""
    try:
        with _opened(source) as folder, staged(target) as draft:
            return _fill(draft, folder, progress)
    except edgecall.Error as error:
        if getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull("The storage filled up during the copy. Free some space, and try again.") from error
        raise


def _fill(draft: Path, folder: Source, progress: Progress) -> Manifest:
    (draft / MANIFEST).write_bytes(b"".join(_chunks(folder / MANIFEST, _CHUNK)))
    with _as_damage(draft):
        manifest = read_manifest(draft)
    if (free := shutil.disk_usage(draft).free) < manifest.size:
        raise DiskFull(f"The model needs {_megabytes(manifest.size)} and {_megabytes(free)} are free. Free some space.")
    done = 0
    for name, stored in manifest.files.items():
        if Path(name).name != name:
            raise Damaged(f"The manifest names {name!r}, which is outside the bundle. Export the bundle again.")
        with (draft / name).open("wb") as copy:
            for chunk in _chunks(folder / name, stored.size + 1):  # one more, so that a longer file is noticed
                done += copy.write(chunk)
                progress(f"Copying: {_megabytes(done)} of {_megabytes(manifest.size)}")
    progress("Checking the copy")
    with _as_damage(draft):
        return verify(draft)


@contextmanager
def _opened(source: Path) -> Iterator[Source]:
    """The folder that holds the manifest. In a .zip file it may be at any depth."""
    if source.is_dir():
        yield source
        return
    try:
        archive = zipfile.ZipFile(source)
    except OSError as error:
        raise Damaged(f"Cannot read {source}: {error.strerror}. Choose a bundle that is on this device.") from None
    except zipfile.BadZipFile, ValueError, NotImplementedError:
        raise Damaged(f"{source.name} is not a whole .zip file. Zip the bundle's folder, and copy it again.") from None
    with archive:
        found = [name for name in archive.namelist() if name.rpartition("/")[2] == MANIFEST]
        if len(found) != 1:
            raise Damaged(f"{source.name} holds {len(found) or 'no'} bundles. Zip the folder of exactly one.")
        yield zipfile.Path(archive, found[0].removesuffix(MANIFEST))


def _chunks(file: Source, limit: int) -> Iterator[bytes]:
    """At most `limit` bytes, whatever a .zip file would unpack to."""
    if not file.is_file():
        raise Damaged(f"{file.name} is missing from the bundle. Copy or export the bundle again.")
    try:
        with file.open("rb") as stream:
            while limit > 0 and (chunk := stream.read(min(_CHUNK, limit))):
                limit -= len(chunk)
                yield chunk
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:  # RuntimeError: a password
        raise Damaged(f"Cannot read {file.name}: {error}. Copy or zip the bundle again.") from None


@contextmanager
def _as_damage(folder: Path) -> Iterator[None]:
    """edgecall's complaint about a bundle, without the private path that means nothing to the user."""
    try:
        yield
    except edgecall.Error as error:
        raise Damaged(str(error).replace(f"{folder}{os.sep}", "").replace(str(folder), "The folder")) from None


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
