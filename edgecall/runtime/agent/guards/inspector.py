"""Turns the step that the model wrote into the one that the user's words bear out."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from edgecall.runtime.agent import validation, wording
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.guards import intent
from edgecall.runtime.agent.guards.checked import Checked
from edgecall.runtime.agent.guards.doubts import Doubts
from edgecall.runtime.agent.guards.grounds import Grounds
from edgecall.runtime.agent.language.lexicon import JOINERS
from edgecall.runtime.agent.naming import Naming
from edgecall.runtime.agent.records import Objection, Step
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.wire.records import Call

_SEVERAL = JOINERS | {"another", "two", "both"}  # without one of these, two halves of a call are one call


class Inspector:
    def __init__(self, tools: Mapping[str, Tool], naming: Naming) -> None:
        self._tools = tools
        self._naming = naming

    def inspect(self, step: Step, grounds: Grounds, *, trained: bool) -> Step:
        """`trained` says whether the model was trained to call tools."""
        if not step.calls or any(not each.call for each in step.objections):
            return step
        if not grounds.said.words and not grounds.chosen:
            return replace(step, objections=(Objection("The request has no words."),), refused=True)
        made = [call for call in grounds.done if call.name in self._tools]
        done = self._gathered(made, [{"": 1.0}] * len(made), grounds) if made else []
        checked = _distinct(self._gathered(step.calls, step.chances, grounds))
        doubts = Doubts(self._naming, grounds, checked, done)
        # An untrained model makes up names, which the grammar bends to real ones. Only the words can vouch for those.
        for each in checked:
            if not trained and self._naming.best(doubts.asking) == each.tool.name:
                each.vouch()
        refusals = list(self._refusals(checked, doubts, grounds))
        calls = tuple(each.call for each in checked)
        return replace(
            step,
            calls=calls,
            objections=(*refusals, *doubts, *_faults(checked)),
            confidence=math.prod(each.confidence for each in checked),
            verbatim=step.verbatim if calls == step.calls else "",
            refused=bool(refusals),
            unexplained=frozenset(word.start for word in doubts.left),
        )

    def _gathered(
        self, calls: Sequence[Call], chances: Sequence[Mapping[str, float]], grounds: Grounds
    ) -> list[Checked]:
        """Calls to one tool may share words, as in "60 euros to dollars and to yen". Calls to two may not."""
        checked: list[Checked] = []
        several = any(word.folded in _SEVERAL for word in grounds.said.words)
        for call, chance in zip(calls, chances, strict=True):
            taken = {index for other in checked if other.tool.name != call.name for index in other.words}
            near = self._place(call.name, grounds, checked)
            source = Source(grounds.said, grounds.amounts, grounds.facts, taken, near, learnt=self._naming.learnt)
            each = Checked(self._tools[call.name], call, chance, source)
            each.gather(grounds)
            if several or not (checked and checked[-1].absorb(each)):
                checked.append(each)
        twins = [(each.tool, each.call.arguments) for each in checked]
        for each in checked:
            # Two copies of a call may already be the "two" of "two burgers", which must not be counted again.
            if each.lacking or twins.count((each.tool, each.call.arguments)) == 1:
                each.complete({index for other in checked for index in other.words})
        return checked

    def _place(self, name: str, grounds: Grounds, earlier: Sequence[Checked]) -> int:
        """The word that names a tool best, in a clause that no earlier call has served if there is one."""
        words, served = grounds.said.words, {each.clause for each in earlier}
        pulls = [self._naming.pulls(w).get(name, 0) * (0.1 if w.clause in served or not w.meant else 1) for w in words]
        return max(range(len(words)), key=pulls.__getitem__, default=0)

    def _refusals(self, checked: Sequence[Checked], doubts: Doubts, grounds: Grounds) -> Iterator[Objection]:
        withdrawal = grounds.said.withdrawal
        if withdrawal is not None and all(withdrawal not in each.words for each in checked):
            yield Objection("The user took the request back.", text=wording.REFUSED)
        for each in checked:
            beside = [other.call for other in checked if other.clause == each.clause]
            if reason := intent.refusal(self._naming, each.tool, beside, doubts.own_words, each.clause):
                yield Objection(reason)


def _distinct(checked: Sequence[Checked]) -> list[Checked]:
    """Without the copies of a call that the user did not ask for, as one does with "two dice"."""
    kept: list[Checked] = []
    for each in checked:
        made = sum(map(each.repeats, kept))
        if not made or made < each.times_asked:
            kept.append(each)
    return kept


def _faults(checked: Sequence[Checked]) -> list[Objection]:
    faults = [fault for each in checked for fault in (*each.objections, *validation.objections(each.tool, each.call))]
    for each in () if faults else checked:
        if slot := each.left_out:
            faults.append(Objection(f"{each.tool.name}({slot.key}): the user gave a value.", each.call, slot.key))
    counts = Counter(each.tool.name for each in checked)
    if not faults and any(each.leaves_a_number(counts[each.tool.name]) for each in checked):
        return [Objection("The calls leave out a number that the user gave.")]
    return faults
