"""Whatever happens to an export, what was in its place is not lost."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace

import cuts
import pytest
from cuts import contents

import edgecall
from edgecall.export import staging
from edgecall.export.bundle import export
from edgecall.runtime.model import bundle

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def old(tiny_bundles, tmp_path):
    """A bundle that is alone in its parent folder."""
    return shutil.copytree(tiny_bundles("llama", "int8"), tmp_path / "out/bundle")


def export_in_a_process(source, output, setup):
    """`setup` is Python that runs first, and may define `progress`."""
    script = f"import os, sys\nfrom edgecall.export.bundle import export\nprogress = None\n{setup}\n"
    script += "export(*sys.argv[1:], progress=progress)"
    return subprocess.run([sys.executable, "-c", script, source, output], capture_output=True, text=True)


@pytest.mark.parametrize("platform", ["linux", "without an atomic exchange"])
def test_a_bundle_is_replaced(tiny_checkpoint, old, monkeypatch, platform):
    if platform != "linux":
        monkeypatch.setattr(staging, "_RENAME_EXCHANGE", -1)
    (old / ".DS_Store").touch()
    export(tiny_checkpoint, old)
    assert edgecall.load(old).native
    assert list(old.parent.iterdir()) == [old]


def test_an_empty_folder_behind_a_link_is_filled(tiny_checkpoint, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    export(tiny_checkpoint, tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert edgecall.load(tmp_path / "real").native


@pytest.mark.parametrize("stop", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("step", ["Reading", "Writing the network", "Running"])
def test_a_failed_or_interrupted_export_changes_nothing(tiny_checkpoint, old, step, stop):
    def progress(name):
        if name.startswith(step):
            raise stop

    before = contents(old.parent)
    with pytest.raises(stop):
        export(tiny_checkpoint, old, progress=progress)
    assert contents(old.parent) == before


@posix
@pytest.mark.parametrize("room", [2_000, 200_000])
def test_a_full_disk_changes_nothing(tiny_checkpoint, old, room):
    before = contents(old.parent)
    run = export_in_a_process(tiny_checkpoint, old, f"from resource import *; setrlimit(RLIMIT_FSIZE, [{room}] * 2)")
    assert f"Error: Cannot write {old}" in run.stderr.splitlines()[-1]
    assert contents(old.parent) == before


@posix
def test_a_killed_export_leaves_the_bundle_whole_and_the_next_one_cleans_up(tiny_checkpoint, old):
    before = contents(old)
    run = export_in_a_process(tiny_checkpoint, old, "progress = lambda s: 'Running' in s and os.kill(os.getpid(), 9)")
    assert run.returncode == -signal.SIGKILL
    assert contents(old) == before
    export(tiny_checkpoint, old)
    assert edgecall.load(old).native
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("platform", ["linux", "without an atomic exchange"])
def test_after_a_kill_at_any_point_one_bundle_or_the_other_opens(tiny_bundle, tmp_path, monkeypatch, platform):
    def write(content):
        with staging.staged(output) as folder:
            (folder / "weights").write_text(content)
            manifest = replace(bundle.verify(tiny_bundle), files={"weights": bundle.describe(folder / "weights")})
            (folder / "manifest.json").write_bytes(manifest.dump())
        return manifest

    if platform != "linux":
        monkeypatch.setattr(staging, "_RENAME_EXCHANGE", -1)
    output = tmp_path / "bundle"
    both = [write("old")]
    with cuts.recorded(tmp_path) as states:
        both.append(write("new"))
    opened = []
    for state in states:
        cuts.restore(tmp_path, state)
        opened.append(both.index(bundle.verify(bundle.locate(output))))
        staging.recover(output)
        assert bundle.verify(output) == both[opened[-1]]
        assert list(tmp_path.glob("*/")) == [output]
    assert opened == sorted(opened) and set(opened) == {0, 1}


def test_scratch_files_that_cannot_be_deleted_while_open_stay_out_of_the_bundle(tiny_checkpoint, old, monkeypatch):
    monkeypatch.setattr(tempfile.TemporaryDirectory, "_rmtree", lambda *_, **__: None)  # as on NFS
    manifest = export(tiny_checkpoint, old)
    assert {path.name for path in old.iterdir()} == {"manifest.json", *manifest.files}


def test_a_mount_point_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: path == tmp_path)
    with pytest.raises(edgecall.Error, match="a folder inside it"):
        export("no/model", tmp_path)


def test_a_failure_between_two_renames_puts_the_bundle_back(old, monkeypatch):
    def interrupted(work, output, aside):
        output.rename(aside)
        raise KeyboardInterrupt

    before = contents(old.parent)
    monkeypatch.setattr(staging, "_swap", interrupted)
    with pytest.raises(KeyboardInterrupt), staging.staged(old):
        pass
    assert contents(old.parent) == before


def test_a_kill_between_two_renames_is_undone_by_the_next_export(old, tmp_path):
    before = contents(old.parent)
    old.rename(old.with_name(".bundle.previous"))
    with pytest.raises(edgecall.Error, match=r"config\.json"):
        export(tmp_path, old)
    assert contents(old.parent) == before


def test_a_second_export_to_the_same_place_is_refused(tiny_checkpoint, old):
    def progress(step):
        with pytest.raises(edgecall.Error, match="Another export"):
            export(tiny_checkpoint, old)

    export(tiny_checkpoint, old, progress=progress)
    assert edgecall.load(old).native


@pytest.mark.parametrize(
    "files",
    [{"notes.txt": "mine"}, {"manifest.json": '{"name": "a web app", "files": []}'}, {".git/HEAD": "ref"}],
    ids=["documents", "another manifest", "hidden"],
)
def test_a_folder_that_is_no_bundle_is_left_alone(tiny_checkpoint, tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    before = contents(tmp_path)
    for output in (tmp_path, *(tmp_path / name for name in files), tiny_checkpoint):
        with pytest.raises(edgecall.Error, match="not a bundle"):
            export(tiny_checkpoint, output)
    assert contents(tmp_path) == before


def test_a_file_put_into_a_bundle_is_not_lost(tiny_checkpoint, old):
    def progress(name):
        (old / "tools.py").write_text("mine")

    for _ in ("during the export", "before it"):
        with pytest.raises(edgecall.Error, match=r"tools\.py"):
            export(tiny_checkpoint, old, progress=progress)
    assert (old / "tools.py").read_text() == "mine"
    assert not edgecall.load(old).native
