"""The numbers that a text spells, in digits or in English words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}

_UNIT = "|".join(_SMALL.split()[1:10])
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS.split())})(?:[ -](?:{_UNIT}))?|{'|'.join(_SMALL.split())})\b"
_BELOW_1000 = rf"(?:(?:(?:{_BELOW_100}|a) )?hundred\b(?:(?: and)? {_BELOW_100})?|{_BELOW_100})"
_SPELLED = rf"\b(?:(?:(?:{_BELOW_1000}|a) )?thousand\b(?:(?: and)? {_BELOW_1000})?|{_BELOW_1000})"
_NUMBER = re.compile(
    rf"(?P<digits>(?:(?<!\w)-)?\d{{1,30}}(?:,\d{{3}}\b){{0,9}}(?:\.\d{{1,30}})?)|{_SPELLED}", re.I | re.A
)


class Number(NamedTuple):
    value: float  # an int unless it was written with a point
    start: int
    end: int


def numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(text):
        digits = (match["digits"] or "").replace(",", "")
        value = float(digits) if "." in digits else int(digits) if digits else _spelled(match[0])
        yield Number(value, *match.span())


def _spelled(phrase: str) -> int:
    thousands = rest = 0
    for word in re.split("[ -]", phrase.lower()):
        if word == "thousand":
            thousands, rest = (rest or 1) * 1000, 0
        else:
            rest = (rest or 1) * 100 if word == "hundred" else rest + _VALUES.get(word, 0)
    return thousands + rest
