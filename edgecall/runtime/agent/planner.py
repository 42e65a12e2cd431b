"""Finds the calls for a request, under the guards: which tools the model sees, and what is tried if it fails."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from edgecall.runtime.agent import chains, transcript, validation
from edgecall.runtime.agent.catalogue import Catalogue
from edgecall.runtime.agent.grounds import Grounds
from edgecall.runtime.agent.guards import Guards, Inspector
from edgecall.runtime.agent.naming import HINTED, Naming, Part, alone
from edgecall.runtime.agent.records import Objection, Step
from edgecall.runtime.agent.toolbox import OnText, Toolbox
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.agent.writer import Writer
from edgecall.runtime.wire.formats import MODES
from edgecall.runtime.wire.records import Message

_GROUPS_TRIED = 4  # for a request that names no tool
_MOST_PARTS = 6  # that are put to the model one by one
_SURE = 0.6  # the confidence from which no other group is tried


class Planner:
    def __init__(self, tools: Mapping[str, Tool], naming: Naming, catalogue: Catalogue, guards: Guards) -> None:
        self._tools = tools
        self._naming = naming
        self._catalogue = catalogue
        self._guards = guards
        self._inspector = Inspector(tools, naming)

    def view(self, messages: Sequence[Message], tool_choice: str) -> tuple[Toolbox, Sequence[Message]]:
        """The tools and the transcript of the model's first try."""
        if tool_choice not in MODES:
            return self._catalogue.among_others(tool_choice), messages
        if rounds := transcript.rounds(messages):
            return self._catalogue.among_others(rounds[-1][-1].name), messages
        said = self._naming.read(transcript.request(messages))
        if tool_choice != "none" and (chain := chains.split(said, self._naming, self._tools)):
            messages, said = [*messages[:-1], Message("user", chain.head)], self._naming.read(chain.head)
        return self._ranked(Grounds(said).within(messages))[0], messages

    def step(self, writer: Writer, messages: Sequence[Message], on_text: OnText) -> Step:
        """The calls for the user's latest words, or those that the model adds after results."""
        toolbox, messages = self.view(messages, writer.options.tool_choice)
        grounds = self._grounds(writer, transcript.request(messages)).within(messages)
        if grounds.done or writer.options.tool_choice not in ("auto", "required"):
            return self.attempt(writer, toolbox, messages, grounds, on_text)
        parts = self._naming.parts(grounds.said)
        if not any(part.tool for part in parts):
            return self._search(writer, messages, grounds, on_text)
        apart = any(self._catalogue.among_others(part.tool) is not toolbox for part in parts)
        second = self._by_parts(writer, messages, grounds, parts, None) if apart else None
        if second and self._is_sound(second):
            return second
        first = self.attempt(writer, toolbox, messages, grounds)
        if first.refused or (self._is_sound(first) and not self._left_out(first, grounds, parts)):
            return first
        second = second if apart else self._by_parts(writer, messages, grounds, parts, first)
        return second if second and (self._is_sound(second) or not self._is_sound(first)) else first

    def link(self, writer: Writer, messages: Sequence[Message], link: chains.Link, results: Sequence[Any]) -> Step:
        """The call for a part of a request that waited for these results. It has none if it asks for no tool."""
        own = self._naming.read(f"{link.before} {link.noun} {link.after}")
        done = {call.name for call in transcript.latest_round(messages)[0]}
        scores = {name: score for name, score in self._naming.scores(own.words).items() if name not in done}
        named = max((name for name in scores if scores[name] >= HINTED), key=scores.__getitem__, default="")
        if not (filled := chains.fill(link, results, as_text=self._naming.writes(named))):
            return Step(objections=(Objection("The result has no one value for the next step."),) if named else ())
        step = self.afresh(writer, messages, filled.request)
        calls = [call for call in step.calls if call.name not in done]
        if len(calls) != 1 or len(step.calls) != 1:
            return Step(objections=(Objection("The model wrote no call for the next step."),) if named else ())
        call, tool = calls[0], self._tools[calls[0].name]
        arguments = chains.completed(tool, call.arguments, filled)
        if arguments is None or not (
            scores.get(call.name, 0) >= HINTED or (len(arguments) > 1 and not step.objections)
        ):
            return Step(objections=(Objection("The next step does not use the result."),) if named else ())
        call = replace(call, arguments=arguments)
        faults = (*(each for each in step.objections if not each.call), *validation.objections(tool, call))
        return replace(step, calls=(call,), objections=faults, verbatim="")

    def attempt(
        self, writer: Writer, toolbox: Toolbox, messages: Sequence[Message], grounds: Grounds, on_text: OnText = None
    ) -> Step:
        return self._inspector.inspect(writer.write(toolbox, messages, on_text), grounds)

    def afresh(self, writer: Writer, messages: Sequence[Message], text: str) -> Step:
        """The step for a request that has nothing to do with the turns before it."""
        return self.step(writer, _asking(messages, text), None)

    def ask_for(self, writer: Writer, messages: Sequence[Message], name: str, text: str) -> Step:
        """The values that the model finds in a text for a tool that is already chosen."""
        grounds = replace(self._grounds(writer, text), chosen=True)
        asking = _asking(messages, f"{spoken(name)} {text}")
        return self.attempt(writer.choosing(name), self._catalogue.by_itself(name), asking, grounds)

    def _grounds(self, writer: Writer, text: str) -> Grounds:
        return Grounds(self._naming.read(text), writer.options.facts, chosen=writer.options.tool_choice != "auto")

    def _ranked(self, grounds: Grounds) -> list[Toolbox]:
        words = grounds.said.words
        told = words[: self._naming.reported(grounds.said, range(len(words)))] if words else []
        if grounds.earlier and not self._naming.best(told):
            told = told + grounds.earlier[0].words
        return self._catalogue.ranked(self._naming.scores(told))

    def _search(self, writer: Writer, messages: Sequence[Message], grounds: Grounds, on_text: OnText) -> Step:
        """The surest step that any group gives."""
        groups, steps = self._ranked(grounds)[:_GROUPS_TRIED], []
        for toolbox in groups:
            steps.append(step := self.attempt(writer, toolbox, messages, grounds, None if groups[1:] else on_text))
            if step.refused or (self._is_sound(step) and step.confidence >= _SURE):
                return step
        return steps[0]

    def _by_parts(
        self, writer: Writer, messages: Sequence[Message], grounds: Grounds, parts: Sequence[Part], first: Step | None
    ) -> Step | None:
        """Each part as a request of its own, with only the tool that it names. None unless that gives calls."""
        said = grounds.said
        wanted = [part for part in parts if self._is_wish(grounds, part)]
        if not 0 < len(wanted) <= _MOST_PARTS or said.withdrawal is not None:
            return None
        if any(word.mood == "conditional" for word in said.words):
            return None
        steps = []
        for part in wanted:
            text = alone(said, part.words)
            own = replace(grounds, said=self._naming.read(text)) if parts[1:] else grounds
            step = Step()
            for toolbox in dict.fromkeys(
                [self._catalogue.among_others(part.tool), self._catalogue.by_itself(part.tool)]
            ):
                seen = (
                    first
                    and not parts[1:]
                    and toolbox is self._ranked(grounds)[0]
                    and not transcript.turn_starts(messages)[1:]
                )
                if not seen and not self._is_sound(step) and not step.refused:
                    step = self.attempt(writer, toolbox, _asking(messages, text), own)
            if not step.calls or any(not each.call for each in step.objections):
                return None
            steps.append(step)
        joined = Step(
            calls=tuple(call for step in steps for call in step.calls),
            objections=tuple(each for step in steps for each in step.objections),
            confidence=math.prod(step.confidence for step in steps),
        )
        return joined if len({repr(call) for call in joined.calls}) == len(joined.calls) or not steps[1:] else None

    def _is_wish(self, grounds: Grounds, part: Part) -> bool:
        words = grounds.said.words[part.words.start : part.words.stop]
        return self._naming.scores(word for word in words if word.mood in ("", "question"))[part.tool] >= HINTED

    def _left_out(self, step: Step, grounds: Grounds, parts: Sequence[Part]) -> bool:
        """Whether a part names a tool in words that the calls do not account for."""
        for part in parts:
            words = grounds.said.words[part.words.start : part.words.stop]
            left = [word for word in words if word.start in step.unexplained and word.mood in ("", "question")]
            if self._naming.best(left) == part.tool:
                return True
        return False

    def _is_sound(self, step: Step) -> bool:
        return bool(step.calls) and not step.objections and step.confidence >= self._guards.threshold


def _asking(messages: Sequence[Message], text: str) -> list[Message]:
    """A transcript with the same system text, and no other words than these."""
    return [*transcript.system(messages), Message("user", text)]
