"""Requests in which one part needs the result of another, such as "roll a die and tell me if it is prime".

The model is not trained to chain. So each part is put to it as a request of its own, with the result written in the
place of the words that refer to it. Text is written as a blank, and filled in only once the call has been decided.
"""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from edgecall.runtime.agent.evidence.slots import arguments_of
from edgecall.runtime.agent.guards.grounds import leaves
from edgecall.runtime.agent.language.amounts import amounts
from edgecall.runtime.agent.language.lexicon import ACTING_VERBS, READING_VERBS, listed
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.agent.naming import HINTED, Naming, alone, reads
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.wire.relevance import words as stems

BLANK = "Zeta"  # a word that can pass for a name, a place or a message

_LONGEST = 1000  # characters of a request that is looked through for references
_MOST_CLAUSES = 8
_MOST_WORDS = 24  # in a request that is looked through for a look-up inside it
_OUTCOME = r"(?:result(?:ing \w+)?|outcome|answer|output|number|value|figure|total|amount|reading|score)"
_MEASURE = "percentage|level|price|temperature|count|status|name|address|time|code|size|balance|degrees|quote|roll"
_END = r"\b(?! (?:of|in|for|at)\b(?! here| minutes))"
# The surest first. A group `noun` says which part of the result is meant.
_EXPLICIT = re.compile(
    rf"\b(?:that|as|this) (?:many|much|long|number of)\b|\b(?:the|that|its)(?: same)? {_OUTCOME}\b(?! of\b)"
    r"|\b(?:what(?:ever)?|however \w+)(?: \w+)? (?:comes? up|came up|(?:you|i) (?:get|got|\w+ed|roll)|it \w+(?: on)?)\b"
    r"|\bwhat(?:ever)? (?:\w+ )?(?:that|it) is\b|(?<=know )how \w+ it is\b"
    r"|\b(?:the|that) same(?: (?!as\b|in\b)(?P<noun>\w+))?\b"
    r"|(?:(?<=whether )|(?<=if ))you (?:got|get|\w+ed)\b|(?<=know )how it \w+\b|(?<=\bknow)(?=\W*$)"
    r"|(?:(?<=\bof )|(?<=\bto )|(?<=\bfor )|(?<=\bat ))that \w+\b(?=\W*$)"
    r"|(?<=\bto )match\b(?: it\b)?",
    re.I,
)
_SUREST = re.compile("many|much|result|outcome|what", re.I)
_NOUN = re.compile(
    rf"\b(?:the|that|this|its)(?: current| latest| exact)? (?P<noun>\w+)(?: (?:{_MEASURE})\b)?+{_END}", re.I
)
# What a message is to say, if it is not quoted and comes after a look-up.
_TOPIC = re.compile(r"(?<!\bto )\b(?:(?:what|how)\b.*?|(?:the|its|my) \w+(?: \w+)??)(?= to \w|\W*$)", re.I)
_PRONOUN = re.compile(
    r"(?:^(?:(?:and|then|also|please|now) )*\w+(?: me| [A-Z]\w+)?|\b(?:if|whether|to|with|for|at|as|on|about)) "
    r"(?P<at>it|that|this|there)\b(?!(?:['’]s| is) (?:\w+ing|.* in )| (?:i|we|he|she|you|the|my)\b)"
    r"|(?P<end>\b(?:there|it|that)(?=(?:,? (?:too|as well|please))?\W*$))"
)
_TELL = re.compile(
    r"(?i)\W*(?:(?:please|(?:can|could|would) you) )*(?:tell(?! \w+ to )|let(?= (?:my )?\w+ know)) "
    r"(?!me |us |if |whether )(?P<whom>(?:my )?\w+) ?(?:know ?)?"
)
# "Tell Max what the price is" asks for a look-up, and for a message with its result.
_TELLING = re.compile(rf"{_TELL.pattern}(?P<what>(?:what|how) (?!a |you |i |we ).*)")
_ANOTHER = re.compile(r"(?i) (?:that )?(?:i|we|he|she|they) (?!get|got|roll|just)")  # "the amount I owe" is no result
_SHARE = re.compile(r"(?i)(?:\b(?:half|double|twice|triple|third|quarter|percent|some|part|most)|%)(?: of)?\s*$")
_MEASURES = frozenset(stems(_MEASURE))
_DETERMINERS = listed("the my a an")
_AFTER_A_PHRASE = listed("to a an as please")
_NOT_IN_A_PHRASE = listed("is are was will has looks")


class Link(NamedTuple):
    """A part of a request, cut around its reference to the result before it."""

    before: str
    noun: str
    after: str

    @property
    def scaled(self) -> bool:
        """Whether it asks for some other amount than the result, as "half of it" does."""
        return bool(_SHARE.search(self.before))


class Chain(NamedTuple):
    head: str
    links: list[Link]


class _Reference(NamedTuple):
    clause: int  # the first word of the clause that it is in
    start: int  # in characters
    end: int
    noun: str


class Filled(NamedTuple):
    request: str
    written: Any  # what stands for the result in it
    value: Any
    label: str


def split(said: Utterance, naming: Naming, tools: Mapping[str, Tool]) -> Chain | None:
    if not said.words or said.withdrawal is not None or len(said.text) > _LONGEST:
        return None
    if (told := _TELLING.fullmatch(said.text)) and any(map(naming.writes, tools)):
        return Chain(told["what"], [_message_to(told["whom"], "")])
    found: list[_Reference] = []
    for clause in said.clauses[1:_MOST_CLAUSES]:
        source = naming.best(said.words[found[-1].clause if found else 0 : clause.start], HINTED)
        if naming.reported(said, range(clause.start + 1)) <= clause.start:
            break
        if reference := _reference(said, clause, naming, tools.get(source)):
            found.append(reference)
    if not found:
        return _nested(said, naming, tools)
    edges = itertools.pairwise([*(said.words[each.clause].start for each in found), len(said.text)])
    links = [
        Link(_opening(said.text[start : each.start]), each.noun, said.text[each.end : end])
        for each, (start, end) in zip(found, edges, strict=True)
    ]
    if any(map(naming.writes, tools)):
        links = [_message_to(told["whom"], each.noun) if (told := _TELL.match(each.before)) else each for each in links]
    return Chain(alone(said, range(found[0].clause)), links)


def fill(link: Link, results: Sequence[Any], hints: Collection[str], *, as_text: bool) -> Filled | None:
    """A link as a request, if it is clear which value it means.

    `hints` are the stems of its tool's arguments, and `as_text` says that one of them takes any words.
    """
    if any(isinstance(result, dict) and result.get("error") for result in results):
        return None
    found = list(leaves(list(results)))
    named = [(key, value) for key, value in found if set(stems(key)) & set(stems(link.noun))]
    numeric = [(key, value) for key, value in found if not isinstance(value, str)]
    spoken_of = [(key, value) for key, value in numeric if {"result", *hints}.intersection(stems(key))]
    whole = [("", ", ".join(_labelled(*each) for each in found))] if as_text and found else []
    choice = next(
        (each for each in (named, found, *([] if as_text else [numeric, spoken_of]), whole) if len(each) == 1), None
    )
    if choice is None:
        return None
    key, value = choice[0]
    written = BLANK if as_text or isinstance(value, str) else value
    noun = f"{link.noun} " if written is value and not set(hints).isdisjoint(stems(link.noun)) else ""
    shown = f'"{written}"' if as_text else f"{noun}{written}"
    text = value if isinstance(value, str) else _labelled(key, value)
    after = re.sub("^['’]s\\b", " is", link.after)
    return Filled(f"{link.before.rstrip()} {shown}{after}".strip(), written, value, text)


def _message_to(whom: str, noun: str) -> Link:
    """A model does not take "tell Max" for a message, and nor do the tools' words."""
    return Link(f"Send {whom} a message:", noun, "")


def _labelled(key: str, value: Any) -> str:
    return f"{spoken(key)}: {value}" if key not in ("", "result", "value") else str(value)


def _opening(text: str) -> str:
    return re.sub(r"(?i)^(?:(?:and|then|also|so|afterwards)\b\W*)*", "", text)


def _reference(said: Utterance, clause: range, naming: Naming, source: Tool | None) -> _Reference | None:
    """Where a clause refers to the result of `source`."""
    words = said.words[clause.start : naming.reported(said, clause)]
    if not words or any(word.quote for word in words):
        return None
    start, looked_up = words[0].start, _looks_up(said, source)
    if not looked_up and any(word.mood == "conditional" for word in words):
        return None  # the act before it must not be cut off from its condition
    text = said.text[start : words[-1].end]
    matches = [*_EXPLICIT.finditer(text)]
    if any(not each.implied and each.words.start in clause for each in amounts(said)):
        matches = [match for match in matches if _SUREST.search(match[0])]  # "set it to 50" brings its own value
    elif looked_up:  # after "turn on the light", "it" is the light
        matches += [match for match in _NOUN.finditer(text) if _is_outcome(match["noun"], naming, source)]
        matches += _PRONOUN.finditer(text)
        if naming.writes(writer := naming.best(words, HINTED)) or _TELL.match(_opening(text)):
            matches += [
                m for m in _TOPIC.finditer(text) if naming.weights.get(writer, {}).keys().isdisjoint(stems(m[0]))
            ]
    for match in matches:
        left, right = match.span("at" if match.groupdict().get("at") else 0)
        if _ANOTHER.match(text, right) and match[0].lower().startswith("the "):
            continue
        if left or not text.startswith(" is ", right):  # "the name is Ito" gives a value
            return _Reference(clause.start, start + left, start + right, match.groupdict().get("noun") or "")
    return None


def _is_outcome(noun: str, naming: Naming, source: Tool | None) -> bool:
    """Whether a noun phrase speaks of a result."""
    known = _MEASURES.union(naming.weights[source.name] if source else ())
    return not known.isdisjoint(stems(noun))


def _looks_up(said: Utterance, source: Tool | None) -> bool:
    """Whether a request begins with something that is done for its result."""
    first = said.words[0]
    if (first.stem in READING_VERBS or first.mood == "question") and first.folded not in ("is", "are", "did", "has"):
        return True
    return reads(source) is not False if source else first.stem not in ACTING_VERBS and not first.filler


def _nested(said: Utterance, naming: Naming, tools: Mapping[str, Tool]) -> Chain | None:
    """As in "text Mei the price of gold", where a look-up stands in the place of a value."""
    words, whole = said.words, range(len(said.words))
    if len(said.clauses) > 1 or len(whole) > _MOST_WORDS or any(word.quote or not word.meant for word in words):
        return None
    for start in (at for at in whole if at and words[at].folded in _DETERMINERS):
        phrase, inner = _phrase(said, naming, start)
        sentence = any(word.folded in _NOT_IN_A_PHRASE for word in words[start:])
        if sentence or not inner or reads(tools[inner]) is False:
            continue
        outer = naming.best([*words[:start], *words[phrase.stop :]], HINTED)
        if outer in ("", inner) or naming.reported(said, whole) < len(whole):
            continue
        slots = arguments_of(tools[outer].declaration).members
        given = any(not each.implied and each.words.start not in phrase for each in amounts(said))
        if not given and any(slot.required and (slot.prose or slot.numeric) for slot in slots):
            link = Link(said.text[: words[start].start], "", said.text[words[phrase[-1]].end :])
            return Chain(f"Get {said.spelling(phrase)}", [link])
    return None


def _phrase(said: Utterance, naming: Naming, start: int) -> tuple[range, str]:
    """The noun phrase that begins at a word, and the tool that it names."""
    words = said.words
    stop = next((at for at in range(start + 1, len(words)) if words[at].folded in _AFTER_A_PHRASE), len(words))
    if not naming.best(words[:start], HINTED):  # the outer tool comes last, as in "is the total prime"
        stop -= stop == len(words)
    return range(start, stop), naming.best(words[start:stop])
