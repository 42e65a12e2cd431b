"""All that a call's values may come from: the request first, then the facts and what the request points back at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from edgecall.runtime.agent import transcript
from edgecall.runtime.agent.evidence import values
from edgecall.runtime.agent.evidence.choices import Contradicted
from edgecall.runtime.agent.evidence.slots import Slot
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.language import clock
from edgecall.runtime.agent.language.amounts import Amount, amounts
from edgecall.runtime.agent.language.lexicon import POINTERS
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.wire.records import Call, Message

_TURNS_BACK = 3  # that a request can point at


@dataclass(frozen=True)
class Grounds:
    said: Utterance
    facts: str = ""
    chosen: bool = False  # the application or the user has chosen the tool, so the words need not name it
    earlier: tuple[Utterance, ...] = ()  # the user's earlier words, the latest first, if `said` builds on them
    returned: tuple[Any, ...] = ()  # whole values in results. Words inside a result's text are not evidence
    done: tuple[Call, ...] = ()  # for this request

    @cached_property
    def amounts(self) -> list[Amount]:
        return amounts(self.said)

    def within(self, messages: Sequence[Message]) -> Grounds:
        """With what the transcript adds. Its last user message is `said`."""
        *before, start = transcript.turn_starts(messages) or [0]
        before = before[-_TURNS_BACK:] if before and builds_on(self.said, messages[start - 1]) else []
        results = [message.content for message in messages[min(before, default=start) :] if message.role == "tool"]
        return replace(
            self,
            earlier=tuple(Utterance(messages[index].content) for index in reversed(before)),
            returned=tuple(value for _, value in leaves(results)),
            done=tuple(call for calls in transcript.rounds(messages) for call in calls),
        )

    def lends(self, slot: Slot, value: Any, chance: float) -> bool:
        """Whether something other than the request gives a value."""
        if isinstance(value, bool):
            return bool(self.earlier) and _gives(Source.of(self.earlier[0]), slot, value, chance)
        if (parts := [leaf for _, leaf in leaves(value)]) and all(part in self.returned for part in parts):
            return True
        if any(_gives(Source.of(said, self.facts), slot, value, chance) for said in self.earlier):
            return True
        if not self.facts or (slot.timely and not any(self.said.find("now"))):
            return False
        # A model that lacks a name or a message copies the clock's words, such as "current time".
        facts = Source.of(Utterance(self.facts if slot.timely else clock.split(self.facts)[0]))
        if isinstance(value, int | float):  # facts are full of numbers, such as the date's
            return (found := values.find(facts, slot, by_name=True)) is not None and found.value == value
        return _gives(facts, slot, value, 0)


def builds_on(said: Utterance, previous: Message) -> bool:
    """Whether words answer a question or point back, as "and in Paris?" and "turn it off" do."""
    opening = said.starting(0, 2)
    elliptic = opening[:1] in (["and"], ["no"], ["now"], ["actually"]) or opening[1:] == ["about"]
    asked = previous.role == "assistant" and previous.content.rstrip().endswith(("?", "？"))
    return elliptic or asked or said.foreign or any(word.folded in POINTERS and not word.quote for word in said.words)


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """The strings and numbers in a JSON value, each with its key."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from leaves(item, name)
    elif value is not None and not isinstance(value, bool):
        yield key, value


def _gives(source: Source, slot: Slot, value: Any, chance: float) -> bool:
    try:
        return (found := values.support(source, slot, value, chance)) is not None and found.value == value
    except Contradicted:
        return False
