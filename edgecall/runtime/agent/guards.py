"""Doubts about calls that are valid but may not be what the user asked for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from edgecall.runtime.agent import intent, validation
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.grounds import Grounds
from edgecall.runtime.agent.language.utterance import Word
from edgecall.runtime.agent.naming import HINTED, NAMED, Naming
from edgecall.runtime.agent.records import Objection, Step
from edgecall.runtime.agent.review import Checked
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.errors import Error

# The probability that the model must give a tool which no word points at: with a value from the request, and without.
_UNNAMED, _UNNAMED_AND_BARE = 0.4, 0.95


@dataclass(frozen=True)
class Guards:
    """The settings of the checks that `Agent(guards=False)` leaves out."""

    threshold: float = 0.15

    def __post_init__(self) -> None:
        if not (isinstance(self.threshold, int | float) and 0 <= self.threshold <= 1):
            raise Error(f"The threshold is a confidence from 0 to 1, not {self.threshold!r}.")

    def objections(self, confidence: float) -> Iterator[Objection]:
        if confidence < self.threshold:
            yield Objection(f"The confidence, {confidence:.2f}, is below the threshold of {self.threshold:.2f}.")


class Inspector:
    """Turns the step that the model wrote into the one that the user's words bear out."""

    def __init__(self, tools: Mapping[str, Tool], naming: Naming) -> None:
        self._tools = tools
        self._naming = naming

    def inspect(self, step: Step, grounds: Grounds) -> Step:
        if not step.calls or any(not each.call for each in step.objections):
            return step
        checked = self._distinct(self._gathered(step, grounds), grounds)
        taken = {index for each in checked for index in each.words}
        rest = [word for index, word in enumerate(grounds.said.words) if index not in taken]
        names = {each.tool.name for each in checked} | {call.name for call in grounds.done}
        unexplained = [word for word in rest if word.meant and names.isdisjoint(self._naming.pulls(word))]
        refusals = [Objection(reason) for each in checked if (reason := self._refusal(each, grounds, rest))]
        doubts = [Objection(reason) for each in checked if (reason := self._doubt(each, grounds, rest, unexplained))]
        faults = [
            fault for each in checked for fault in [*each.objections, *validation.objections(each.tool, each.call)]
        ]
        calls = tuple(each.call for each in checked)
        return replace(
            step,
            calls=calls,
            objections=(*refusals, *doubts, *faults),
            confidence=math.prod(each.confidence for each in checked),
            verbatim=step.verbatim if calls == step.calls else "",
            refused=bool(refusals),
            unexplained=frozenset(word.start for word in unexplained),
        )

    def _gathered(self, step: Step, grounds: Grounds) -> list[Checked]:
        """Calls to one tool may share words, as in "60 euros to dollars and to yen". Calls to two may not."""
        checked: list[Checked] = []
        for call, chances in zip(step.calls, step.chances, strict=True):
            taken = {index for other in checked if other.tool.name != call.name for index in other.words}
            source = Source(grounds.said, grounds.facts, taken, self._place(call.name, grounds, checked))
            checked.append(each := Checked(self._tools[call.name], call, chances, source))
            each.gather(grounds)
        for each in checked:
            each.complete({index for other in checked for index in other.words})
        return checked

    def _place(self, name: str, grounds: Grounds, earlier: Sequence[Checked]) -> int:
        """The word that names a tool best, in a clause that no earlier call has served if there is one."""
        words = grounds.said.words
        served = {words[each.source.near].clause for each in earlier if words}
        pulls = [self._naming.pulls(w).get(name, 0) * (0.1 if w.clause in served or not w.meant else 1) for w in words]
        return max(range(len(words)), key=pulls.__getitem__, default=0)

    def _distinct(self, checked: Sequence[Checked], grounds: Grounds) -> list[Checked]:
        """Without the copies of a call that the user did not ask for, as one does with "two dice"."""
        kept: list[Checked] = []
        for each in checked:
            same = validation.identity(each.tool, each.call)
            made = sum(validation.identity(other.tool, other.call) == same for other in kept)
            if made < (self._times_asked(each, grounds) if made else 1):
                kept.append(each)
        return kept

    def _times_asked(self, each: Checked, grounds: Grounds) -> float:
        words, source = grounds.said.words, each.source
        counts = [
            amount.value
            for amount in source.amounts
            if source.is_free(amount.words) and not amount.unit and source.distance(amount.words.start)[0] < 0.5
        ]
        again = any(word.folded in ("again", "another") and word.meant for word in words)
        return max([1 + again, *counts])

    def _refusal(self, each: Checked, grounds: Grounds, rest: Sequence[Word]) -> str | None:
        said = grounds.said
        if not said.words:
            return None if grounds.chosen else "The request has no words."
        if said.withdrawal is not None and said.withdrawal not in each.words:
            return "The user took the request back."
        return intent.refusal(self._naming, each.tool, each.call, rest, said.words[each.source.near].clause)

    def _doubt(self, each: Checked, grounds: Grounds, rest: Sequence[Word], unexplained: Sequence[Word]) -> str | None:
        """Why the tool may be the wrong one."""
        name, said = each.tool.name, grounds.said
        if grounds.done:
            return None if self._is_still_due(each, grounds) else f"Only a result, not the user, asked for {name}."
        chosen = [said.words[index] for index in each.words if not said.words[index].text.istitle()]
        if grounds.chosen or self._naming.scores(word for word in (*rest, *chosen) if word.meant)[name] >= HINTED:
            return None
        if rival := self._naming.best(word for word in unexplained if word.mood != "remark"):
            return f"The words name {rival}, not {name}."
        follows = any(self._naming.scores(earlier.words)[name] >= HINTED for earlier in grounds.earlier)
        if grounds.earlier and not each.words and not (follows and _urges(said.words)):
            return f"Nothing new asks for {name}."
        if follows:
            return None
        lacking = any(key not in each.call.arguments for key in each.tool.declaration.shape.required)
        least = _UNNAMED if each.words or said.foreign else _UNNAMED_AND_BARE
        return f"No word points at {name}." if lacking or each.chances[""] < least else None

    def _is_still_due(self, each: Checked, grounds: Grounds) -> bool:
        """Whether the user's own words ask for a call that the model wrote after seeing results."""
        done = {call.name for call in grounds.done}
        if each.tool.name in done:
            return bool(each.words) and not each.borrowed
        given = [value for call in grounds.done for value in call.arguments.values() if isinstance(value, str)]
        spent = {index for value in given for place in grounds.said.find(value) for index in place}
        left = [word for index, word in enumerate(grounds.said.words) if word.meant and index not in spent]
        left = [word for word in left if _favours(self._naming.pulls(word), each.tool.name, done)]
        return self._naming.scores(left)[each.tool.name] >= NAMED * 0.7


def _favours(pulls: Mapping[str, float], name: str, others: set[str]) -> bool:
    return all(pulls.get(name, 0) > pulls.get(other, 0) for other in others)


def _urges(words: Sequence[Word]) -> bool:
    return any(word.folded in ("again", "another", "yes", "on", "off") and word.meant for word in words)
