"""Staging and importing a bundle: it arrives whole and checked, or what was there stays."""

import errno
import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from fakes import zipped

import edgecall
from assistant import bundles
from edgecall.runtime.model.manifest import read_manifest


@pytest.fixture
def source(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle, tmp_path / "my model ü")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def rewrite(file, change):
    file.write_bytes(change(file.read_bytes()))


def add(shelf, source):
    shelf.add(source, lambda step: None)


@pytest.mark.parametrize("form", ["folder", "zip of the folder", "zip of its files", "zip from a Mac"])
def test_a_bundle_arrives_as_real_files(shelf, source, tmp_path, form):
    given = source if form == "folder" else zipped(source, tmp_path)
    if form == "zip of its files":
        shutil.make_archive(given.with_suffix(""), "zip", source)
    if form == "zip from a Mac":
        with zipfile.ZipFile(given, "a") as archive:
            for litter in (f"__MACOSX/{source.name}/._manifest.json", f"{source.name}/.DS_Store", "../outside"):
                archive.writestr(litter, "x")
    add(shelf, given)
    assert shelf.current == shelf.imported and shelf.check() == read_manifest(source)
    assert contents(shelf.imported) == contents(source)
    assert not (tmp_path / "outside").exists()


def test_the_files_are_hashed_once(shelf, source, monkeypatch):
    add(shelf, source)
    monkeypatch.setattr("edgecall.runtime.model.bundle.describe", pytest.fail)
    assert shelf.check()


DAMAGE = {
    "embedding.npy was cut short": lambda folder: rewrite(folder / "embedding.npy", lambda data: data[:-1]),
    "body.onnx was altered": lambda folder: rewrite(folder / "body.onnx", lambda data: data[::-1]),
    "frequent.npy was altered": lambda folder: rewrite(folder / "frequent.npy", lambda data: data + bytes(5 << 20)),
    "glance.onnx": lambda folder: (folder / "glance.onnx").unlink(),
    "no readable manifest.json": lambda folder: rewrite(folder / "manifest.json", lambda data: data[:100]),
    "manifest.json was altered": lambda folder: rewrite(
        folder / "manifest.json", lambda data: json.dumps(json.loads(data) | {"layout": "other"}).encode()
    ),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_bundle_is_named_and_replaces_nothing(shelf, source, tmp_path, message):
    add(shelf, source)
    before = contents(shelf.imported)
    DAMAGE[message](source)
    with pytest.raises(bundles.Damaged, match=message) as raised:
        add(shelf, zipped(source, tmp_path))
    assert str(tmp_path) not in str(raised.value)
    assert contents(shelf.imported) == before and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_on_the_device_is_found_and_an_import_mends_it(shelf, source, message):
    add(shelf, source)
    DAMAGE[message](shelf.imported)
    with pytest.raises(bundles.Damaged, match=message):
        shelf.check()
    add(shelf, source)
    assert shelf.check()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[: len(data) // 2], "not a whole .zip file"),
        (lambda data: b"", "not a whole .zip file"),
        (lambda data: data[: len(data) // 3] + bytes(64) + data[len(data) // 3 + 64 :], "Cannot read"),
        (lambda data: data.replace(b"manifest.json", b"manifest.jpeg"), "holds no bundles"),
    ],
)
def test_a_broken_zip_file(shelf, source, tmp_path, change, message):
    rewrite(archive := zipped(source, tmp_path), change)
    with pytest.raises(bundles.Damaged, match=message):
        add(shelf, archive)
    assert shelf.current == shelf.staged


def test_a_manifest_cannot_write_outside_the_bundle(shelf, source, tmp_path):
    manifest = read_manifest(source)
    (source / "manifest.json").write_bytes(replace(manifest, files={"../mine": manifest.files["body.onnx"]}).dump())
    (tmp_path / "mine").write_text("kept")
    with pytest.raises(bundles.Damaged, match="outside the bundle"):
        add(shelf, source)
    assert (tmp_path / "mine").read_text() == "kept"


def test_too_little_room_is_seen_before_copying(shelf, source, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(bundles.DiskFull, match="0 MB are free"):
        shelf.add(source, pytest.fail)


@pytest.mark.parametrize(
    ("error", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), bundles.DiskFull), (edgecall.Cancelled("Stop"), edgecall.Cancelled)],
)
def test_a_copy_that_ends_midway_leaves_nothing(shelf, source, tmp_path, error, raised):
    def progress(step):
        raise error

    with pytest.raises(raised):
        shelf.add(source, progress)
    assert list(tmp_path.iterdir()) == [source]


KILLED = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from assistant.bundles import Shelf
from edgecall.export import staging

first, source, action = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
staging._RENAME_EXCHANGE = -1  # as on a file system without it, which takes two renames
for step in itertools.count():
    shelf = Shelf(source, shutil.copytree(first, first.with_name(f"killed-{step}")) / "imported")
    if not os.fork():
        steps = itertools.count()
        def kill(event, given):
            changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "open") and given[1] != "r"
            if changes and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        shelf.add(source, len) if action == "add" else shelf.remove()
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) >= 0:
        sys.exit(status)
"""


@pytest.mark.parametrize("action", ["add", "remove"])
def test_a_kill_at_any_step_leaves_a_whole_model_and_no_litter(source, tmp_path, action):
    manifest = read_manifest(source)
    few = {name: manifest.files[name] for name in ("glance.onnx", "frequent.npy")}
    (source / "manifest.json").write_bytes(replace(manifest, files=few).dump())
    bundles.install(source, tmp_path / "first/imported")
    command = [sys.executable, "-c", KILLED, tmp_path / "first", source, action]
    subprocess.run(command, cwd=Path(bundles.__file__).parents[1], check=True)
    folders = list(tmp_path.glob("killed-*"))
    assert len(folders) > 5
    for folder in folders:
        assert bundles.Shelf(source, folder / "imported").check()
        left = {path.name for path in folder.iterdir()} - {".imported.lock"}
        assert left == {"imported"} or (action == "remove" and not left)


def test_no_bundle(tmp_path):
    shelf = bundles.Shelf(tmp_path / "staged", tmp_path / "imported")
    with pytest.raises(bundles.Missing):
        shelf.check()
    with pytest.raises(bundles.Damaged, match="No such file"):
        add(shelf, tmp_path / "nowhere.zip")
