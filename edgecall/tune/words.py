"""The words by which the examples ask for each tool, and for each value that they do not spell.

The guards choose which tools the model sees, and doubt what no word points at. So a wording that only the weights had
learnt would seldom get through.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from edgecall.runtime.agent.evidence import values
from edgecall.runtime.agent.evidence.choices import Contradicted
from edgecall.runtime.agent.evidence.slots import Slot, arguments_of
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.guards.grounds import leaves
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.wire.numbers import numbers
from edgecall.tune.examples import Example

# The least weight of a word. For a value it takes two rows, since most words of a single one are there by chance.
_FOR_A_TOOL, _FOR_A_VALUE = 0.3, 0.6

Words = dict[str, dict[str, float]]


def learn(examples: Iterable[Example]) -> Words:
    """By a tool's name or a `Slot.holding`. A value's words are weighed among the requests for its own tool."""
    requests = [example for example in examples if not example.messages[1:] and not example.names[1:]]
    by_tool = defaultdict(list)
    for example in requests:
        if example.calls and not example.name_only:
            by_tool[example.names].append((_wording(example), _unspoken(example)))
    learnt = _weighed([(_wording(example), example.names) for example in requests], _FOR_A_TOOL)
    for rows in by_tool.values():
        learnt |= _weighed(rows, _FOR_A_VALUE)
    return learnt


def _weighed(rows: Sequence[tuple[dict[str, str], Iterable[str]]], least: float) -> Words:
    """The share of the rows with a word that are about each subject. One row more is taken not to be."""
    seen, spelling = Counter[str](), dict[str, str]()
    about = defaultdict[str, Counter[str]](Counter)
    for words, subjects in rows:
        spelling |= words
        seen.update(words.keys())
        for subject in subjects:
            about[subject].update(words.keys())
    learnt: Words = defaultdict(dict)
    for subject, counts in about.items():
        for stem, count in counts.items():
            if (share := count / (seen[stem] + 1)) >= least:
                learnt[subject][spelling[stem]] = round(share, 2)
    return dict(learnt)


def _wording(example: Example) -> dict[str, str]:
    """By their stems, the request's words other than its values, names, addresses and numbers, which may be private."""
    given = " ".join(str(value) for call in example.calls for _, value in leaves(call.arguments))
    stems = {word.stem for word in Utterance(given).words}
    said = Utterance(example.messages[0].content)
    return {
        word.stem: word.folded
        for at, word in enumerate(said.words)
        if word.meant and word.folded.isalpha() and not any(map(str.isupper, word.text[not word.start :]))
        if not (word.filler or word.quote or word.stem in stems or at in said.literals or any(numbers(word.folded)))
    }


def _unspoken(example: Example) -> list[str]:
    """The label's choices and numbers that the guards would find no evidence for."""
    said, found = Utterance(example.messages[0].content), []
    for call in example.calls:
        for slot, value in _closed(arguments_of(example.setting.tools[call.name].declaration), call.arguments):
            with suppress(Contradicted):  # no word overrules that
                if not values.support(Source.of(said), slot, value, 1):
                    found.append(slot.holding(value))
    return list(dict.fromkeys(found))


def _closed(slot: Slot, value: Any) -> Iterator[tuple[Slot, Any]]:
    """The values that are not free text."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _closed(slot.member(key), member)
    elif isinstance(value, list):
        for item in value:
            yield from _closed(slot.item, item)
    elif not isinstance(value, str) or value in slot.shape.enum:
        yield slot, value
