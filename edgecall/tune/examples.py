"""Labelled cases as examples: a transcript, and what the model should write after it."""

import json
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from edgecall.bench.cases import Case
from edgecall.bench.eval.runner import check_labels
from edgecall.bench.scoring import same_calls
from edgecall.runtime.agent import validation
from edgecall.runtime.agent.results import Result
from edgecall.runtime.agent.tools import Tool, as_tools
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call, Message

_HELD_SHARE, _MOST_HELD = 10, 200  # one request in ten is held out
_MOST_FAULTS = 20  # that one message lists
_REFUSAL = "Sorry, I cannot help with that."


@dataclass(frozen=True, eq=False)
class Setting:
    """What an agent is made with. Only examples of one setting can share a prefix."""

    tools: dict[str, Tool]
    instructions: str


@dataclass(frozen=True, eq=False)
class Example:
    setting: Setting
    messages: tuple[Message, ...]
    calls: tuple[Call, ...]
    where: str
    text: str = _REFUSAL  # what is written if there are no calls
    name_only: bool = False  # the arguments are unknown, so the label ends after the tool's name

    @property
    def names(self) -> tuple[str, ...]:
        """The tools that must be shown."""
        earlier = (call for message in self.messages for call in message.calls if call.name in self.setting.tools)
        return tuple(dict.fromkeys(call.name for call in (*self.calls, *earlier)))

    @property
    def wording(self) -> str:
        """What near-duplicates have in common: the first request, without case, spacing and punctuation."""
        request = next(message.content for message in self.messages if message.role == "user")
        return re.sub(r"[\W_]+", "", request.casefold())


def gather(cases: Iterable[Case], tools: Sequence[Tool], instructions: str) -> list[Example]:
    """Those of the cases, without repeats, and those of the tools' example phrases. Bad rows are refused together."""
    settings = {repr((None, instructions)): Setting({tool.name: tool for tool in tools}, instructions)}
    examples, faults, seen = _phrases(*settings.values()), [], dict[str, Case]()
    for case in cases:
        key = repr((case.tools, system := case.system or instructions))
        try:
            check_labels([case], tools)
            first = seen.setdefault(repr((key, case.history, case.request.strip(), case.replies, case.then)), case)
            if first is case:
                if key not in settings:
                    settings[key] = Setting({tool.name: tool for tool in _tools(case, tools)}, system)
                examples += _examples(case, settings[key])
            elif not same_calls(first.calls, case.calls):
                raise Error(f"{case.where}: {first.where} has the same request with other calls. Correct one.")
        except Error as error:
            faults.append(str(error))
    refuse(faults)
    if not examples:
        raise Error(
            "There is nothing to train on. Give labelled requests with --data FILE, or `examples` on the tools."
        )
    return examples


def refuse(faults: Sequence[str]) -> None:
    if faults:
        more = [f"... and {len(faults) - _MOST_FAULTS} more."] if faults[_MOST_FAULTS:] else []
        raise Error("\n".join([*faults[:_MOST_FAULTS], *more]))


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Those to train on and those held out. No wording is in both, and none that the prompt shows is held out."""
    phrases = {example.wording for example in examples if example.name_only and not example.messages[1:]}
    wordings = sorted({example.wording for example in examples} - phrases)
    held = set(random.Random(0).sample(wordings, min(_MOST_HELD, len(wordings) // _HELD_SHARE)))
    return [each for each in examples if each.wording not in held], [each for each in examples if each.wording in held]


def endings(examples: Sequence[Example]) -> list[Example]:
    """Some of the calls with results, for a model that has yet to learn that its turn ends after them."""
    whole = [example for example in examples if example.calls and not example.name_only]
    return [
        replace(example, messages=_answered(example, {"status": "ok"}), calls=(), text="Done.")
        for example in whole[::6]
    ]


def _answered(example: Example, result: object) -> tuple[Message, ...]:
    results = (Result(call, result).message for call in example.calls)
    return (*example.messages, Message("assistant", calls=example.calls), *results)


def _tools(case: Case, shared: Sequence[Tool]) -> Sequence[Tool]:
    try:
        return shared if case.tools is None else as_tools(case.tools)
    except Error as error:
        raise Error(f"{case.where}: {error}") from None


def _phrases(setting: Setting) -> list[Example]:
    return [
        Example(setting, (Message("user", text),), (Call(name, {}),), f"Tool {name!r}, example {text!r:.60}", "", True)
        for name, tool in setting.tools.items()
        for text in tool.examples
        if text.strip()
    ]


def _examples(case: Case, setting: Setting) -> Iterator[Example]:
    if case.answers == ():
        raise Error(f'{case.where}: its label accepts any call. Write the one to learn, under "calls".')
    if unknown := [name for name in case.names if name not in setting.tools]:  # `check_labels` trusts BFCL
        raise Error(f"{case.where}: it expects {unknown[0]!r}, which is not among its tools. Correct the label.")
    calls = tuple(validation.without_nulls(setting.tools[call.name], call) for call in case.calls)
    messages = [*case.history, Message("user", case.request)]
    for reply in case.replies:
        messages += [Message("assistant", _question(calls, reply, setting)), Message("user", reply)]
    yield (example := Example(setting, tuple(messages), calls, case.where))
    if then := case.then:
        yield Example(setting, _answered(example, then.result), (Call(then.name, {}),), case.where, name_only=True)


def _question(calls: Sequence[Call], reply: str, setting: Setting) -> str:
    """A dialogue holds only the user's side. This is what the agent asks for the value that a reply gives."""
    for call in calls:
        tool = setting.tools[call.name]
        for key in tool.declaration.shape.properties:
            if json.dumps(call.arguments.get(key), ensure_ascii=False).strip('"').casefold() in reply.casefold():
                return tool.question(key)
    return "Could you tell me more?"
