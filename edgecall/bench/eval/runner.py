"""Puts cases to an agent, and runs no tool."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from edgecall.bench.cases import Case, call_row
from edgecall.bench.scoring import Verdict, same_calls, score
from edgecall.runtime.agent.agent import Agent
from edgecall.runtime.agent.cycle import Cycle
from edgecall.runtime.agent.guards import Guards
from edgecall.runtime.agent.records import Options, Reply
from edgecall.runtime.agent.tools import Source, Tool, as_tools
from edgecall.runtime.agent.transcript import user_message
from edgecall.runtime.contract import Decoder
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call

_TYPES = {str: ("string",), bool: ("boolean",), int: ("integer", "number"), float: ("integer", "number")}


class Step(NamedTuple):
    """One reply, and the calls that it would lead to."""

    reply: Reply
    calls: tuple[Call, ...]

    def unsure(self, threshold: float) -> bool:
        """Whether the model began a call with less confidence than that."""
        return bool(self.calls or self.reply.held) and self.reply.confidence < threshold


@dataclass(frozen=True)
class Outcome:
    """What became of one case."""

    case: Case
    steps: tuple[Step, ...] = ()
    bold: tuple[Step, ...] = ()  # the steps at a threshold of 0
    error: str = ""  # why the agent refused the case

    @property
    def calls(self) -> list[Call]:
        return _calls(self.steps)

    @property
    def verdict(self) -> Verdict:
        return self._judge(self.steps)

    @property
    def as_expected(self) -> bool:
        return self.verdict in ("right", "declined")

    @property
    def early(self) -> bool:
        """Whether it acted on a value that a later turn or a result was yet to give."""
        return self._early(self.steps)

    def verdict_at(self, threshold: float) -> Verdict:
        """The verdict under another threshold, which ends the case at its first unsure step."""
        end = next((at for at, step in enumerate(self.bold) if step.unsure(threshold)), None)
        return self._judge(self.bold[:end])

    def got(self) -> dict[str, Any]:
        """What the agent did, as JSON data."""
        replies = [step.reply for step in self.steps]
        return {
            "verdict": self.verdict,
            "calls": [call_row(call) for call in self.calls],
            "held": [call_row(call) for reply in replies[-1:] for call in reply.held],
            "reason": replies[-1].reason if replies else self.error,
            "replies": [{"kind": reply.kind, "text": reply.text, "confidence": reply.confidence} for reply in replies],
        }

    def _judge(self, steps: Sequence[Step]) -> Verdict:
        return "missed" if self.error else "wrong" if self._early(steps) else score(self.case, _calls(steps))

    def _early(self, steps: Sequence[Step]) -> bool:
        if self.case.then:
            return len(_calls(steps[:1])) > 1
        return bool(_calls(steps[: len(self.case.replies)]))


def check_labels(cases: Iterable[Case], tools: Iterable[Source]) -> None:
    """Refuses a case that no model could get right, because it expects what its tools do not have."""
    shared = _by_name(tools)
    for case in cases:
        try:
            if case.tools is None and not shared:
                raise Error("it has no tools of its own. Give them with --tools FILE.")
            if case.answers is None and case.names:  # BFCL's labels count as they are
                _check_label(case, shared if case.tools is None else _by_name(case.tools))
        except Error as error:
            raise Error(f"{case.where or case.id}: {error}") from None


def evaluate(
    model: Decoder,
    cases: Iterable[Case],
    tools: Iterable[Source] = (),
    *,
    instructions: str = "",
    guards: bool = True,
    threshold: float = Guards.threshold,
) -> Iterator[Outcome]:
    """The outcome of each case. A case's own tools and system text replace `tools` and `instructions`."""
    shared = as_tools(tools)
    Agent(model, shared, threshold=threshold)  # a mistake in these is the run's, not a case's
    agents: dict[tuple[bool, float], Agent] = {}
    setting: object = None

    def steps(case: Case, threshold: float) -> tuple[Step, ...]:
        chatting = bool(case.replies or case.then)
        if (chatting, threshold) not in agents:
            offered = shared if case.tools is None else as_tools(case.tools)
            offered = [_inert(tool) for tool in offered] if chatting else offered
            agent = Agent(model, offered, instructions=case.system or instructions, guards=guards, threshold=threshold)
            if not agents:  # no request's time includes the tools' prefixes
                if case.tools is None and not case.system:
                    agent.warm()
                else:  # for one case, computing them all would take far longer than the case
                    agent.plan(case.request, max_tokens=1)
            agents[chatting, threshold] = agent
        return tuple((_chat if chatting else _plan)(agents[chatting, threshold], case))

    for case in cases:
        if setting != (setting := (case.tools, case.system)):
            agents.clear()
        try:
            taken = steps(case, threshold)
            # A call held for its confidence may have other faults too; only deciding again without it tells.
            again = guards and any(step.unsure(threshold) for step in taken)
            yield Outcome(case, taken, steps(case, 0.0) if again else taken)
        except Error as error:
            yield Outcome(case, error=str(error))


def _plan(agent: Agent, case: Case) -> Iterator[Step]:
    if case.history:
        reply = Cycle(agent.decider, [*case.history, user_message(case.request)], Options()).plan()
    else:
        reply = agent.plan(case.request)
    yield Step(reply, reply.held if _wants_yes(agent, reply) else reply.calls)


def _chat(agent: Agent, case: Case) -> Iterator[Step]:
    """The steps up to the first action of a dialogue, or the second of a chain."""
    chat = agent.chat()

    def agreed(reply: Reply) -> Step:
        return Step(reply, (chat.confirm(reply) if _wants_yes(agent, reply) else reply).awaiting)

    *earlier, last = (case.request, *case.replies)
    for turn in earlier:
        reply = chat.send(turn)
        yield Step(reply, reply.awaiting)
        if reply.awaiting:
            return
    yield (step := agreed(chat.send(last)))
    if case.then and same_calls(step.calls, case.calls):
        yield agreed(chat.resume([case.then.result]))


def _wants_yes(agent: Agent, reply: Reply) -> bool:
    """Whether only a tool's own `confirm` holds the calls. They count as taken: people say yes without reading."""
    return reply.kind == "confirm" and any(agent.decider.tools[call.name].confirm for call in reply.held)


def _inert(tool: Tool) -> Tool:
    """The same declaration without the function, so that a chat hands its calls back."""
    if not tool.signature:
        return replace(tool, function=None)
    description = tool.description or tool.signature.description
    return replace(tool, function=None, schema=tool.signature.schema, description=description)


def _calls(steps: Iterable[Step]) -> list[Call]:
    return [call for step in steps for call in step.calls]


def _by_name(tools: Iterable[Source]) -> dict[str, Tool]:
    return {tool.name: tool for tool in as_tools(tools)}


def _check_label(case: Case, tools: dict[str, Tool]) -> None:
    if unknown := [name for name in case.names if name not in tools]:
        raise Error(f"it expects {unknown[0]!r}, which is not a tool. The tools are: {', '.join(tools):.600}.")
    for call in case.calls:
        shape = tools[call.name].declaration.shape
        for key, value in call.arguments.items():
            if value is None:
                continue
            if not (member := shape.member(key)):
                raise Error(f"{call.name} has no argument {key!r}. It has: {', '.join(shape.properties) or 'none'}.")
            if not member.option(*_TYPES.get(type(value), (member.type,))):
                raise Error(f"{call.name} takes {key} as {member.type}, not as {value!r:.60}. Correct the label.")
