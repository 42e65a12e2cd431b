"""`edgecall bench` on a tiny bundle, against a scripted peer in a real process."""

import json
import os
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import edgecall
from edgecall.bench import caller, chart, engines
from edgecall.bench.cases import Case
from edgecall.bench.run import Settings, benchmark
from edgecall.bench.table import lines
from edgecall.cli import main
from edgecall.runtime.model import model as models
from edgecall.runtime.text import RESPONSE_END, RESPONSE_START, TURN_END
from edgecall.runtime.wire.syntax import NATIVE

TOOLS = [{"name": "ring", "parameters": {"type": "object", "properties": {"who": {"type": "string"}}}}]
CASES = [Case(f"Ring {who}", (edgecall.Call("ring", {"who": who}),), who) for who in ("Ann", "Bob", "Cy")]


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def peer(tiny_bundle, tmp_path, monkeypatch):
    """It always rings Ann."""
    model = edgecall.load(tiny_bundle, threads=1)
    python = tmp_path / "mock/env/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    script = {
        "call": model.encode(NATIVE.call("ring", {"who": "Ann"}) + RESPONSE_START),
        "answer": model.encode(b"Done." + TURN_END),
        "after_result": model.encode(RESPONSE_END)[0],
        "log": str(tmp_path / "log"),
    }
    file = tmp_path / "mock" / model.manifest.precision
    file.write_text(json.dumps(script))
    monkeypatch.setitem(engines.PEERS, "mock", ("mock_peer", ""))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    return SimpleNamespace(
        model=model,
        file=file,
        settings={"against": ["mock"], "peers": tmp_path, "threads": 1, "rounds": 1},
        log=lambda: [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()],
    )


def test_a_peer_gets_our_ids_and_its_prompt_cache_and_is_scored(tiny_bundle, peer):
    cases = [*CASES, Case("Hi", (), "bad", tools=({"name": "a"}, {"name": "a"}))]
    report = benchmark(tiny_bundle, Settings(parts=["calls"], **peer.settings), (TOOLS, cases))
    ours, theirs = report["calls"]["engines"].values()
    assert (theirs["right"], theirs["wrong"], report["calls"]["possible"]) == (1, 2, 3)
    assert theirs["median_ms_ratio"] == pytest.approx(theirs["median_ms"] / ours["median_ms"])
    assert theirs["peak_rss_mb"] < theirs["process_peak_rss_mb"]
    assert [each["id"] for each in report["calls"]["skipped"]] == ["bad"]
    assert report["peers"]["mock"]["version"] == "mock 1"
    warm, *timed = peer.log()
    assert warm["process"] != os.getpid()
    cached = warm["ids"]
    for case, entry in zip(CASES, timed, strict=True):
        agent = edgecall.Agent(peer.model, TOOLS, guards=False)
        prefix, rest = agent.plan(case.request, max_tokens=1).usage.prompts[0]
        cached = cached[: entry["kept"]] + entry["ids"]
        assert cached == peer.model.encode(prefix + rest)
        assert entry["kept"] >= len(peer.model.encode(prefix))


def test_a_peer_restarts_from_its_saved_prefix(tiny_bundle, peer):
    report = benchmark(tiny_bundle, Settings(parts=["start"], **peer.settings), (TOOLS, CASES))
    ours, theirs = report["start"].values()
    assert theirs["first_to_restart_ratio"] == pytest.approx(theirs["first_seconds"] / ours["restart_seconds"])
    first, _, restart, _ = peer.log()
    assert first["process"] != restart["process"]
    assert first["kept"] == 0 < restart["kept"]
    assert any("our restart, their first start" in line for line in lines(report))


def test_a_peer_that_dies_says_why(tiny_bundle, peer):
    peer.file.write_text('{"crash": "no such kernel"}')
    with pytest.raises(edgecall.Error, match=r"mock ended with status 1: .*no such kernel"):
        benchmark(tiny_bundle, Settings(parts=["calls"], **peer.settings), (TOOLS, CASES))


def test_a_peer_that_cannot_load_says_why(tiny_bundle, peer):
    peer.file.write_text('{"refuse": "not a model"}')
    with pytest.raises(edgecall.Error, match="mock: not a model"):
        benchmark(tiny_bundle, Settings(parts=["growth"], limit=1, **peer.settings))


def test_a_request_that_is_refused_does_not_end_the_run_at_its_start(tiny_bundle):
    cases = [Case("Hi", (), "bad", tools=({"name": "a"}, {"name": "a"})), CASES[0]]
    report = benchmark(tiny_bundle, Settings(parts=["calls", "start"], threads=1, rounds=1), (TOOLS, cases))
    assert (report["calls"]["requests"], len(report["start"]["edgecall"]["samples"]["restart"])) == (1, 1)


def test_the_command_prints_json_and_a_table_and_draws(tiny_bundle, peer, tmp_path):
    peers = "--against", "mock", "--peers", tmp_path, "--threads", 1
    plot = tmp_path / "chart.svg"
    result = bench(tiny_bundle, *peers, "--only", "speed", "--depths", "8,40", "--rounds", 2, "--json", "--plot", plot)
    report = json.loads(result.stdout)
    assert list(report["speed"]) == ["8", "40"]
    assert len(report["speed"]["40"]["edgecall"]["samples"]["prefill"]) == 2
    assert "decode after 40" in result.stderr
    assert "Decode after 40" in plot.read_text()
    prompts = [tuple(entry["ids"]) for entry in peer.log()]
    assert list(map(len, prompts)) == [40, 8, 40, 8, 40]
    assert len(set(prompts)) == len(prompts)


def test_the_chart_does_not_hide_that_no_action_was_right(tmp_path):
    report = {"bundle": {"source": "m", "precision": "int8"}, "machine": {"cpu": "c"}, "thread_count": 1}
    figures = {"possible": 3, "engines": {"edgecall": {"right": 0}}}
    chart.plot(report | {"guards": True, "peers": {}, "calls": figures}, tmp_path / "chart.svg")
    assert "Right actions of 3" in (tmp_path / "chart.svg").read_text()


def test_in_process_starts_no_process(tiny_bundle, monkeypatch):
    monkeypatch.setattr(caller, "MAX_TOKENS", 8)
    monkeypatch.delattr(subprocess, "Popen")
    steps = []
    settings = Settings(in_process=True, threads=1, rounds=1, depths=[8])
    report = benchmark(tiny_bundle, settings, (TOOLS, CASES), steps.append)
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    assert report.keys() & {"speed", "calls", "threads", "start", "growth"} == {"speed", "calls", "threads"}
    assert report["calls"]["engines"]["edgecall"]["passes"] >= 1
    assert "calls: 3 of 3" in steps
    assert "CPUExecutionProvider" in "\n".join(lines(report))


def test_in_process_holds_one_network_at_a_time(tiny_bundle, monkeypatch):
    alive, counts, body = weakref.WeakSet(), [], models.Body

    def counted(*arguments):
        alive.add(made := body(*arguments))
        counts.append(len(alive))
        return made

    monkeypatch.setattr(models, "Body", counted)
    monkeypatch.setattr(caller, "MAX_TOKENS", 8)
    settings = Settings(parts=["speed", "calls"], in_process=True, threads=1, rounds=1, depths=[8])
    benchmark(tiny_bundle, settings, (TOOLS, CASES))
    assert (counts, len(alive)) == ([1, 1], 0)


def test_progress_can_cancel(tiny_bundle):
    def progress(step):
        raise edgecall.Cancelled("Stopped.")

    with pytest.raises(edgecall.Cancelled):
        benchmark(tiny_bundle, Settings(parts=["calls"], in_process=True), (TOOLS, CASES), progress)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--against", "lama"], "no peer named 'lama'"),
        (["--against", "llama.cpp", "--peers", "nowhere"], "llama.cpp has no Python environment"),
        (["--only", "speed", "--depths", "1000000"], "too near the context's end"),
        (["--depths", "many"], "not a valid integer"),
        (["--cases", "dialogues"], "more than one turn"),
        (["--plot", "chart.gif"], ".png"),
    ],
)
def test_mistakes_are_named_before_the_run(tiny_bundle, arguments, message):
    result = bench(tiny_bundle, *arguments)
    assert result.exit_code
    assert message in result.stderr
