"""What an export calibrates on, and what its report is measured on."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import edgecall
from edgecall.cli import main
from edgecall.export import report
from edgecall.export.samples import Conversation, Passage, Sampler
from edgecall.runtime.contract import Prompt, Token
from edgecall.runtime.model.bundle import open_tokenizer
from edgecall.runtime.text import CALL_END, CALL_START
from edgecall.runtime.wire.formats import format_for
from edgecall.runtime.wire.records import Declaration, Message

TOOL = {"name": "brew", "parameters": {"type": "object", "properties": {"cups": {"type": "integer"}}}}
CASES = [{"request": f"Brew {n} cups", "calls": [{"name": "brew", "arguments": {"cups": n}}]} for n in range(12)]


@pytest.fixture
def gather(tiny_bundle):
    manifest = edgecall.load(tiny_bundle).manifest
    tokenizer = open_tokenizer(tiny_bundle, manifest.layout, manifest.controls)
    return lambda own=(), context=16384: Sampler(tokenizer, format_for("gemma", True), context).gather(
        own, thorough=True
    )


def requests(count):
    return [Conversation([Declaration(**TOOL)], [Message("user", f"Brew {n} cups")]) for n in range(count)]


def joined(passages):
    return b"\n".join(b"".join(passage.text) for passage in passages)


@pytest.mark.parametrize(("own", "held_out"), [(0, 20), (3, 20), (12, 3), (5000, 20)])
def test_nothing_that_is_measured_was_calibrated_on(gather, own, held_out):
    samples = gather(requests(own) * 2)
    seen = joined(samples.calibration)
    assert len(samples.requests) == held_out
    assert not [passage for passage in samples.prose if passage.text.rest[1:60] in seen]
    assert not [passage for passage in samples.requests if b"user\n" + passage.text.rest in seen]
    assert sum(len(passage.rest) for passage in samples.calibration if passage.prefix) < 8100


def test_own_requests_replace_ours_and_the_prose_stays(gather):
    ours, own = (joined(gather(given).calibration) for given in ((), requests(4)))
    assert ours.count(CALL_START) > 20 and b"brew" not in ours
    assert b"declaration:brew" in own and b"find_train" not in own and b"hail_taxi" not in own
    assert b"heat pump" in own


def test_own_requests_that_cannot_fit_are_refused(gather):
    with pytest.raises(edgecall.Error, match="fits the context of 80 tokens"):
        gather(requests(4), context=80)


@pytest.fixture
def run(tiny_checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tools.json").write_text(json.dumps([TOOL]))

    def export(cases, *words):
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
        return CliRunner().invoke(main, ["export", str(tiny_checkpoint), "-o", "bundle", "--precision", "int4", *words])

    return export


def test_the_command_calibrates_on_a_file(run, tiny_bundles):
    result = run(CASES, "--calibrate", "cases.jsonl", "--tools", "tools.json")
    assert result.exit_code == 0, result.output
    manifest = edgecall.load("bundle").manifest
    assert "at int4" in result.output
    assert f"on 3 unseen requests: the same calls for {manifest.quality.same_calls}" in result.output
    usual = edgecall.load(tiny_bundles("native", "int4")).manifest
    assert manifest.files["embedding.npy"] != usual.files["embedding.npy"]
    assert run([case | {"tools": [TOOL]} for case in CASES], "--calibrate", "cases.jsonl").exit_code == 0
    assert edgecall.load("bundle").manifest == manifest


@pytest.mark.parametrize(
    ("cases", "words", "message"),
    [
        (CASES, ["--tools", "tools.json"], "--calibrate FILE"),
        (CASES, ["--calibrate", "cases.jsonl"], "line 1 has no tools"),
        ([], ["--calibrate", "cases.jsonl", "--tools", "tools.json"], "has no cases"),
        (CASES, ["--calibrate", "missing.jsonl", "--tools", "tools.json"], "missing.jsonl"),
        (
            [{"request": "Go", "calls": [{"name": "go"}]}],
            ["--calibrate", "cases.jsonl", "--tools", "tools.json"],
            "to go,",
        ),
    ],
)
def test_a_bad_file_is_refused_before_any_work(run, cases, words, message):
    result = run(cases, *words)
    assert result.exit_code == 1
    assert message in result.output
    assert "Reading the checkpoint" not in result.output


PIECES = [CALL_START, b"call:a{}", b"call:b{}", CALL_END, b"Sorry", b"No"]


@pytest.mark.parametrize(
    ("bundle", "fp32", "same"),
    [
        ([0, 1, 3], [0, 1, 3], True),
        ([0, 1, 3], [0, 2, 3], False),
        ([0, 1, 3], [4, 1, 3], False),
        ([4, 5], [0], False),
        ([4, 5], [5], True),
    ],
)
def test_what_counts_as_the_same_calls(bundle, fp32, same):
    head = np.eye(len(PIECES), dtype=np.float32)
    tokens = (Token(token, PIECES[token], 1.0) for token in bundle)
    model = SimpleNamespace(layout="gemma", native=True, decode=lambda *_, **__: tokens)
    reference = SimpleNamespace(hidden=lambda passage: head[fp32])
    request, tokenizer = Passage(Prompt(b"", b""), [], [0]), SimpleNamespace(piece=PIECES.__getitem__)
    assert report.same_calls(model, reference, head, request, tokenizer) is same
