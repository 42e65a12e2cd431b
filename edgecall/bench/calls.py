"""The latency of calls and of whole cycles, with their accuracy and the memory that they took."""

import json
from collections import Counter
from collections.abc import Sequence
from statistics import mean, median

import numpy as np

from edgecall.bench.arena import OURS, Arena, Team
from edgecall.bench.engines import Broken
from edgecall.bench.jobs import Job, context
from edgecall.bench.scoring import same_calls, score
from edgecall.bench.speed import PROSE
from edgecall.bench.stepper import Data
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call

_COMPARED = ("median_ms", "p95_ms", "first_token_ms", "cycle_median_ms", "cycle_p95_ms", "peak_rss_mb")


def measure(arena: Arena, jobs: Sequence[Job], *, cycles: bool, result_scale: int = 1) -> Data:
    """The figures per engine, and a row per request. A request that any engine refuses counts for none."""
    rows: list[Data] = []
    skipped, prepared, done = [], [], []
    setting = None
    with arena.team(context(arena.encoder, jobs) if arena.peers else 0) as team:
        for number, job in enumerate(jobs, 1):
            arena.progress(f"calls: {number} of {len(jobs)}")
            try:
                if setting != (job.tools, job.instructions):
                    setting = None
                    team.each("offer", job.tools, job.instructions)
                    prepared.append(team.each("warm"))
                    setting = job.tools, job.instructions
                samples = _request(team, job, cycles, result_scale)
            except Broken:
                raise
            except Error as error:
                skipped.append({"id": job.case.id, "reason": str(error)})
            else:
                rows.append({"id": job.case.id, "request": job.case.request, "engines": samples})
                done.append(job)
        memory = {name: _memory(team, name) for name in arena.names}
    if not rows:
        raise Error(f"No request could be timed. {skipped[0]['id']}: {skipped[0]['reason']}")
    figures = {name: _figures(name, rows, prepared) | memory[name] for name in arena.names}
    for peer in arena.peers:
        ours, theirs = figures[OURS], figures[peer.name]
        theirs |= {f"{key}_ratio": theirs[key] / ours[key] for key in _COMPARED if ours.get(key) and theirs.get(key)}
    return {
        "requests": len(rows),
        "possible": sum(job.case.expects_action for job in done),
        "cycles": sum("cycle_seconds" in row["engines"][OURS] for row in rows),
        "engines": figures,
        "skipped": skipped,
        "rows": rows,
    }


def padding(text: str, scale: int) -> str:
    """Prose that makes `text` `scale` times as long. Where it starts depends on the text."""
    start, length = sum(text.encode()) % len(PROSE), len(text) * (scale - 1)
    return (PROSE * (2 + length // len(PROSE)))[start : start + length]


def _request(team: Team, job: Job, cycles: bool, result_scale: int) -> dict[str, Data]:
    samples = team.each("call", job.case.request)
    for sample in samples.values():
        sample["verdict"] = score(job.case, _calls(sample))
    if cycles and all(sample["calls"] for sample in samples.values()):  # so that all are timed on the same requests
        for name in team.order("answer"):
            latest = sample = samples[name]
            sample["cycle_seconds"] = sample["seconds"]
            while latest["calls"]:  # the agent bounds the steps
                latest = team.ask(name, "answer", [_result(call, result_scale) for call in latest["calls"]])
                sample["cycle_seconds"] += latest["seconds"]
    return samples


def _result(call: Data, scale: int) -> Data:
    result = call["arguments"] | {"status": "done"}
    return result | {"notes": padding(json.dumps(result), scale)} if scale > 1 else dict(result)


def _calls(sample: Data) -> list[Call]:
    return [Call(**call) for call in sample["calls"]]


def _memory(team: Team, name: str) -> Data:
    """A peer is not charged for Python and its binding; we are."""
    peak = team.engines[name].ask("memory")["peak_rss_mb"]
    if name == OURS or peak is None:
        return {"peak_rss_mb": peak}
    return {"peak_rss_mb": peak - team.opened[name]["imports_mb"], "process_peak_rss_mb": peak}


def _figures(name: str, rows: Sequence[Data], prepared: Sequence[Data]) -> Data:
    samples = [row["engines"][name] for row in rows]
    verdicts = Counter(sample["verdict"] for sample in samples)
    return {
        **_spread("", [sample["seconds"] for sample in samples]),
        **_spread("cycle_", [sample["cycle_seconds"] for sample in samples if "cycle_seconds" in sample]),
        "first_token_ms": 1000 * median(sample["first_seconds"] for sample in samples),
        "prefix_ms": 1000 * median(each[name]["first_seconds"] for each in prepared),
        **{key: mean(sample[key] for sample in samples) for key in ("passes", "fed", "output_tokens")},
        **{verdict: verdicts[verdict] for verdict in ("right", "wrong", "missed", "declined")},
        "agreeing": sum(same_calls(_calls(row["engines"][OURS]), _calls(row["engines"][name])) for row in rows),
    }


def _spread(prefix: str, seconds: Sequence[float]) -> Data:
    if not seconds:
        return {}
    return {f"{prefix}median_ms": 1000 * median(seconds), f"{prefix}p95_ms": 1000 * float(np.percentile(seconds, 95))}
