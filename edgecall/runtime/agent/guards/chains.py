"""Requests in which one part needs the result of another, such as "roll a die and tell me if it is prime".

The model is not trained to chain. So each part is put to it as a request of its own, with the result written in the
place of the words that refer to it. Text is written as a blank, and filled in only once the call has been decided.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgecall.runtime.agent.evidence.slots import arguments_of
from edgecall.runtime.agent.guards import intent
from edgecall.runtime.agent.guards.grounds import leaves
from edgecall.runtime.agent.language.amounts import amounts
from edgecall.runtime.agent.language.lexicon import READING_VERBS
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.agent.naming import HINTED, Naming, alone
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.agent.wording import spoken
from edgecall.runtime.wire.relevance import words

BLANK = "Zeta"  # one token, which a model copies, and which can pass for a name, a place or a message

_LONGEST = 1000  # characters of a request that is looked through for references
_OUTCOME = r"(?:result(?:ing \w+)?|outcome|answer|output|number|value|figure|total|amount|reading|score)"
_END = r"\b(?! (?:of|in|for|at)\b(?! here| minutes))"
# The surest first. A group `noun` says which part of the result is meant.
_EXPLICIT = re.compile(
    rf"\b(?:that|as|this) (?:many|much)\b|\b(?:the|that|its)(?: same)? {_OUTCOME}\b(?! of\b)"
    r"|\b(?:what(?:ever)?|however \w+)(?: \w+)? (?:comes? up|came up|(?:you|i) (?:get|got|\w+ed|roll)|it \w+(?: on)?)\b"
    r"|\bwhat(?:ever)? (?:\w+ )?(?:that|it) is\b|\b(?:the|that) same(?: (?!as\b|in\b)(?P<noun>\w+))?\b"
    r"|(?<=\bto )match\b(?: it\b)?",
    re.I,
)
_NOUN = re.compile(rf"\b(?:the|that|its)(?: current| latest)? (?P<noun>\w+){_END}", re.I)
_PRONOUN = re.compile(
    r"(?:^(?:(?:and|then|also|please|now) )*\w+(?: me| [A-Z]\w+)?|\b(?:if|whether|to|with|for|at|as|on|about)) "
    r"(?P<at>it|that|this|there)\b(?!(?:['’]s| is) (?:\w+ing|.* in )| (?:i|we|he|she|you|the|my)\b)"
    r"|(?P<end>\b(?:there|it)\W*$)"
)
_MEASURES = frozenset(words("percentage level price temperature count status name address time code size balance"))
_NESTED = re.compile(
    r"\b(?:the|my) (?:(?!\b(?:is|are|was|will|has|to|and)\b)[\w$.'’ -])+?(?=$|[.?!]$| to\b| please)", re.I
)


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
    return Filled(f"{link.before}{shown}{link.after}".strip(), written, value, text)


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
        return None  # "set it to 50" brings its own value
    asks = said.words[0].stem in READING_VERBS or said.words[0].mood == "question"
    if asks or (source and intent.reads(source) is not False):  # after "turn on the light", "it" is the light
        known = _MEASURES.union(naming.weights[source.name] if source else ())
        matches += [match for match in _NOUN.finditer(text) if not known.isdisjoint(words(match["noun"]))]
        matches += _PRONOUN.finditer(text)
    for match in matches[:1]:
        groups = match.groupdict()
        first, last = match.span("at" if groups.get("at") else 0)
        return (start + first, start + last), groups.get("noun") or ""
    return None


def _nested(said: Utterance, naming: Naming, tools: Mapping[str, Tool]) -> Chain | None:
    """As in "text Mei the price of gold", where a look-up stands in the place of a value."""
    whole = range(len(said.words))
    if len(said.clauses) > 1 or len(whole) > 24 or naming.reported(said, whole) < len(whole):
        return None
    for match in _NESTED.finditer(said.text):
        inside = said.between(*match.span())
        outer = naming.best(said.words[: inside.start], HINTED)
        inner = naming.best(said.words[inside.start : inside.stop])
        if outer and inner not in ("", outer) and intent.reads(tools[inner]) and intent.reads(tools[outer]) is False:
            takes = any(
                slot.required and (slot.prose or slot.numeric)
                for slot in arguments_of(tools[outer].declaration).members
            )
            if takes and not any(word.quote for word in said.words) and all(each.implied for each in amounts(said)):
                return Chain(f"Get {match[0]}", [Link(said.text[: match.start()], "", said.text[match.end() :])])
    return None


def completed(tool: Tool, arguments: Mapping[str, Any], filled: Filled) -> dict[str, Any] | None:
    """The arguments with the result in its place, or in the one place that is empty. None if it has no place."""
    slots = arguments_of(tool.declaration)
    keys = [
        key for key, value in arguments.items() if any(str(filled.written) in str(leaf) for _, leaf in leaves(value))
    ]
    keys = keys or [slot.key for slot in slots.members if slot.required and slot.key not in arguments]
    keys = [key for key in keys if slots.member(key).prose] or keys
    if len(keys) != 1:
        return None
    slot = slots.member(keys[0])
    value = filled.label if slot.prose else str(filled.value) if slot.shape.type == "string" else filled.value
    return {**arguments, slot.key: [value] if slot.shape.type == "array" else value}
