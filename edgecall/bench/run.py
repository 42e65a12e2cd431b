"""A whole benchmark, as JSON data."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgecall.bench import calls, emulated, growth, speed, start, system
from edgecall.bench.arena import OURS, Arena
from edgecall.bench.cases import Case, builtin
from edgecall.bench.encoder import Encoder
from edgecall.bench.engines import find_peer
from edgecall.bench.jobs import Job, choose
from edgecall.bench.stepper import Data
from edgecall.runtime.agent.tools import Source
from edgecall.runtime.errors import Error
from edgecall.runtime.model.cpu import default_threads
from edgecall.runtime.model.providers import is_emulator

PARTS = ("speed", "calls", "cycle", "start", "threads", "growth")
_NEED_PROCESSES = ("start", "growth")


@dataclass(frozen=True)
class Settings:
    """What to measure. docs/benchmark.md explains each as an option of the command."""

    parts: Sequence[str] = ()  # by default, all that can be measured but "growth"
    threads: int | None = None
    provider: str | None = None
    guards: bool = True
    instructions: str = ""
    limit: int | None = None  # of requests
    rounds: int = 5
    depths: Sequence[int] = (32, 512, 1000)
    against: Sequence[str] = ()
    peers: str | os.PathLike[str] = "peers"
    in_process: bool = False  # start no process, as a phone app must not

    def __post_init__(self) -> None:
        if unknown := [part for part in self.parts if part not in PARTS]:
            raise Error(f"There is no part named {unknown[0]!r}. The parts are: {', '.join(PARTS)}.")
        if self.in_process and (self.against or set(self.parts) & set(_NEED_PROCESSES)):
            raise Error("Peers and the parts 'start' and 'growth' need processes of their own. Leave them out.")
        if self.rounds < 1 or (self.limit is not None and self.limit < 1) or min(self.depths, default=0) < 2:
            raise Error("The rounds and the limit must be 1 or more, and each depth 2 or more.")

    @property
    def chosen(self) -> set[str]:
        parts = set(self.parts) or set(PARTS) - set(_NEED_PROCESSES if self.in_process else ["growth"])
        return parts | {"calls"} if "cycle" in parts else parts


def benchmark(
    bundle: str | os.PathLike[str],
    settings: Settings = Settings(),
    workload: tuple[Iterable[Source], Iterable[Case]] | None = None,
    progress: Callable[[str], object] = lambda step: None,
) -> Data:
    """Measures a bundle on `workload`, which is tools and cases, or on the built-in one.

    `progress` is told of each step before it is timed, and may raise `edgecall.Cancelled` to end the run.
    """
    if is_emulator(settings.provider):
        emulated.check(settings.parts, settings.against)
        settings = replace(settings, parts=emulated.PARTS, limit=settings.limit or emulated.REQUESTS)
    tools, cases = workload or builtin()
    jobs, skipped = choose(cases, tools, settings.instructions, settings.limit)
    arena = _arena(Path(bundle), settings, progress)
    depths = _depths(settings, arena.encoder.context)
    parts: dict[str, Callable[[], Data]] = {
        "speed": lambda: speed.measure(arena, depths, settings.rounds),
        "calls": lambda: calls.measure(arena, jobs, cycles="cycle" in settings.chosen),
        "start": lambda: start.measure(arena, _not_refused(jobs, report), settings.rounds),
        "threads": lambda: speed.sweep(arena, _thread_counts(arena), depths[len(depths) // 2], settings.rounds),
        "growth": lambda: growth.measure(arena, settings.limit),
    }
    report: Data = {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    report["conditions"] = {"before": system.conditions()}
    for part, measure in parts.items():
        if part in settings.chosen:
            report[part] = measure()
            report["conditions"][f"after {part}"] = system.conditions()
    if "calls" in report:
        report["calls"]["skipped"] += skipped
    if is_emulator(settings.provider):
        report["calls"] = emulated.untimed(report["calls"])
    if "threads" in report:
        report["threads_depth"] = depths[len(depths) // 2]
    return _heading(arena) | report


def _arena(bundle: Path, settings: Settings, progress: Callable[[str], object]) -> Arena:
    bundle = bundle.expanduser().absolute()
    encoder = Encoder(bundle)
    names = dict.fromkeys(settings.against)
    peers = [find_peer(name, Path(settings.peers), encoder.manifest.precision) for name in names]
    threads = default_threads() if settings.threads is None else settings.threads
    options = {"threads": threads, "provider": settings.provider}
    return Arena(str(bundle), options, settings.guards, encoder, peers, settings.in_process, progress)


def _not_refused(jobs: Sequence[Job], report: Data) -> list[Job]:
    """A request that an engine has refused would end the run, and lose what has been measured."""
    timed = {row["request"] for row in report["calls"]["rows"]} if "calls" in report else None
    return [job for job in jobs if timed is None or job.case.request in timed]


def _depths(settings: Settings, context: int) -> list[int]:
    depths = sorted(set(settings.depths))
    if depths[-1] + speed.ROOM > context and settings.chosen & {"speed", "threads"}:
        raise Error(f"A depth of {depths[-1]:,} is too near the context's end. Use {context - speed.ROOM:,} or less.")
    return depths


def _thread_counts(arena: Arena) -> list[int]:
    cores = system.cores()
    return sorted({*(1 << power for power in range(cores.bit_length())), cores, arena.options["threads"]})


def _heading(arena: Arena) -> Data:
    manifest = arena.encoder.manifest
    return {
        "machine": system.describe(),
        "bundle": {"path": arena.bundle, "source": manifest.source, "precision": manifest.precision},
        **arena.described[OURS],
        "thread_count": arena.options["threads"],
        "guards": arena.guards,
        "in_process": arena.in_process,
        "peers": {peer.name: {"model": peer.model} | arena.described[peer.name] for peer in arena.peers},
    }
