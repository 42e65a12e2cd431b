"""A request gets the same tokens and probabilities, bit for bit, whatever the caches hold."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest

import cuts
import numpy as np
import pytest

import edgecall
from edgecall.runtime.contract import Prompt
from edgecall.runtime.model import prefixes, storage

TOOLS = b"This tool turns the light in a room on or off, and that one tells the weather in a city. " * 20
PROMPT = Prompt(TOOLS, b"Is it cold in Oslo?")
OTHERS = [Prompt(b"Set %d. " % number + TOOLS, b"Is it cold in Oslo?") for number in range(3)]


@pytest.fixture(autouse=True)
def cache_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("EDGECALL_CACHE_DIR", str(tmp_path / "cache"))
    return storage.folder()


@pytest.fixture
def load(tiny_bundle):
    return lambda: edgecall.load(tiny_bundle)


def ask(model, prompt=PROMPT):
    """The reply, and whether the prefix had to be computed."""
    before = model.fed
    return list(model.decode(prompt, max_tokens=12)), model.fed - before >= len(model.encode(prompt.prefix))


def saved(folder):
    """The files of prefixes, which unlike a bundle's stamp are not empty."""
    return [file for file in folder.iterdir() if file.stat().st_size]


@pytest.mark.parametrize("kind", ["native", "gemma", "llama"])
def test_a_prefix_is_computed_once_and_outlives_the_model(tiny_bundles, kind):
    model = edgecall.load(tiny_bundles(kind, "int8"))
    reply, computed = ask(model)
    assert computed
    assert not ask(model, Prompt(TOOLS, b"Something else, and rather longer."))[1]
    assert ask(model) == (reply, False)
    assert ask(edgecall.load(tiny_bundles(kind, "int8"))) == (reply, False)


def test_several_prefixes_stay_in_memory(load, monkeypatch):
    monkeypatch.setattr(storage, "LIMIT", 0)
    model = load()
    replies = [ask(model, prompt)[0] for prompt in OTHERS]
    assert [ask(model, prompt) for prompt in OTHERS] == [(reply, False) for reply in replies]


def test_an_evicted_prefix_is_computed_again(load, monkeypatch, cache_folder):
    model = load()
    reply, _ = ask(model)
    monkeypatch.setattr(prefixes, "MEMORY", 0)
    monkeypatch.setattr(storage, "LIMIT", int(2.5 * saved(cache_folder)[0].stat().st_size))
    for prompt in OTHERS:
        ask(model, prompt)
    assert 0 < sum(file.stat().st_size for file in saved(cache_folder)) <= storage.LIMIT
    assert ask(model) == (reply, True)


def test_eviction_spares_other_peoples_files(load, monkeypatch, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/notes.txt").write_text("mine")
    monkeypatch.setattr(storage, "LIMIT", 1)
    ask(load())
    assert (tmp_path / "cache/notes.txt").read_text() == "mine"


def test_a_damaged_file_is_computed_again_and_replaced(load, cache_folder):
    reply, _ = ask(load())
    (file,) = saved(cache_folder)
    good = file.read_bytes()
    middle = len(good) // 2
    for damaged in (b"", good[:middle], bytes(len(good)), good[:middle] + bytes(4096) + good[middle + 4096 :]):
        file.write_bytes(damaged)
        assert ask(load()) == (reply, True)
        assert ask(load()) == (reply, False)
    for place in (*range(0, 200, 29), *range(200, len(good), len(good) // 6), *range(len(good) - 400, len(good), 37)):
        file.write_bytes(good[:place] + bytes([good[place] ^ 0x41]) + good[place + 1 :])
        assert ask(load())[0] == reply


def test_another_prefixs_file_is_not_taken_for_this_one(load, cache_folder):
    reply, _ = ask(load(), OTHERS[0])
    (first,) = saved(cache_folder)
    ask(load(), OTHERS[1])
    (second,) = set(saved(cache_folder)) - {first}
    second.replace(first)
    assert ask(load(), OTHERS[0]) == (reply, True)


def test_bundles_do_not_share_prefixes(load, tiny_bundles):
    ask(load())
    assert ask(edgecall.load(tiny_bundles("native", "fp32")))[1]


def test_a_prefix_from_another_kind_of_cpu_is_not_used(load, monkeypatch):
    ask(load())
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"found": ["OTHER"]}})
    assert ask(load())[1]


def test_an_entry_that_vanishes_does_not_stop_eviction(monkeypatch, cache_folder):
    storage.store("old", lambda file: None)
    (cache_folder / "gone").symlink_to("nowhere")  # listed, and then not found
    monkeypatch.setattr(storage, "LIMIT", 0)
    assert storage.store("new", lambda file: None)
    assert not (cache_folder / "old").exists()


def test_a_tilde_in_the_cache_folder_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("EDGECALL_CACHE_DIR", "~/caches")
    assert storage.folder().parent == tmp_path / "caches"


def test_a_cache_that_cannot_be_written_does_no_harm(load, monkeypatch, tmp_path):
    reply, _ = ask(load())
    (tmp_path / "file").touch()  # permissions would not stop root
    monkeypatch.setenv("EDGECALL_CACHE_DIR", str(tmp_path / "file/cache"))
    model = load()
    assert [ask(model), ask(model)] == [(reply, True), (reply, False)]


def test_a_full_disk_keeps_the_old_entry_and_leaves_no_litter(cache_folder):
    def fill(file):
        file.write(b"new")
        raise OSError(28, "No space left on device")

    storage.store("entry", lambda file: file.write(b"old"))
    storage.store("entry", fill)
    assert [file.read_bytes() for file in cache_folder.iterdir()] == [b"old"]


def test_a_kill_at_any_point_of_writing_changes_no_reply(tiny_bundle, cache_folder):
    model = edgecall.load(tiny_bundle)
    with cuts.recorded(cache_folder) as states:
        reply, _ = ask(model)
    assert len(states) > 3
    for state in states:
        cuts.restore(cache_folder, state)
        assert ask(edgecall.load(tiny_bundle))[0] == reply


def test_a_user_without_a_home_gets_no_folder_named_tilde(load, monkeypatch, tmp_path):
    for name in ("EDGECALL_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    monkeypatch.chdir(tmp_path)
    assert ask(load())[0]
    assert not list(tmp_path.iterdir())


def test_a_users_words_are_not_written_to_disk(load, cache_folder):
    model = load()
    ask(model, Prompt(b"", TOOLS))
    list(model.generate(TOOLS.decode(), 5))
    assert not saved(cache_folder)


def test_a_conversation_is_taken_up_where_it_was_left(load):
    first, second = Prompt(TOOLS, TOOLS), Prompt(TOOLS, TOOLS + b"And in Bergen? " * 30)
    reply, _ = ask(load(), second)
    model = load()
    ask(model, first)
    assert ask(model, second) == (reply, False)
    edited = Prompt(TOOLS, b"That" + second.rest[4:])
    assert ask(model, edited)[0] == ask(load(), edited)[0]


def test_two_processes_share_one_cache(load, tiny_bundle, monkeypatch, tmp_path):
    script = f"""
import sys, edgecall
from edgecall.runtime.contract import Prompt
model = edgecall.load(sys.argv[1])
print(flush=True)
sys.stdin.read()
print([list(model.decode(prompt, max_tokens=12)) for prompt in {OTHERS}])
"""
    command = [sys.executable, "-c", script, tiny_bundle]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:  # both have loaded, so they now write the same entries at once
        process.stdin.close()
    outputs = [(process.stdout.read().strip(), process.wait()) for process in processes]
    restored = [ask(load(), prompt) for prompt in OTHERS]
    monkeypatch.setenv("EDGECALL_CACHE_DIR", str(tmp_path / "empty"))
    replies = [ask(load(), prompt)[0] for prompt in OTHERS]
    assert outputs == [(repr(replies), 0)] * 2
    assert restored == [(reply, False) for reply in replies]


def test_threads_share_one_model(load, monkeypatch):
    monkeypatch.setattr(storage, "LIMIT", 0)
    prompts = [Prompt(prefix, b"Request %d. " % n * (1 + 5 * n)) for n in range(6) for prefix, _ in OTHERS]
    alone, together = load(), load()
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda prompt: ask(together, prompt)[0], prompts))
    assert replies == [ask(alone, prompt)[0] for prompt in prompts]


def test_streams_can_be_read_in_turns(load):
    model = load()
    steps = list(zip_longest(*(model.decode(prompt, max_tokens=12) for prompt in OTHERS)))
    replies = [list(filter(None, stream)) for stream in zip(*steps, strict=True)]
    assert replies == [ask(model, prompt)[0] for prompt in OTHERS]


def test_the_number_of_threads_does_not_change_the_reply(tiny_bundle, monkeypatch):
    monkeypatch.setattr(storage, "LIMIT", 0)
    assert ask(edgecall.load(tiny_bundle, threads=1)) == ask(edgecall.load(tiny_bundle, threads=2))
