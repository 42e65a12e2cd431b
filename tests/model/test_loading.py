"""Opening a bundle that is whole, and refusing one that is not."""

import gc
import json
import os
import shutil
import weakref
from pathlib import Path

import pytest

import edgecall
from edgecall.export.staging import staged
from edgecall.runtime.model import bundle


@pytest.fixture
def copy(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle, tmp_path / "mein Bündel")


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def test_a_copy_gives_the_same_text_and_is_not_written_to(tiny_bundle, copy):
    before = {file: file.stat().st_mtime_ns for file in (copy, *copy.iterdir())}
    assert list(edgecall.load(str(copy)).generate("Hi", 9)) == list(edgecall.load(tiny_bundle).generate("Hi", 9))
    assert {file: file.stat().st_mtime_ns for file in (copy, *copy.iterdir())} == before


@pytest.mark.parametrize("damage", [flipped, lambda data: data[:-1], None], ids=["altered", "truncated", "missing"])
def test_damage_to_any_file_is_found_even_after_a_good_start(copy, damage):
    for file in sorted(file for file in copy.iterdir() if file.stat().st_size):
        bundle.verify(copy)
        good = file.read_bytes()
        file.unlink()
        if damage:
            file.write_bytes(damage(good))
        with pytest.raises(edgecall.Error, match=file.name):
            edgecall.load(copy)
        file.write_bytes(good)


def test_an_edit_that_keeps_the_size_and_the_time_is_found(copy):
    edgecall.load(copy)
    file = copy / bundle.BODY
    before = file.stat()
    file.write_bytes(flipped(file.read_bytes()))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(edgecall.Error, match="altered"):
        edgecall.load(copy)


def test_files_are_hashed_on_the_first_start_only(copy, monkeypatch):
    hashed, describe = [], bundle.describe
    monkeypatch.setattr(bundle, "describe", lambda path: hashed.append(path.name) or describe(path))
    edgecall.load(copy)
    assert sorted(hashed) == sorted(edgecall.load(copy).manifest.files)
    assert len(hashed) == len(set(hashed))


def test_without_a_cache_folder_every_start_checks_the_files(copy, monkeypatch):
    monkeypatch.setenv("EDGECALL_CACHE_DIR", os.devnull)
    edgecall.load(copy)
    (file := copy / "embedding.npy").write_bytes(flipped(file.read_bytes()))
    with pytest.raises(edgecall.Error, match="altered"):
        edgecall.load(copy)


def test_files_left_by_a_bundle_that_was_copied_over_are_not_read(tiny_bundles, copy):
    shutil.copytree(exact := tiny_bundles("native", "fp32"), copy, dirs_exist_ok=True)
    assert (edgecall.load(copy).logits([300]) == edgecall.load(exact).logits([300])).all()


def test_a_model_whose_files_are_written_over_refuses_to_answer(copy):
    model = edgecall.load(copy)
    (file := copy / "embedding.npy").write_bytes(flipped(file.read_bytes()))
    for request in (lambda: model.generate("Hi"), lambda: model.encode(b"Hi"), lambda: model.logits([300])):
        with pytest.raises(edgecall.Error, match="Load the model again"):
            request()


@pytest.mark.skipif(os.name != "posix", reason="Windows keeps a file that is open")
def test_a_model_outlives_the_replacement_of_its_folder(tiny_bundles, tiny_bundle, copy):
    model = edgecall.load(copy)
    with staged(copy) as folder:
        shutil.copytree(tiny_bundles("llama", "int8"), folder, dirs_exist_ok=True)
    assert list(model.generate("Hi", 9)) == list(edgecall.load(tiny_bundle).generate("Hi", 9))


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 99, "geometry": None}, "format 99"), ({"format": None}, "altered"), ({"layout": "x"}, "altered")],
)
def test_a_newer_or_edited_manifest_is_refused(copy, change, cause):
    manifest = copy / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | change))
    with pytest.raises(edgecall.Error, match=cause):
        edgecall.load(copy)


def test_what_is_no_bundle_is_told_how_to_become_one(tiny_checkpoint, tmp_path):
    for path in (tmp_path / "missing", tmp_path, tiny_checkpoint, tiny_checkpoint / "config.json"):
        with pytest.raises(edgecall.Error, match="edgecall export"):
            edgecall.load(path)


@pytest.mark.parametrize(
    ("path", "cause"), [(None, "not a path"), ("a\0b", "UTF-8"), (Path("caf\udce9"), "UTF-8"), ("~no one/b", "exist")]
)
def test_an_impossible_path_is_refused(path, cause):
    with pytest.raises(edgecall.Error, match=cause):
        edgecall.load(path)


def test_a_graph_that_onnxruntime_refuses_is_named(copy):
    manifest = bundle.verify(copy)
    (copy / bundle.BODY).write_bytes(b"")
    with pytest.raises(edgecall.Error, match=f"does not take {bundle.BODY}"):
        edgecall.Model(copy, manifest, 1)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", 10_000])
def test_an_impossible_number_of_threads_is_refused(tiny_bundle, threads):
    with pytest.raises(edgecall.Error, match="threads"):
        edgecall.load(tiny_bundle, threads=threads)


def test_a_model_is_freed_without_waiting_for_the_collector(tiny_bundle):
    model = edgecall.load(tiny_bundle)
    list(model.generate("Hi", 3))
    parts = weakref.ref(model), weakref.ref(model._engine._body)
    gc.disable()
    try:
        del model
        assert [part() for part in parts] == [None, None]
    finally:
        gc.enable()
