"""Doubts about calls that are valid but may not be what the user asked for."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from edgecall.runtime.agent import intent, validation
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.grounds import Grounds
from edgecall.runtime.agent.language.lexicon import JOINERS
from edgecall.runtime.agent.language.utterance import Word
from edgecall.runtime.agent.naming import HINTED, NAMED, Naming
from edgecall.runtime.agent.records import Objection, Step
from edgecall.runtime.agent.review import Checked
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.errors import Error

# The probability that the model must give a tool which no word points at: with a value from the request, and without.
_UNNAMED, _UNNAMED_BESIDE_OTHERS, _UNNAMED_AND_BARE = 0.4, 0.7, 0.95
_CLEAR = 0.9  # the score from which a tool is named beyond doubt
_SEVERAL = JOINERS | {"another", "two", "both"}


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

    def inspect(self, step: Step, grounds: Grounds, *, trained: bool) -> Step:
        if not step.calls or any(not each.call for each in step.objections):
            return step
        checked = self._distinct(self._gathered(step, grounds), grounds)
        said, names = grounds.said.words, {each.tool.name for each in checked} | {call.name for call in grounds.done}
        taken = {index for each in checked for index in each.words}
        copied = {index for each in checked for index in each.copied}
        rest = [word for index, word in enumerate(said) if index not in copied]
        left = [
            word for at, word in enumerate(said) if at not in taken and word.meant and not self._speaks(word, names)
        ]
        for each in () if trained else checked:
            # Such a model makes up names, and the grammar bends them to a real one. Only the words can vouch for it.
            if self._naming.best(word for word in rest if word.meant) == each.tool.name:
                each.vouch()
        refusals = [self._refusal(each, checked, grounds, rest) for each in checked]
        doubts = [self._doubt(each, grounds, rest, left, alone=len(names) == 1) for each in checked]
        faults = [
            fault for each in checked for fault in [*each.objections, *validation.objections(each.tool, each.call)]
        ]
        if not faults and any(
            each.leaves_a_number(sum(other.tool is each.tool for other in checked)) for each in checked
        ):
            doubts.append("The calls leave out a number that the user gave.")
        calls = tuple(each.call for each in checked)
        return replace(
            step,
            calls=calls,
            objections=(*map(Objection, filter(None, refusals + doubts)), *faults),
            confidence=math.prod(each.confidence for each in checked),
            verbatim=step.verbatim if calls == step.calls else "",
            refused=any(refusals),
            unexplained=frozenset(word.start for word in left),
        )

    def _speaks(self, word: Word, names: set[str]) -> bool:
        return not names.isdisjoint(self._naming.pulls(word))

    def _gathered(self, step: Step, grounds: Grounds) -> list[Checked]:
        """Calls to one tool may share words, as in "60 euros to dollars and to yen". Calls to two may not."""
        checked: list[Checked] = []
        several = any(word.folded in _SEVERAL for word in grounds.said.words)
        for call, chances in zip(step.calls, step.chances, strict=True):
            taken = {index for other in checked if other.tool.name != call.name for index in other.words}
            source = Source(grounds.said, grounds.facts, taken, self._place(call.name, grounds, checked))
            each = Checked(self._tools[call.name], call, chances, source)
            each.gather(grounds)
            if several or not (checked and checked[-1].absorb(each)):
                checked.append(each)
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

    def _refusal(self, each: Checked, checked: Sequence[Checked], grounds: Grounds, rest: Sequence[Word]) -> str | None:
        said = grounds.said
        if not said.words:
            return None if grounds.chosen else "The request has no words."
        if said.withdrawal is not None and said.withdrawal not in each.words:
            return "The user took the request back."
        clause = said.words[each.source.near].clause
        beside = [other.call for other in checked if said.words[other.source.near].clause == clause]
        return intent.refusal(self._naming, each.tool, beside, rest, clause)

    def _doubt(
        self, each: Checked, grounds: Grounds, rest: Sequence[Word], left: Sequence[Word], *, alone: bool
    ) -> str | None:
        """Why the tool may be the wrong one. `left` are the words that no call accounts for."""
        name, said = each.tool.name, grounds.said.words
        if grounds.done:
            return None if self._is_still_due(each, grounds) else f"Only a result, not the user, asked for {name}."
        if grounds.chosen or not said:
            return None
        own = self._naming.scores(word for word in rest if word.meant)[name]
        near = [
            word
            for word in left
            if word.mood != "remark" and (own < HINTED or word.clause == said[each.source.near].clause)
        ]
        if own < _CLEAR and (rival := self._naming.best(near, max(NAMED, own + HINTED))):
            return f"The words name {rival}, not {name}."
        if own >= HINTED:
            return None
        follows = any(self._naming.scores(earlier.words)[name] >= HINTED for earlier in grounds.earlier)
        if grounds.earlier and not each.words and not (follows and _urges(said)):
            return f"Nothing new asks for {name}."
        return None if follows or _is_hinted_at(each, grounds, alone) else f"No word points at {name}."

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


def _is_hinted_at(each: Checked, grounds: Grounds, alone: bool) -> bool:
    """Whether the model is sure enough of a tool that no word points at, as in "a large latte would be nice"."""
    given = [grounds.said.words[index] for index in each.words]
    # Any question has some noun that a model can put in a call, so it takes a name or a number.
    idle = all(word.mood == "question" and word.text.islower() for word in given) and not grounds.said.foreign
    least = _UNNAMED_AND_BARE if idle else _UNNAMED if alone else _UNNAMED_BESIDE_OTHERS
    return not each.lacking and each.chances[""] >= least


def _favours(pulls: Mapping[str, float], name: str, others: set[str]) -> bool:
    return all(pulls.get(name, 0) > pulls.get(other, 0) for other in others)


def _urges(words: Sequence[Word]) -> bool:
    return any(word.folded in ("again", "another", "yes", "on", "off") and word.meant for word in words)
