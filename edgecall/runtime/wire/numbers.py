"""The numbers that a text spells, in digits, in English words or in Han numerals."""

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
_DIGITS = r"(?:(?<!\w)-)?\d{1,30}(?:,\d{1,2}\b(?!,\d)|(?:,\d{3}\b){0,9}(?:\.\d{1,30})?)|(?<![\w.])\.\d{1,30}"
_HAN_DIGITS = {han: value for value, hans in enumerate(["零〇", "一", "二两兩", *"三四五六七八九"]) for han in hans}
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000}
_NUMBER = re.compile(
    rf"(?P<minus>\b(?:minus|negative) )?(?:(?P<digits>{_DIGITS})|(?P<spelled>{_SPELLED}))"
    rf"(?: point (?P<decimals>(?:zero|{_UNIT})\b(?: (?:zero|{_UNIT})\b){{0,9}})|(?P<half> and a half\b))?"
    rf"|(?P<han>[{''.join(_HAN_DIGITS | _HAN_POWERS)}]{{1,12}})",
    re.I | re.A,
)


class Number(NamedTuple):
    value: float  # an int unless it was written with a fraction
    start: int
    end: int


def numbers(text: str) -> Iterator[Number]:
    return (Number(_value(match), *match.span()) for match in _NUMBER.finditer(text))


def _value(match: re.Match[str]) -> float:
    if match["han"]:
        return _han(match["han"])
    digits = re.sub(r",(?=\d{3})", "", match["digits"] or "").replace(",", ".")  # 1,500 and 1,5
    value = float(digits) if "." in digits else int(digits) if digits else _spelled(match["spelled"])
    if decimals := "".join(str(_VALUES[word]) for word in (match["decimals"] or "").lower().split()):
        value = float(f"{int(value)}.{decimals}")
    if match["half"]:
        value += -0.5 if value < 0 else 0.5
    return -value if match["minus"] else value


def _han(numeral: str) -> int:
    total = rest = 0
    for han in numeral:
        if han in _HAN_POWERS:
            total, rest = total + (rest or 1) * _HAN_POWERS[han], 0
        else:
            rest = 10 * rest + _HAN_DIGITS[han]
    return total + rest


def _spelled(phrase: str) -> int:
    thousands = rest = 0
    for word in re.split("[ -]", phrase.lower()):
        if word == "thousand":
            thousands, rest = (rest or 1) * 1000, 0
        else:
            rest = (rest or 1) * 100 if word == "hundred" else rest + _VALUES.get(word, 0)
    return thousands + rest
