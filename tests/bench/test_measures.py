"""The benchmark's parts that need no model."""

import itertools
from types import SimpleNamespace

import pytest
from scripted import Scripted, call

import edgecall
from edgecall.bench import calls, speed, system, worker
from edgecall.bench.arena import Team
from edgecall.bench.caller import Caller
from edgecall.bench.cases import Case, builtin
from edgecall.bench.jobs import choose
from edgecall.bench.peers.base import Peer
from edgecall.bench.run import Settings

TOOLS = [{"name": "ring", "parameters": {"type": "object", "properties": {"who": {"type": "string"}}}}]


class Counting(Peer):
    def resume(self, kept, ids):
        self.given = kept, ids
        return itertools.count(100)


def test_a_peer_reuses_what_it_has_fed_and_no_more():
    peer = Counting()
    assert peer.generate([1, 2, 3], 9, stops=[102])["tokens"] == [100, 101, 102]
    assert peer.generate([1, 2, 3, 100, 101, 102, 7], 1, ())["fed"] == 2
    assert peer.given == (5, [102, 7])  # the stop token was chosen but never fed
    peer.generate([1, 2, 9], 1, ())
    assert peer.given == (2, [9])
    peer.generate([1, 2, 9], 1, ())
    assert peer.given == (2, [9])  # something must be fed to get logits
    peer.prefill([1, 2, 9])
    assert peer.given == (0, [1, 2, 9])
    assert peer.steps(2)["tokens"] == [101, 102]


def test_the_first_turn_goes_round_and_each_turn_ends_in_rest():
    log = []
    engines = {name: SimpleNamespace(ask=lambda method, name=name: log.append(f"{name}.{method}")) for name in "ab"}
    team = Team(engines, {})
    assert [list(team.each("go")) for _ in range(2)] == [["a", "b"]] * 2
    assert log == ["a.go", "a.rest", "b.go", "b.rest", "b.go", "b.rest", "a.go", "a.rest"]


def test_rest_lasts_until_no_cpu_is_used(monkeypatch):
    clock = iter([0, 1, 1, 2, 2, 2, "unread"])
    monkeypatch.setattr(worker, "time", SimpleNamespace(process_time=lambda: next(clock), sleep=lambda seconds: None))
    worker.Worker().rest()
    assert next(clock) == "unread"
    clock = itertools.count()
    with pytest.raises(RuntimeError, match="never sleep"):
        worker.Worker().rest()


def test_a_request_is_timed_once_and_never_warmed_up():
    model = Scripted(call("ring", who="x"), "Hi.", call("ring", who="Ann"), "Done.")
    model.passes = model.fed = 0
    caller = Caller(model, guards=True)
    caller.offer(TOOLS, "")
    caller.warm()
    assert "Ann" not in model.last_prompt
    assert caller.call("Ring Ann")["calls"] == [{"name": "ring", "arguments": {"who": "Ann"}}]
    assert len({prompt.prefix for prompt in model.prompts}) == 1
    assert caller.answer([{"status": "done"}])["calls"] == []


def test_repeats_and_dialogues_are_left_out_and_listed():
    cases = [Case("a", (), "1"), Case(" a ", (), "2"), Case("b", (), "3", replies=("c",)), Case("d", (), "4")]
    jobs, skipped = choose(cases, TOOLS)
    assert [job.case.id for job in jobs] == ["1", "4"]
    assert [each["id"] for each in skipped] == ["2", "3"]
    with pytest.raises(edgecall.Error, match="no tools"):
        choose(cases, [])


def test_a_case_may_bring_its_own_tools_and_no_function_is_kept():
    def unlock(door: str):
        """Unlocks a door."""

    jobs, _ = choose([Case("a", ()), Case("b", (), tools=tuple(TOOLS), system="Be brief.")], [unlock], "Be kind.")
    assert [(job.tools[0]["name"], job.instructions) for job in jobs] == [("unlock", "Be kind."), ("ring", "Be brief.")]
    assert jobs[0].tools[0].keys() == {"name", "description", "parameters"}


def test_a_limit_keeps_the_same_requests():
    tools, cases = builtin()
    first, second = (choose(cases, tools, limit=7)[0] for _ in range(2))
    assert first == second
    assert len(first) == 7
    assert len(choose(cases, tools, limit=10_000)[0]) == len(cases)


@pytest.mark.parametrize("text", ["Hi", "x" * 5000])
def test_padding_makes_a_text_ten_times_as_long(text):
    assert len(calls.padding(text, 10) + text) == 10 * len(text)


def test_a_speed_ratio_pairs_neighbouring_turns():
    ours, theirs = [200, 100, 100], [100, 100, 50]
    rates = {"edgecall": {"prefill": ours, "decode": ours}, "peer": {"prefill": theirs, "decode": ours}}
    figures = speed._summary(rates, bytes_per_token=10**8)
    assert (figures["peer"]["prefill_ratio"], figures["peer"]["decode_ratio"]) == (2, 1)
    assert figures["edgecall"]["gb_per_second"] == 10


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"parts": ["sped"]}, "no part named 'sped'"),
        ({"in_process": True, "against": ["llama.cpp"]}, "processes of their own"),
        ({"in_process": True, "parts": ["start"]}, "processes of their own"),
        ({"depths": [1]}, "each depth"),
        ({"rounds": 0}, "rounds"),
    ],
)
def test_bad_settings(given, message):
    with pytest.raises(edgecall.Error, match=message):
        Settings(**given)


def test_a_raspberry_pi(tmp_path):
    files = {
        "proc/cpuinfo": "Features\t: fp asimd crc32 asimddp\nCPU part\t: 0xd0b\n\nModel\t\t: Raspberry Pi 5\n",
        "sys/class/thermal/thermal_zone0/temp": "81500\n",
        "sys/class/thermal/thermal_zone1/temp": "\n",
        "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": "1500000\n",
        "sys/devices/platform/soc/soc:firmware/get_throttled": "10004\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    machine = system.describe(tmp_path)
    assert (machine["cpu"], machine["board"]) == ("ARM part 0xd0b", "Raspberry Pi 5")
    assert machine["features"] == ["asimd", "asimddp"]
    throttling = ["throttled", "under-voltage since boot"]
    assert system.conditions(tmp_path) == {"celsius": 81.5, "mhz": 1500, "throttling": throttling}


def test_a_system_that_says_nothing(tmp_path):
    assert system.conditions(tmp_path) == {}
    assert system.describe(tmp_path)["features"] == []
