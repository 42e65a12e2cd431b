"""Why a call's tool may not be the one that the user meant."""

from collections.abc import Iterator, Sequence

from edgecall.runtime.agent.guards.checked import Checked
from edgecall.runtime.agent.guards.grounds import Grounds
from edgecall.runtime.agent.naming import HINTED, NAMED, Naming
from edgecall.runtime.agent.records import Objection

_CLEAR = 0.9  # the score from which a tool is named beyond doubt
_DUE = 0.38  # and from which words that no earlier call accounts for still ask for it
# The probability that the model must give a tool which no word points at.
_ALONE, _AMONG_OTHERS, _WITHOUT_A_VALUE = 0.4, 0.7, 0.95
_CORRECTION = 3  # the most words in one that only replaces a value
_URGING = frozenset(["again", "another", "yes", "on", "off"])


class Doubts:
    """About the `checked` calls of a step, which follow those `done` for the same request."""

    def __init__(self, naming: Naming, grounds: Grounds, checked: Sequence[Checked], done: Sequence[Checked]) -> None:
        self._naming = naming
        self._grounds = grounds
        self._checked = checked
        self._done = done
        self._names = {each.tool.name for each in (*checked, *done)}
        taken = {index for each in (*checked, *done) for index in each.words}
        copied = {index for each in (*checked, *done) for index in each.copied}
        said = list(enumerate(grounds.said.words))
        self.own_words = [word for index, word in said if index not in copied]  # a message's text asks for nothing
        self.asking = [word for word in self.own_words if word.meant]
        self.left = [w for at, w in said if at not in taken and w.meant and self._names.isdisjoint(naming.pulls(w))]

    def __iter__(self) -> Iterator[Objection]:
        for each in self._checked:
            if self._grounds.done and not self._is_still_due(each):
                yield Objection(f"The user's words do not ask for this call of {each.tool.name}.", text="")
            elif not self._grounds.done and not self._grounds.chosen and (reason := self._reason(each)):
                yield Objection(reason)

    def _reason(self, each: Checked) -> str | None:
        name, earlier = each.tool.name, self._grounds.earlier
        if self._is_reported(each):
            return f"The words that name {name} are a message."
        if self._is_outdated(each):
            return "The call leaves out the user's correction."
        own = self._naming.scores(self.asking)[name]
        near = [word for word in self.left if word.mood != "remark" and (own < HINTED or word.clause == each.clause)]
        if own < _CLEAR and (rival := self._naming.best(near, max(NAMED, own + HINTED))):
            return f"The words name {rival}, not {name}."
        if own >= HINTED:
            return None
        follows = any(self._naming.scores(said.words)[name] >= HINTED for said in earlier)
        old = {word.folded for said in earlier[:1] for word in said.words} if each.borrowed else set()
        new = any(self._grounds.said.words[at].folded not in old for at in each.words)
        if earlier and not new and not (follows and any(word.folded in _URGING for word in self.asking)):
            return f"Nothing new asks for {name}."
        return None if follows or self._is_implied(each) else f"No word points at {name}."

    def _is_reported(self, each: Checked) -> bool:
        """As in "text Ann saying unlock the door"."""
        said = self._grounds.said
        if not said.words:
            return False
        clause = said.clauses[each.clause]
        start = self._naming.reported(said, clause)
        return each.source.near >= start and not self._naming.scores(said.words[clause.start : start])[each.tool.name]

    def _is_outdated(self, each: Checked) -> bool:
        """As a call for Sam is after "to Sam, I mean Tom"."""
        said, unused = self._grounds.said, {word.start for word in self.left if not word.filler}
        return any(
            not unused.isdisjoint(word.start for word in said.words[start:])
            for start in said.corrections
            if each.copied and max(each.copied) < start and len(said.words) - start <= _CORRECTION
        )

    def _is_implied(self, each: Checked) -> bool:
        """Whether the model is sure enough of a tool that no word points at, as in "a large latte would be nice"."""
        said = self._grounds.said
        # Any question has some noun that a model can put in a call, so there only a name or a number counts.
        idle = all(said.words[at].mood == "question" and said.words[at].text.islower() for at in each.words)
        more = len(self._names) > 1 or (not said.foreign and sum(not word.filler for word in self.left) > 2)
        least = _WITHOUT_A_VALUE if idle and not said.foreign else _AMONG_OTHERS if more else _ALONE
        if each.lacking:  # which only leads to a question
            return len(self._names) == 1 and each.chances[""] >= _WITHOUT_A_VALUE
        return each.chances[""] >= least

    def _is_still_due(self, each: Checked) -> bool:
        """Whether the user's own words ask for a call that the model wrote after it saw results."""
        name, done = each.tool.name, {other.tool.name for other in self._done}
        if name in done:
            return not each.borrowed and bool(each.words.difference(*(other.words for other in self._done)))
        pulls = [(word, self._naming.pulls(word)) for word in self.asking]
        left = [word for word, pull in pulls if all(pull.get(name, 0) > pull.get(other, 0) for other in done)]
        return self._naming.scores(left)[name] >= _DUE
