"""Requests in which one part needs the result of another, such as "roll a die and tell me if it is prime".

The model is not trained to chain. So each part is put to it as a request of its own, with the result written in the
place of the words that refer to it. Text is written as a blank, and filled in only once the call has been decided.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgecall.runtime.agent.evidence.slots import arguments_of
from edgecall.runtime.agent.guards.grounds import leaves
from edgecall.runtime.agent.language.amounts import amounts
from edgecall.runtime.agent.language.lexicon import ACTING_VERBS, READING_VERBS, listed
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.agent.naming import HINTED, Naming, alone, reads
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.wire.relevance import words

BLANK = "Zeta"  # one token, which a model copies, and which can pass for a name, a place or a message

_LONGEST = 1000  # characters of a request that is looked through for references
_MOST_WORDS = 24  # in a request that is looked through for a look-up inside it
_OUTCOME = r"(?:result(?:ing \w+)?|outcome|answer|output|number|value|figure|total|amount|reading|score)"
_END = r"\b(?! (?:of|in|for|at)\b(?! here| minutes))"
# The surest first. A group `noun` says which part of the result is meant.
_EXPLICIT = re.compile(
    rf"\b(?:that|as|this) (?:many|much)\b|\b(?:the|that|its)(?: same)? {_OUTCOME}\b(?! of\b)"
    r"|\b(?:what(?:ever)?|however \w+)(?: \w+)? (?:comes? up|came up|(?:you|i) (?:get|got|\w+ed|roll)|it \w+(?: on)?)\b"
    r"|\bwhat(?:ever)? (?:\w+ )?(?:that|it) is\b|(?<=know )how \w+ it is\b"
    r"|\b(?:the|that) same(?: (?!as\b|in\b)(?P<noun>\w+))?\b"
    r"|(?<=\bto )match\b(?: it\b)?",
    re.I,
)
_NOUN = re.compile(rf"\b(?:the|that|its)(?: current| latest)? (?P<noun>\w+){_END}", re.I)
_PRONOUN = re.compile(
    r"(?:^(?:(?:and|then|also|please|now) )*\w+(?: me| [A-Z]\w+)?|\b(?:if|whether|to|with|for|at|as|on|about)) "
    r"(?P<at>it|that|this|there)\b(?!(?:['’]s| is) (?:\w+ing|.* in )| (?:i|we|he|she|you|the|my)\b)"
    r"|(?P<end>\b(?:there|it|that)(?=\W*$))"
)
_MEASURES = frozenset(words("percentage level price temperature count status name address time code size balance"))
_DETERMINERS = listed("the my a an")
_AFTER_A_PHRASE = listed("to a an as please")
_NOT_IN_A_PHRASE = listed("is are was will has looks")


class Link(NamedTuple):
    """A part of a request, cut around its reference to the result before it."""

    before: str
    noun: str
    after: str


class Chain(NamedTuple):
    head: str
    links: list[Link]


class Filled(NamedTuple):
    request: str
    written: Any  # what stands for the result in it
    value: Any
    label: str


def split(said: Utterance, naming: Naming, tools: Mapping[str, Tool]) -> Chain | None:
    if not said.words or len(said.text) > _LONGEST:
        return None
    starts: list[tuple[int, tuple[int, int], str]] = []  # of each link: its first word, its reference, and the noun
    for clause in said.clauses[1:8]:
        source = naming.best(said.words[starts[-1][0] if starts else 0 : clause.start], HINTED)
        if naming.reported(said, range(clause.start + 1)) <= clause.start:
            break
        if found := _reference(said, clause, naming, tools.get(source)):
            starts.append((clause.start, *found))
    if not starts:
        return _nested(said, naming, tools)
    ends = [*(said.words[start].start for start, _, _ in starts[1:]), len(said.text)]
    links = [
        Link(_opening(said.text[said.words[start].start : span[0]]), noun, said.text[span[1] : end])
        for (start, span, noun), end in zip(starts, ends, strict=True)
    ]
    return Chain(alone(said, range(starts[0][0])), links)


def fill(link: Link, results: Sequence[Any], *, as_text: bool) -> Filled | None:
    """A link as a request, if it is clear which value it means. `as_text` says that its tool takes any words."""
    if any(isinstance(result, dict) and result.get("error") for result in results):
        return None
    found = list(leaves(list(results)))
    named = [(key, value) for key, value in found if set(words(key)) & set(words(link.noun))]
    numeric = [(key, value) for key, value in found if not isinstance(value, str)]
    whole = [("", ", ".join(_labelled(*each) for each in found))] if as_text and found else []
    choice = next((each for each in (named, found, *([] if as_text else [numeric]), whole) if len(each) == 1), None)
    if choice is None:
        return None
    key, value = choice[0]
    written = BLANK if as_text or isinstance(value, str) else value
    shown = (
        f'"{written}"' if as_text else f"{link.noun} {written}" if link.noun and not isinstance(value, str) else written
    )
    text = value if isinstance(value, str) else _labelled(key, value)
    after = re.sub("^['’]s\\b", " is", link.after)
    return Filled(f"{link.before}{shown}{after}".strip(), written, value, text)


def _labelled(key: str, value: Any) -> str:
    return f"{spoken(key)}: {value}" if key not in ("", "result", "value") else str(value)


def _opening(text: str) -> str:
    return re.sub(r"(?i)^(?:(?:and|then|also|so|afterwards)\b\W*)*", "", text)


def _reference(
    said: Utterance, clause: range, naming: Naming, source: Tool | None
) -> tuple[tuple[int, int], str] | None:
    """Where a clause refers to the result of `source`, and by which noun."""
    start = said.words[clause.start].start
    end = naming.reported(said, clause)
    text = said.text[start : said.words[end - 1].end]
    if any(word.quote for word in said.words[clause.start : end]):
        return None
    matches = [*_EXPLICIT.finditer(text)]
    if any(not each.implied and each.words.start in clause for each in amounts(said)):
        matches = [match for match in matches if "same" not in match[0]]  # "set it to 50" brings its own value
        return _located(matches, start)
    first = said.words[0]
    asks = (first.stem in READING_VERBS or first.mood == "question") and first.folded not in ("is", "are", "did", "has")
    if asks or (
        reads(source) is not False if source else first.stem not in ACTING_VERBS and not first.filler
    ):  # after "turn on the light", "it" is the light
        known = _MEASURES.union(naming.weights[source.name] if source else ())
        matches += [match for match in _NOUN.finditer(text) if not known.isdisjoint(words(match["noun"]))]
        matches += _PRONOUN.finditer(text)
    return _located(matches, start)


def _located(matches: Sequence[re.Match[str]], start: int) -> tuple[tuple[int, int], str] | None:
    for match in matches[:1]:
        groups = match.groupdict()
        left, right = match.span("at" if groups.get("at") else 0)
        return (start + left, start + right), groups.get("noun") or ""
    return None


def _nested(said: Utterance, naming: Naming, tools: Mapping[str, Tool]) -> Chain | None:
    """As in "text Mei the price of gold", where a look-up stands in the place of a value."""
    words, whole = said.words, range(len(said.words))
    if len(said.clauses) > 1 or len(whole) > _MOST_WORDS or any(word.quote or not word.meant for word in words):
        return None
    for start in (at for at in whole if at and words[at].folded in _DETERMINERS):
        phrase, inner = _phrase(said, naming, start)
        if (
            not inner
            or reads(tools[inner]) is False
            or not _NOT_IN_A_PHRASE.isdisjoint(w.folded for w in words[start:])
        ):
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
