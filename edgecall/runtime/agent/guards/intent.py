"""Whether the user asked for a tool to be used, or only spoke of it."""

import itertools
from collections.abc import Sequence

from edgecall.runtime.agent.evidence.booleans import is_a_switch
from edgecall.runtime.agent.evidence.slots import arguments_of
from edgecall.runtime.agent.language import lexicon
from edgecall.runtime.agent.language.utterance import Word
from edgecall.runtime.agent.naming import HINTED, Naming, reads
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.wire.records import Call
from edgecall.runtime.wire.relevance import words

_LATER = ("tomorrow", "tonight", "later")
_APPOINTED = lexicon.listed("noon midnight monday tuesday wednesday thursday friday saturday sunday")
_DOING = lexicon.LIGHT_VERBS & lexicon.ACTING_VERBS
_REASONS = {
    "negated": "The user said not to.",
    "conditional": "It depends on a condition that cannot be checked.",
    "past": "The user spoke of the past, and asked for nothing.",
    "remark": "The user made a remark, and asked for nothing.",
    "question": "The user asked a question, and the tool acts.",
}


def refusal(naming: Naming, tool: Tool, calls: Sequence[Call], said: Sequence[Word], clause: int) -> str | None:
    """Why the words forbid a call. `said` leaves out free text, and `calls` are all those asked for in its `clause`."""
    barring = {"negated", "past"} if reads(tool) else {"negated", "past", "conditional"}
    if reads(tool) is False:
        barring |= {"question", "remark"}
    elif not reads(tool) and any(word.folded in ("who", "why") for word in said[:2]):
        barring.add("question")
    barred = [word for word in said if word.mood in barring]
    free = [word for word in said if word.mood not in barring]
    against = naming.scores(barred)[tool.name] if barred else 0
    if against >= HINTED and against > naming.scores(free)[tool.name]:
        mood = max(barred, key=lambda word: naming.pulls(word).get(tool.name, 0)).mood
        if mood == "negated" or not _takes_up(naming, tool, free):
            return _REASONS[mood]
    here = [word for word in said if word.clause == clause]
    if reads(tool) is False and any(word.mood == "conditional" and abs(word.clause - clause) <= 1 for word in said):
        return _REASONS["conditional"]
    if reads(tool) is False and is_for_later(tool, here):
        return f"The user wants it later, and {tool.name} takes no time."
    if reads(tool) is False and _wants_telling(naming, tool, here):
        return "The user asked to be told something, and the tool acts."
    if here and all(word.mood in barring - {"past", "remark"} for word in here) and not naming.scores(free)[tool.name]:
        return _REASONS[here[0].mood]
    return opposition(naming, tool, calls, [word for word in here if word.meant and not word.quote])


def is_for_later(tool: Tool, here: Sequence[Word]) -> bool:
    """As in "unlock the door tomorrow". "Bread for tomorrow" is wanted now, and "it is due tomorrow" is a reason."""
    pairs = itertools.pairwise(["", *(word.folded for word in here if word.mood != "remark")])
    later = any(
        (word in _LATER and lead != "for") or (word in _APPOINTED and lead in ("on", "at")) for lead, word in pairs
    )
    return later and not any(
        slot.timely or slot.formatted or not {"day", "days", "hour"}.isdisjoint(slot.name)
        for slot in arguments_of(tool.declaration).members
    )


def _wants_telling(naming: Naming, tool: Tool, here: Sequence[Word]) -> bool:
    """As in "tell me the score", where only "tell" speaks for a tool that sends messages."""
    for at, (word, whom) in enumerate(itertools.pairwise(here)):
        if word.folded == "tell" and whom.folded in ("me", "us"):
            return naming.writes(tool.name) and naming.scores([*here[:at], *here[at + 1 :]])[tool.name] < HINTED
    return False


def _takes_up(naming: Naming, tool: Tool, free: Sequence[Word]) -> bool:
    """As in "Is the hall light on? Turn it off." and "My shirts are in the machine, run delicates." """
    urging = any(word.folded in ("it", "them") or word.stem in _DOING for word in free)
    return urging and naming.scores(free)[tool.name] > 0


def opposition(naming: Naming, tool: Tool, calls: Sequence[Call], here: Sequence[Word]) -> str | None:
    """Catches "unlock" for a tool that locks, and "cancel" for one that books."""
    stems, name, own = {word.stem for word in here}, words(tool.name), naming.weights[tool.name]
    if {"kick", "off"} <= stems and "start" in name:
        stems.remove("off")
    given = ((call.name, value) for call in calls for value in call.arguments.values())
    zero = any(value == 0 and (value is not False or owner != tool.name) for owner, value in given)
    if zero or any(map(is_a_switch, arguments_of(tool.declaration).members)):
        return None  # the evidence for its value decides
    agreeing = frozenset(own).union(*map(lexicon.agreeing, name[:1])) - {"on", "off"}
    for word in name:
        opposite = (stems & lexicon.opposites(word)) - agreeing
        if opposite and word not in stems and (stems - {"on"}).isdisjoint(lexicon.agreeing(word)):
            return f"The user asked for the opposite of {tool.name}."
    if reads(tool) and (stems & lexicon.COMMITTING_VERBS) - own.keys() and here[0].stem in lexicon.COMMITTING_VERBS:
        return f"The user asked for an act, and {tool.name} only looks something up."
    undoing = stems & lexicon.UNDOING_VERBS - ({"off", "clear", "stop"} if reads(tool) is not False else set())
    if undoing and lexicon.UNDOING_VERBS.isdisjoint(own):
        return f"The user asked to undo something, which {tool.name} does not do."
    return None
