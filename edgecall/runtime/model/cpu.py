"""How much of the CPU to use."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from edgecall.runtime.contract import whole

THREAD_LIMIT = 256
MOST_THREADS = 4  # by default: a small model's products are too short to share among more
_FAST = 0.6  # of the best core's capacity; a phone's middle cores are above this, and its little ones below


def default_threads() -> int:
    if given := os.environ.get("EDGECALL_THREADS"):
        return whole("EDGECALL_THREADS", int(given) if given.isdecimal() else given, 1, THREAD_LIMIT)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
    return threads_for(allowed, Path("/"))


def threads_for(allowed: set[int], root: Path) -> int:
    """A thread for each fast core among the `allowed` CPUs, within the quotas of the system at `root`."""
    return max(1, min(MOST_THREADS, _fast_cores(allowed, root), *_quotas(root)))


def _fast_cores(allowed: set[int], root: Path) -> int:
    """Every product waits for its slowest thread, so a little core would hold the others back."""
    folders = (root / f"sys/devices/system/cpu/cpu{number}" for number in allowed)
    # Hyper-threads share one core's arithmetic, and list the same siblings.
    cores = {_read(folder / "topology/thread_siblings_list") or folder.name: folder for folder in folders}.values()
    if capacities := _numbers(*(core / "cpu_capacity" for core in cores)):
        return sum(capacity >= _FAST * max(capacities) for capacity in capacities)
    # A little core's clock is not much lower, though it does far less with each tick: leave out the slowest cluster.
    clocks = _numbers(*(core / "cpufreq/cpuinfo_max_freq" for core in cores))
    return sum(clock > min(clocks) or clock >= 0.9 * max(clocks) for clock in clocks) or len(cores)


def _quotas(root: Path) -> Iterator[int]:
    """The whole CPUs that the process's control group, and each one above it, may keep busy."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        mount, files = ("cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us")) if controllers else ("", ("cpu.max",))
        group = PurePosixPath(name.lstrip("/"))
        for level in (group, *group.parents):  # in a container, only the top one may be there
            if limit := _numbers(*(root / "sys/fs/cgroup" / mount / level / file for file in files)):
                yield limit[0] // limit[1]


def _numbers(*paths: Path) -> list[int]:
    """The numbers in these files; none if one is missing or says "max" or -1, which mean no limit."""
    words = [word for path in paths for word in _read(path).split() or [""]]
    return [int(word) for word in words] if all(word.isdecimal() for word in words) else []


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:  # other systems lack these files, and Android hides some
        return ""
