"""The requests that are timed, each with the tools that it is put to."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from edgecall.bench.cases import Case, sample
from edgecall.bench.stepper import Data
from edgecall.runtime.agent.agent import Agent
from edgecall.runtime.agent.records import Options
from edgecall.runtime.agent.tools import Source, as_tools
from edgecall.runtime.agent.transcript import user_message
from edgecall.runtime.contract import Decoder, Prompt
from edgecall.runtime.errors import Error

_ROOM = 1000  # tokens for a peer's call, results and answer
_CELLS = 256  # llama.cpp sizes its cache in these


class Job(NamedTuple):
    case: Case
    tools: list[Data]
    instructions: str


def choose(
    cases: Iterable[Case], tools: Iterable[Source], instructions: str = "", limit: int | None = None
) -> tuple[list[Job], list[Data]]:
    """The jobs, of which a `limit` keeps the same ones each time, and the cases that cannot be timed, with why."""
    shared = _declared(tools)
    jobs: dict[str, Job] = {}
    skipped = []
    for case in cases:
        try:
            if case.history or case.replies or case.then:
                raise Error("It has more than one turn.")
            if case.request.strip() in jobs:
                raise Error("It repeats an earlier request, which a cache could remember.")
            offered = shared if case.tools is None else _declared(case.tools)
            if not offered:
                raise Error("It has no tools. Give them with --tools.")
            jobs[case.request.strip()] = Job(case, offered, case.system or instructions)
        except Error as error:
            skipped.append({"id": case.id, "reason": str(error)})
    if not jobs:
        raise Error(" ".join(["No request can be timed.", *(f"{s['id']}: {s['reason']}" for s in skipped[:1])]))
    return sample(list(jobs.values()), limit), skipped


def context(model: Decoder, jobs: Sequence[Job]) -> int:
    """The context for a peer: enough for any job, and no more, since its cache counts toward its memory."""
    longest = max(map(partial(_prompt_tokens, model), _longest_per_tool_set(jobs)))
    return min(model.context, -(-(longest + _ROOM) // _CELLS) * _CELLS)


def prompt(agent: Agent, request: str) -> Prompt:
    """`agent.prompt`, as wire text."""
    return agent.decider.prompt([user_message(request)], Options())


def _longest_per_tool_set(jobs: Sequence[Job]) -> Iterable[Job]:
    ordered = sorted(jobs, key=lambda job: len(job.case.request.encode()))
    return {json.dumps([job.tools, job.instructions]): job for job in ordered}.values()


def _prompt_tokens(model: Decoder, job: Job) -> int:
    try:
        agent = Agent(model, job.tools, instructions=job.instructions, guards=False)
        return sum(len(model.encode(part)) for part in prompt(agent, job.case.request))
    except Error:  # the job is reported when its turn comes
        return 0


def _declared(tools: Iterable[Source]) -> list[Data]:
    """Only what the model sees: no function can run, and no template answers in the model's place."""
    declarations = (tool.declaration for tool in as_tools(tools))
    return [{"name": d.name, "description": d.description, "parameters": d.parameters} for d in declarations]
