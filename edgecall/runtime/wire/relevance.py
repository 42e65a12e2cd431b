"""How well a text's words match each tool's, with no model."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from edgecall.runtime.wire.records import Declaration
from edgecall.runtime.wire.schema import Shape

# English words that say nothing of a tool or a value. In other languages, rarity among the tools does this job alone.
_FILLERS = """a about actually after all also am an and any anything are as at be been before but by called can could
d did do does for from get gets give go going good got had has have he hello her here hey hi him his how i if in into
is it its just kindly know let like ll m make me more much my named need now of ok okay or our over please pls plz put
quick quickly re really right s say saying says she should so some something t tell than thank thanks that the their
them then there these they this those to today too up us use ve want was we were what whats when where whether which who
why will with would you your"""
FILLERS = frozenset(_FILLERS.split())

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han are written without spaces
_WORD = re.compile(rf"[{UNSPACED}]+|[A-Z]?[a-z]+(?![^\W\d_A-Z{UNSPACED}])|[A-Z]+(?=[A-Z][a-z])|[^\W\d_{UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|(?<!s)s|e|y)$")
_STEM_LENGTH = 6
_NAME, _DESCRIPTION, _PARAMETER = 1.0, 0.6, 0.4  # what a word counts for, by where the tool has it


@lru_cache(4096)
def stem(word: str) -> str:
    return _ENDING.sub("", word.casefold())[:_STEM_LENGTH]


def words(text: str) -> list[str]:
    """The stems of the words, less the fillers. snake_case and camelCase are split; unspaced scripts give pairs."""
    found: list[str] = []
    for word in _WORD.findall(text):
        if _IS_UNSPACED.match(word):
            found += (word[start : start + 2] for start in range(max(1, len(word) - 1)))
        elif word.casefold() not in FILLERS:
            found.append(stem(word))
    return found


def _parameter_texts(shape: Shape) -> Iterator[str]:
    yield from (shape.description, *shape.properties, *(value for value in shape.enum if isinstance(value, str)))
    for part in filter(None, (*shape.properties.values(), shape.items)):
        yield from _parameter_texts(part)


class Relevance:
    """`weights[i]` maps the words of tool i to how much each speaks for it."""

    def __init__(self, tools: Sequence[Declaration]) -> None:
        places = [
            dict.fromkeys(words(" ".join(_parameter_texts(tool.shape))), _PARAMETER)
            | dict.fromkeys(words(tool.description), _DESCRIPTION)
            | dict.fromkeys(words(tool.name), _NAME)
            for tool in tools
        ]
        shared_by = Counter(word for place in places for word in place)
        self.weights = [{word: weight / math.sqrt(shared_by[word]) for word, weight in p.items()} for p in places]

    def scores(self, stems: Iterable[str]) -> list[float]:
        """One for each tool. A word that only one tool has, in its name, is worth 1."""
        distinct = dict.fromkeys(stems)
        return [sum([weights[word] for word in distinct if word in weights]) for weights in self.weights]
