"""The words by which the examples ask for each tool.

The guards choose which tools the model sees, and doubt a call that no word points at. So a wording that only the weights
had learnt would seldom get through.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from edgecall.runtime.agent.guards.grounds import leaves
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.wire.numbers import numbers
from edgecall.tune.examples import Example

_LEAST = 0.3  # the share below which a word is left out


def learn(examples: Iterable[Example]) -> dict[str, dict[str, float]]:
    """For each tool, the share of the requests with a word that ask for it. One request more is taken not to."""
    seen, spelling = Counter[str](), dict[str, str]()
    asking = defaultdict[str, Counter[str]](Counter)
    for example in examples:
        if not example.messages[1:] and len(example.names) <= 1:
            words = _wording(example)
            spelling |= words
            seen.update(words.keys())
            for name in example.names:
                asking[name].update(words.keys())
    return {
        name: {
            spelling[stem]: round(share, 2) for stem in sorted(own) if (share := own[stem] / (seen[stem] + 1)) >= _LEAST
        }
        for name, own in asking.items()
    }


def _wording(example: Example) -> dict[str, str]:
    """By their stems, the request's words other than its values, names and numbers, which may be private."""
    given = " ".join(str(value) for call in example.calls for _, value in leaves(call.arguments))
    values = {word.stem for word in Utterance(given).words}
    return {
        word.stem: word.folded
        for word in Utterance(example.messages[0].content).words
        if word.folded.isalpha() and (word.text[1:].islower() if not word.start else word.text.islower())
        if not (word.filler or word.quote or word.stem in values or any(numbers(word.folded)))
    }
