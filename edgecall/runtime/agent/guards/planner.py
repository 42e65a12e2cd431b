"""Finds the calls for a request, under the guards: which tools the model sees, and what is tried if it fails."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from edgecall.runtime.agent import transcript
from edgecall.runtime.agent.catalogue import Catalogue
from edgecall.runtime.agent.guards import Guards, chains
from edgecall.runtime.agent.guards.grounds import Grounds
from edgecall.runtime.agent.guards.inspector import Inspector
from edgecall.runtime.agent.language.lexicon import VAGUE
from edgecall.runtime.agent.language.utterance import Word
from edgecall.runtime.agent.naming import HINTED, Naming, Part, alone
from edgecall.runtime.agent.records import Objection, Options, Step
from edgecall.runtime.agent.toolbox import OnText, Toolbox
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.agent.writer import Writer
from edgecall.runtime.wire.formats import MODES
from edgecall.runtime.wire.records import Message

_ASKING = ("", "question")  # the moods in which words ask for something
_FREE = ("auto", "required")  # the values of tool_choice that leave the tool open
_GROUPS_TRIED = 4  # for a request that names no tool
_MOST_PARTS = 6  # that are put to the model one by one
_SURE = 0.6  # the confidence from which no other group is tried


class View(NamedTuple):
    toolbox: Toolbox
    messages: Sequence[Message]
    grounds: Grounds


class Planner:
    def __init__(self, tools: Mapping[str, Tool], naming: Naming, catalogue: Catalogue) -> None:
        self._tools = tools
        self._naming = naming
        self._catalogue = catalogue
        self._inspector = Inspector(tools, naming)

    def view(self, messages: Sequence[Message], options: Options) -> View:
        """What the model is shown at its first try."""
        said, rounds = self._naming.read(transcript.request(messages)), transcript.rounds(messages)
        choice = options.tool_choice
        if not rounds and choice in _FREE and (chain := chains.split(said, self._naming, self._tools)):
            messages, said = [*messages[:-1], Message("user", chain.head)], self._naming.read(chain.head)
        grounds = Grounds(said, options.facts, chosen=choice != "auto").within(messages)
        name = choice if choice not in MODES else rounds[-1][-1].name if rounds else ""
        return View(self._catalogue.among_others(name) if name else self._ranked(grounds)[0], messages, grounds)

    def step(self, writer: Writer, messages: Sequence[Message], on_text: OnText) -> Step:
        """The calls for the user's latest words, or those that the model adds after results."""
        toolbox, messages, grounds = self.view(messages, writer.options)
        if grounds.done or writer.options.tool_choice not in _FREE:
            return self.attempt(writer, toolbox, messages, grounds, on_text)
        parts = self._naming.parts(grounds.said)
        if not any(part.tool for part in parts):
            found = self._search(writer, messages, grounds, on_text)
            return self._completed(writer, messages, grounds, [], found) if _is_sound(found) else found
        wishes = self._wishes(grounds, parts) if writer.options.parallel or len(parts) == 1 else []
        apart = any(self._catalogue.among_others(part.tool) is not toolbox for part in wishes)
        second = self._by_parts(writer, messages, grounds, wishes) if apart else None
        if second and _is_sound(second):
            return second
        first = self.attempt(writer, toolbox, messages, grounds, None if wishes else on_text)
        settled = first.refused and all(part.tool == call.name for part in wishes for call in first.calls)
        if settled or (first.only_lacks_values and not self._has_more(first, grounds)):
            return first
        if _is_sound(first):
            return self._completed(writer, messages, grounds, wishes, first)
        tried = None if transcript.turn_starts(messages)[1:] or parts[1:] else toolbox
        second = second if apart else self._by_parts(writer, messages, grounds, wishes, tried)
        return second if second and not _loses_values(first, second) else first

    def attempt(
        self, writer: Writer, toolbox: Toolbox, messages: Sequence[Message], grounds: Grounds, on_text: OnText = None
    ) -> Step:
        return self._inspector.inspect(writer.write(toolbox, messages, on_text), grounds, trained=writer.trained)

    def afresh(self, writer: Writer, messages: Sequence[Message], text: str) -> Step:
        """The step for a request that has nothing to do with the turns before it."""
        return self.step(writer, _asking(messages, text), None)

    def ask_for(self, writer: Writer, messages: Sequence[Message], name: str, text: str) -> Step:
        """The values that the model finds in a text for a tool that is already chosen."""
        grounds = Grounds(self._naming.read(text), writer.options.facts, chosen=True)
        asking = _asking(messages, f"{spoken(name)} {text}")
        return self.attempt(writer.choosing(name).leading_to(name), self._catalogue.by_itself(name), asking, grounds)

    def _ranked(self, grounds: Grounds) -> list[Toolbox]:
        words = grounds.said.words
        told = words[: self._naming.reported(grounds.said, range(len(words)))] if words else []
        if grounds.earlier and not self._naming.best(told):
            told = told + grounds.earlier[0].words
        return self._catalogue.ranked(self._naming.scores(told))

    def _search(self, writer: Writer, messages: Sequence[Message], grounds: Grounds, on_text: OnText) -> Step:
        """The surest step that any group gives."""
        groups, steps = self._ranked(grounds)[:_GROUPS_TRIED], list[Step]()
        for toolbox in groups:
            writer = writer.only_if(_SURE) if steps else writer
            steps.append(step := self.attempt(writer, toolbox, messages, grounds, None if groups[1:] else on_text))
            if step.refused or (_is_sound(step) and step.confidence >= _SURE):
                return step
        return steps[0]

    def _by_parts(
        self,
        writer: Writer,
        messages: Sequence[Message],
        grounds: Grounds,
        parts: Sequence[Part],
        tried: Toolbox | None = None,
    ) -> Step | None:
        """Each part as a request of its own: among other tools, then with only its own. None unless all give calls."""
        steps = []
        for part in parts:
            text = alone(grounds.said, part.words)
            own, step = replace(grounds, said=self._naming.read(text)), Step()
            shown = dict.fromkeys([self._catalogue.among_others(part.tool), self._catalogue.by_itself(part.tool)])
            for toolbox in shown:
                if (toolbox is not tried or not writer.trained) and not (_is_sound(step) or step.refused):
                    step = self.attempt(writer.leading_to(part.tool), toolbox, _asking(messages, text), own)
            if not (_is_sound(step) or step.only_lacks_values):
                return None
            steps.append(step)
        return _joined(steps)

    def _completed(
        self, writer: Writer, messages: Sequence[Message], grounds: Grounds, parts: Sequence[Part], step: Step
    ) -> Step:
        """With calls for the parts that name a tool in words which the step does not account for."""
        left_out = [part for part in parts if self._naming.best(self._left(step, grounds, part.words)) == part.tool]
        if not writer.options.parallel:
            return step
        if not left_out:
            return self._with_afterthought(writer, messages, grounds, step)
        more = self._by_parts(writer, messages, grounds, left_out)
        # Without an "and", the words may only be a reason, as in "no music, so turn on the radio".
        listed = all(grounds.said.words[part.words.start].folded in ("and", "then") for part in left_out)
        return (more and (listed or _is_sound(more)) and _joined([step, more])) or step

    def _with_afterthought(self, writer: Writer, messages: Sequence[Message], grounds: Grounds, step: Step) -> Step:
        """A last "and a latte" or "and in Rome" that no call accounts for is done too, or else nothing is."""
        clause = grounds.said.clauses[-1]
        words = grounds.said.words[clause.start : clause.stop]
        left = [word for word in self._left(step, grounds, clause) if word.folded not in VAGUE]
        ignored = left and all(word.filler or word.start in step.unexplained for word in words)
        if not (ignored and clause.start and words[0].folded == "and" and words[1:]):
            return step
        elliptic = words[1].folded in ("in", "to", "for")
        lead = f"{spoken(step.calls[-1].name)} " * elliptic
        more = self.afresh(writer, messages, lead + alone(grounds.said, clause))
        if _is_sound(more) and more.confidence >= _SURE:
            return _joined([step, more]) or step
        thing = elliptic or words[1].folded in ("a", "an") or not any(word.text.islower() for word in left)
        return replace(step, objections=(Objection("The calls leave out the end of the request."),)) if thing else step

    def _wishes(self, grounds: Grounds, parts: Sequence[Part]) -> list[Part]:
        """The parts that can be put to the model by themselves: none, if one qualifies another."""
        said = grounds.said
        if said.withdrawal is not None or any(word.mood == "conditional" for word in said.words):
            return []
        asking = [[word for word in said.words[p.words.start : p.words.stop] if word.mood in _ASKING] for p in parts]
        wishes = [p for p, words in zip(parts, asking, strict=True) if self._naming.scores(words)[p.tool] >= HINTED]
        return wishes if len(wishes) <= _MOST_PARTS else []

    def _left(self, step: Step, grounds: Grounds, words: range) -> list[Word]:
        said = grounds.said.words[words.start : words.stop]
        return [word for word in said if word.start in step.unexplained and word.mood in _ASKING and not word.filler]

    def _has_more(self, step: Step, grounds: Grounds) -> bool:
        """Whether the request has words in which another try could find the values that a step lacks."""
        return any(word.folded not in VAGUE for word in self._left(step, grounds, range(len(grounds.said.words))))


def _is_sound(step: Step) -> bool:
    """By the default threshold, so that the application's is only a last cut, whose effect `eval` can plot."""
    return bool(step.calls) and not step.objections and step.confidence >= Guards.threshold


def _loses_values(first: Step, second: Step) -> bool:
    """Whether a second try at the same tools leaves out an argument for which the first found evidence."""
    ours, theirs = ({(call.name, key) for call in step.calls for key in call.arguments} for step in (first, second))
    return any(name == call.name for name, _ in ours - theirs for call in second.calls)


def _joined(steps: Sequence[Step]) -> Step | None:
    """Several steps as one, unless two of them make the same call."""
    made = [[(call.name, call.arguments) for call in step.calls] for step in steps]  # ids only number a step's calls
    if not steps or any(call in other for one, other in itertools.combinations(made, 2) for call in one):
        return None
    return Step(
        calls=tuple(call for step in steps for call in step.calls),
        objections=tuple(each for step in steps for each in step.objections),
        confidence=math.prod(step.confidence for step in steps),
    )


def _asking(messages: Sequence[Message], text: str) -> list[Message]:
    """A transcript with the same system text, and no other words than these."""
    return [*transcript.system(messages), Message("user", text)]
