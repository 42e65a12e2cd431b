"""The default thread count, on made-up /sys and /proc trees, and the CPU that an idle agent uses."""

import os
import subprocess
import sys

import pytest

import edgecall
from edgecall.runtime.model.cpu import default_threads, threads_for

CAPACITY, CLOCK, SIBLINGS = "cpu_capacity", "cpufreq/cpuinfo_max_freq", "topology/thread_siblings_list"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")
    return root


def cores(root, file, values):
    return write(root, {f"sys/devices/system/cpu/cpu{number}/{file}": value for number, value in enumerate(values)})


@pytest.mark.parametrize(
    ("file", "values", "threads"),
    [
        pytest.param(CAPACITY, [1024] * 4, 4, id="four alike"),
        pytest.param(CAPACITY, [1024] * 64, 4, id="many alike"),
        pytest.param(CAPACITY, [380] * 6 + [1024] * 2, 2, id="six little, two big"),
        pytest.param(CAPACITY, [160] * 4 + [498] * 2 + [1024] * 2, 2, id="slow middle cores"),
        pytest.param(CAPACITY, [280] * 3 + [850] * 2 + [1024], 3, id="fast middle cores"),
        pytest.param(CLOCK, [1800000] * 6 + [2300000] * 2, 2, id="two clusters by clock"),
        pytest.param(CLOCK, [1800000] * 4 + [2400000] * 2 + [3000000], 3, id="three clusters by clock"),
        pytest.param(CLOCK, [4600000] * 3 + [4800000], 4, id="one favoured core"),
        pytest.param(SIBLINGS, ["0,2", "1,3"] * 2, 2, id="hyper-threads"),
        pytest.param(CAPACITY, [1024, "", "unknown"], 3, id="unreadable"),
    ],
)
def test_threads_follow_the_fast_cores(tmp_path, file, values, threads):
    assert threads_for(set(range(len(values))), cores(tmp_path, file, values)) == threads


def test_capacity_counts_before_the_clock(tmp_path):
    cores(tmp_path, CLOCK, [2000000] * 4)
    assert threads_for({0, 1, 2, 3}, cores(tmp_path, CAPACITY, [400, 400, 400, 1024])) == 1


def test_only_allowed_cores_count(tmp_path):
    cores(tmp_path, CAPACITY, [380] * 6 + [1024] * 2)
    assert threads_for({0, 1, 2}, tmp_path) == 3
    assert threads_for({0, 1, 7}, tmp_path) == 1


@pytest.mark.parametrize(
    ("groups", "files", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 4),
        ("0::/a/b", {"a/b/cpu.max": "250000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "300000 100000", "a/cpu.max": "10000 100000"}, 1),
        ("0::/a:b c", {"a:b c/cpu.max": "30000 10000", "other/cpu.max": "1000 100000"}, 3),
        ("3:cpu,cpuacct:/a\n0::/", {"cpu/a/cpu.cfs_quota_us": 200000, "cpu/a/cpu.cfs_period_us": 100000}, 2),
        ("3:cpu:/docker/abc", {"cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 4),
        ("4:cpuset:/a\n3:cpu:/", {"cpu/a/cpu.cfs_quota_us": 100000, "cpu/a/cpu.cfs_period_us": 100000}, 4),
    ],
)
def test_threads_keep_within_the_quota(tmp_path, groups, files, threads):
    write(tmp_path, {"proc/self/cgroup": groups})
    write(tmp_path / "sys/fs/cgroup", files)
    assert threads_for(set(range(8)), tmp_path) == threads


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_the_default_follows_the_affinity(monkeypatch):
    monkeypatch.delenv("EDGECALL_THREADS", raising=False)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert default_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_the_environment_sets_the_default(monkeypatch):
    monkeypatch.setenv("EDGECALL_THREADS", "7")
    assert default_threads() == 7
    monkeypatch.setenv("EDGECALL_THREADS", "0")
    with pytest.raises(edgecall.Error, match="from 1 to 256"):
        default_threads()


IDLE = """
import sys, time
import edgecall

def set_timer(minutes: int) -> str:
    "Sets a timer."

model = edgecall.load(sys.argv[1], threads=2)
agent = edgecall.Agent(model, [set_timer])
agent.plan("Set a timer for five minutes", max_tokens=4)
assert model.passes
before = time.process_time()
time.sleep(0.3)
print(time.process_time() - before)
"""


def test_an_idle_agent_uses_no_cpu(tiny_bundle, monkeypatch):
    """CPU time, which a busy machine does not add to. A worker left spinning would use tens of milliseconds."""
    for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS":  # numpy's workers spin too, if they are woken
        monkeypatch.delenv(name, raising=False)
    done = subprocess.run([sys.executable, "-c", IDLE, tiny_bundle], capture_output=True, text=True, check=True)
    assert float(done.stdout) < 0.005
