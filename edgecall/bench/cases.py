"""Labelled cases: a request and the calls that it should lead to. Read from a file, or from the packaged workloads."""

import json
import os
import random
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from edgecall.bench import bfcl
from edgecall.bench.rows import read_rows
from edgecall.runtime.agent.tools import folded
from edgecall.runtime.agent.transcript import user_message
from edgecall.runtime.errors import Error
from edgecall.runtime.text import to_wire
from edgecall.runtime.wire.dialects import MAX_DEPTH
from edgecall.runtime.wire.messages import read_messages
from edgecall.runtime.wire.records import Call, Message, check_name

_FOLDER = Path(__file__).parent / "workloads"
# Per workload: its stretch of tools.jsonl, and its file of cases.
WORKLOADS = {
    "tools12": (slice(12), "requests"),
    "tools40": (slice(40), "requests"),
    "tools120": (slice(120), "requests"),
    "second12": (slice(40, 52), "second"),
    "dialogues": (slice(12), "dialogues"),
    "chains": (slice(20), "chains"),
}


class Then(NamedTuple):
    """The second step of a chain: once the first call has returned `result`, `name` is called with `contains`."""

    result: Any
    name: str
    contains: Any


@dataclass(frozen=True)
class Case:
    """One labelled request."""

    request: str
    calls: tuple[Call, ...]  # expected; none if nothing should be done. Of a chain, the first step
    id: str = ""
    kind: str = ""
    tools: tuple[dict[str, Any], ...] | None = None  # its own declarations, in place of the run's
    system: str = ""
    history: tuple[Message, ...] = ()  # what was said before the request
    replies: tuple[str, ...] = ()  # a dialogue's later turns; `calls` are due after the last
    then: Then | None = None
    answers: tuple[Call, ...] | None = None  # BFCL's label, of which `calls` is one instance; empty: any call is right
    where: str = field(default="", compare=False)  # the file and line, for messages

    @property
    def expects_action(self) -> bool:
        return bool(self.calls) or self.answers is not None

    @property
    def names(self) -> list[str]:
        """The tools that it expects, in order."""
        return [call.name for call in self.calls] + ([self.then.name] if self.then else [])

    def to_row(self) -> dict[str, Any]:
        """The case as a row of our JSON Lines."""
        calls = [call_row(call) for call in self.calls]
        row: dict[str, Any] = {"id": self.id, "kind": self.kind}
        row |= {"turns": [self.request, *self.replies]} if self.replies else {"request": self.request}
        if self.then:
            row |= {"first": calls[0], "result": self.then.result}
            row |= {"then": self.then.name, "then_contains": self.then.contains}
        elif self.answers != ():  # "any call" is no label to train on, so it is left for a person to write
            row["calls"] = calls
        row |= {"system": self.system} if self.system else {}
        row |= {"history": [_message_row(message) for message in self.history]} if self.history else {}
        return row | ({} if self.tools is None else {"tools": list(self.tools)})


class Workload(NamedTuple):
    tools: list[dict[str, Any]]  # in OpenAI's form
    cases: list[Case]


def builtin(name: str = "tools12") -> Workload:
    """One of `WORKLOADS`, with the cases that its tools can serve."""
    if name not in WORKLOADS:
        raise Error(f"There is no built-in workload {name!r}. Choose one of: {', '.join(WORKLOADS)}.")
    stretch, file = WORKLOADS[name]
    tools = [row for _, row in read_rows(_FOLDER / "tools.jsonl")][stretch]
    offered = {tool["name"] for tool in tools}
    cases = [case for case in read_cases(_FOLDER / f"{file}.jsonl") if offered.issuperset(case.names)]
    return Workload([{"type": "function", "function": tool} for tool in tools], cases)


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases in our JSON Lines, a CSV file, rows of chat messages such as Mobile Actions', or BFCL's questions."""
    file = Path(path).expanduser()
    truths = cache(partial(bfcl.ground_truths, file))
    cases = []
    try:
        for line, row in read_rows(file):
            try:
                cases.append(replace(_case(row, f"line-{line}", truths), where=f"{file}: line {line}"))
            except Error as error:
                raise Error(f"line {line}: {error}") from None
    except Error as error:
        raise Error(f"{file}: {error}") from None
    if not cases:
        raise Error(f'{file} has no cases. Write one a line, as {{"request": "...", "calls": [...]}}.')
    return cases


def sample[T](items: Sequence[T], count: int | None) -> list[T]:
    """Up to `count` of them, in their order, and the same ones each time."""
    kept = random.Random(0).sample(range(len(items)), min(count or len(items), len(items)))
    return [items[at] for at in sorted(kept)]


def call_row(call: Call) -> dict[str, Any]:
    return {"name": call.name, "arguments": call.arguments}


def _message_row(message: Message) -> dict[str, Any]:
    extras = {"name": message.name, "tool_calls": [call_row(call) for call in message.calls]}
    return {"role": message.role, "content": message.content} | {key: value for key, value in extras.items() if value}


def _case(entry: dict[str, Any], default_id: str, truths: Callable[[], Mapping[str, Any]]) -> Case:
    _check_depth(entry)
    try:
        to_wire(json.dumps(entry, ensure_ascii=False, allow_nan=False))
    except ValueError:
        raise Error("it holds NaN or an infinite number, which no call can. Correct it.") from None
    if len(row := folded(entry)) < len(entry):
        raise Error("it has one key in two spellings. Remove one.")
    tools = row.get("tools")
    if isinstance(row.get("question"), list):
        case, tools = _from_bfcl(row, truths), row.get("function")
    elif "messages" in row:
        case = _from_exchange(_messages(row["messages"]))
    else:
        case = _from_ours(row)
    for text in (case.request, *case.replies):
        user_message(text)
    if tools is not None and not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise Error("its tools must be a list of declarations.")
    return replace(
        case,
        id=default_id if row.get("id") is None else str(row["id"]),
        kind=unicodedata.normalize("NFC", str(row.get("kind") or case.kind or _kind(case))).strip().lower(),
        tools=None if tools is None else tuple(tools),
    )


def _check_depth(row: Any) -> None:
    level = [row]
    for _ in range(3 * MAX_DEPTH):  # a level of a schema takes two of JSON
        values = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [value for group in values for value in group if isinstance(value, dict | list)]):
            return
    raise Error(f"it is nested over {3 * MAX_DEPTH} levels deep. Flatten it.")


def _kind(case: Case) -> str:
    if case.replies or case.then:
        return "chain" if case.then else "dialogue"
    return ("none", "single", "parallel")[min(len(case.calls), 2)]


def _from_ours(row: Mapping[str, Any]) -> Case:
    turns = row.get("turns", [row["request"]] if "request" in row else [])
    if not isinstance(turns, list) or not turns:
        raise Error('it has no "request", nor a list of "turns". Give the words of the user.')
    labels = [row[key] for key in ("calls", "call", "first") if key in row]
    if len(labels) != 1:
        raise Error('give the expected "calls" once: a list, which is [] if nothing should be done.')
    if not isinstance(system := row.get("system") or "", str):
        raise Error('its "system" must be text.')
    history = tuple(_messages(row.get("history") or []))
    case = Case(turns[0], _calls(labels[0]), system=system, history=history, replies=tuple(turns[1:]))
    if "then" in row or "first" in row:
        if not row.keys() >= {"result", "then", "thencontains"} or len(case.calls) != 1 or case.replies:
            raise Error('a chain has one "request", one "first" call, its "result", "then" and "then_contains".')
        case = replace(case, then=Then(row["result"], check_name(row["then"]), row["thencontains"]))
    if history and (case.then or case.replies):
        raise Error('a dialogue or a chain cannot have a "history". Remove it.')
    return case


def _calls(label: Any) -> tuple[Call, ...]:
    entries = label if isinstance(label, list) else [] if label is None else [label]
    entries = [folded(entry) if isinstance(entry, dict) else {} for entry in entries]
    if not all(entry and entry.keys() <= {"name", "arguments", "function", "id", "type"} for entry in entries):
        raise Error(f'write each call as {{"name": "...", "arguments": {{...}}}}, not as in {label!r:.80}.')
    try:
        return read_messages([{"role": "assistant", "tool_calls": entries}])[0].calls
    except Error as error:
        raise Error(str(error).removeprefix("Message 1: ")) from None


def _messages(entries: Any) -> list[Message]:
    if not isinstance(entries, list):
        raise Error("its messages must be a list.")
    return read_messages(entries)


def _from_exchange(messages: list[Message]) -> Case:
    """The user's last words are the request, and the assistant's next message is the label."""
    last = max((at for at, message in enumerate(messages) if message.role == "user"), default=len(messages))
    if [message.role for message in messages[last : last + 2]] != ["user", "assistant"]:
        raise Error("its messages must hold the user's request and then the assistant's calls or answer.")
    system = "\n\n".join(message.content for message in messages[:last] if message.role == "system")
    history = tuple(message for message in messages[:last] if message.role != "system")
    return Case(messages[last].content, messages[last + 1].calls, system=system, history=history)


def _from_bfcl(row: Mapping[str, Any], truths: Callable[[], Mapping[str, Any]]) -> Case:
    turns, category = row["question"], re.sub(r"_[\d-]+$", "", str(row.get("id")))
    if len(turns) != 1 or "function" not in row or "java" in category:
        raise Error("only BFCL's single-turn categories for Python can be scored. Choose one, such as live_simple.")
    case = replace(_from_exchange([*_messages(turns[0]), Message("assistant")]), kind=category)
    if "relevance" in category:
        return case if "irrelevance" in category else replace(case, answers=())
    answers = bfcl.answers(row["groundtruth"] if "groundtruth" in row else truths().get(str(row.get("id"))))
    return replace(
        case, calls=tuple(Call(each.name, bfcl.example(each.arguments)) for each in answers), answers=answers
    )
