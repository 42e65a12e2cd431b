"""From a new process to its first call: with nothing cached, and with the caches that the last process left."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from edgecall.bench.arena import OURS, Arena, rotated
from edgecall.bench.jobs import Job, context
from edgecall.bench.stepper import Data


def measure(arena: Arena, jobs: Sequence[Job], rounds: int) -> Data:
    """Per engine: the median seconds, with their samples and, for a peer, its ratios to ours."""
    jobs = [job for job in jobs if job[1:] == jobs[0][1:]]  # a restart needs the tools that were cached
    room = context(arena.encoder, jobs) if arena.peers else 0
    samples: Data = {name: {"first": [], "restart": []} for name in arena.names}
    for number in range(rounds):
        arena.progress(f"start: {number + 1} of {rounds}")
        with tempfile.TemporaryDirectory(prefix="edgecall-bench-") as folder:
            for step, kind in enumerate(("first", "restart")):
                job = jobs[(number + step) % len(jobs)]
                for name in rotated(arena.names, number):
                    state = str(Path(folder, f"{arena.names.index(name)}.state"))
                    samples[name][kind].append(_start(arena, name, job, Path(folder), room, state))
    figures = {
        name: {f"{kind}_seconds": median(times) for kind, times in kinds.items()} | {"samples": kinds}
        for name, kinds in samples.items()
    }
    ours = figures[OURS]
    for peer in arena.peers:
        theirs = figures[peer.name]
        theirs["first_ratio"] = theirs["first_seconds"] / ours["first_seconds"]
        theirs["restart_ratio"] = theirs["restart_seconds"] / ours["restart_seconds"]
        theirs["first_to_restart_ratio"] = theirs["first_seconds"] / ours["restart_seconds"]
    return figures


def _start(arena: Arena, name: str, job: Job, folder: Path, room: int, state: str) -> float:
    """Ours is the whole wait. A peer's leaves out Python and its imports, which a native program would not have."""
    began = time.perf_counter()
    with arena.engine(name, folder, room) as (engine, opened):
        engine.ask("offer", job.tools, job.instructions)
        if name == OURS:
            engine.ask("call", job.case.request)
            return time.perf_counter() - began
        restored = engine.ask("restart", state)["seconds"] if Path(state).exists() else 0.0
        seconds: float = opened["seconds"] + restored + engine.ask("call", job.case.request)["seconds"]
        engine.ask("warm")  # so that the saved cache holds the tools and no timed request
        engine.ask("save", state)
        return seconds
