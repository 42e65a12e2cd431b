"""The amounts in an utterance, with their units: "half an hour" is 1,800 seconds."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from edgecall.runtime.agent.language.lexicon import fold
from edgecall.runtime.agent.language.utterance import Utterance
from edgecall.runtime.wire.numbers import numbers


class Unit(NamedTuple):
    measure: str
    size: float


class Amount(NamedTuple):
    value: float
    words: range
    unit: Unit | None = None
    implied: bool = False  # by a word that is often no number, such as "a"
    parts: tuple[Amount, ...] = ()  # of one such as "1 hour and 5 minutes"

    def in_unit(self, unit: Unit | None) -> float:
        unit = unit or (_MONEY if self.unit == _CENTS else None)
        value = self.value
        if self.unit and unit and self.unit.measure == unit.measure:
            value = round(value * self.unit.size / unit.size, 9)
        return int(value) if value == int(value) else value


UNITS = {
    fold(name): Unit(measure, size)
    for measure, size, names in [
        ("time", 0.001, "ms millisecond milliseconds"),
        ("time", 1, "sec secs second seconds segundos sekunden secondes 秒"),
        ("time", 60, "min mins minute minutes minuto minutos minuten minuti 分"),
        ("time", 3600, "h hr hrs hour hours hora horas stunde stunden heure heures ore"),
        ("time", 86400, "day days"),
        ("time", 604800, "week weeks"),
        ("length", 0.001, "mm millimeters millimetres"),
        ("length", 0.01, "cm centimeters centimetres"),
        ("length", 1, "meter meters metre metres"),
        ("length", 1000, "km kilometer kilometers kilometre kilometres"),
        ("mass", 1e-6, "mcg microgram micrograms"),
        ("mass", 0.001, "mg milligram milligrams"),
        ("mass", 1, "g gram grams"),
        ("mass", 1000, "kg kilo kilos kilogram kilograms"),
        ("volume", 1, "ml milliliters millilitres"),
        ("volume", 1000, "liter liters litre litres"),
        ("money", 0.01, "cent cents pence"),
        ("money", 1, "dollar dollars bucks euro euros"),
        ("share", 1, "percent percentage"),
        ("heat", 1, "degree degrees"),
    ]
    for name in names.split()
}
CLOCK = Unit("clock", 1)  # part of a time of day
_MONEY, _CENTS = UNITS["dollars"], UNITS["cents"]

_COUNTING = [  # 1 to 12, 15, and the tens to 60
    "uno dos tres cuatro cinco seis siete ocho nueve diez - doce quince veinte treinta cuarenta cincuenta sesenta",
    "eins zwei drei vier funf sechs sieben acht neun zehn elf zwolf funfzehn zwanzig dreissig vierzig funfzig sechzig",
    "- deux trois quatre cinq - sept huit neuf dix onze douze quinze vingt trente quarante cinquante soixante",
    "- due tre quattro cinque sei sette otto nove dieci undici dodici quindici venti trenta quaranta cinquanta -",
    "- dois tres quatro cinco seis sete oito nove dez onze doze quinze vinte trinta quarenta cinquenta sessenta",
]
_FOREIGN = {
    word: value
    for line in _COUNTING
    for word, value in zip(line.split(), (*range(1, 13), 15, 20, 30, 40, 50, 60), strict=True)
}
_IMPLIED: dict[str, float] = dict.fromkeys(["a", "an", "single", "once", "un", "una", "une", "eine", "einen"], 1)
_IMPLIED |= dict.fromkeys(["couple", "pair", "both", "twice", "double"], 2) | {"thrice": 3, "dozen": 12}
_IMPLIED |= {"half": 0.5, "halfway": 0.5, "media": 0.5, "halbe": 0.5, "demi": 0.5, "半": 0.5, "quarter": 0.25}
_IMPLIED |= {word: at for at, word in enumerate(["first", "second", "third", "fourth", "fifth", "sixth"], 1)}
_SCALES = {"dozen": 12, "hundred": 100, "k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9, "quarters": 0.25}
_ALONE = re.compile(r"\b(?:(?:just|only) (?:me|myself)|by myself|on my own)\b", re.I)
_CLOCK = re.compile(r"\b\d\d?:\d\d|\b\d\d?(?:\.\d\d)? ?(?:[ap]\.?m\b|o['’]? ?clock)", re.I)
_HAN_HOURS = re.compile("[个個]?(?:小[时時]|[时時][间間])")


def amounts(said: Utterance) -> list[Amount]:
    """In order. One that the speaker went on to correct is left out."""
    clocks = {index for match in _CLOCK.finditer(said.text) for index in said.between(*match.span())}
    found: list[Amount] = []
    for amount in sorted(_bare(said), key=lambda each: each.words.start):
        if found and amount.words.start < found[-1].words.stop:
            continue
        amount = amount._replace(unit=CLOCK) if amount.words.start in clocks else _measured(said, amount)
        if found and (whole := _joined(said, found[-1], amount)):
            found[-1] = whole
        else:
            found.append(amount)
    for start in said.corrections:
        if new := next((each for each in found if not each.implied and 0 <= each.words.start - start <= 1), None):
            rivals = [each for each in found if not each.implied and each.words.stop <= start]
            rivals = [each for each in rivals if (each.unit == CLOCK) == (new.unit == CLOCK)]
            found = [each for each in found if each not in rivals[-1:]]
    return found


def unit_among(words: Iterable[str]) -> Unit | None:
    return next((UNITS[word] for word in words if word in UNITS), None)


def _bare(said: Utterance) -> Iterator[Amount]:
    for number in numbers(said.text):
        if words := said.between(number.start, number.end):
            pronoun = said.spelling(words).lower() == "one" and said.words[words.start - 1].folded in ("that", "this")
            yield Amount(number.value, words, implied=pronoun)
    for index, word in enumerate(said.words):
        if word.folded in _IMPLIED:
            yield Amount(_IMPLIED[word.folded], range(index, index + 1), implied=True)
        elif word.folded in _FOREIGN:
            yield Amount(_FOREIGN[word.folded], range(index, index + 1), implied=not said.foreign)
    for match in _ALONE.finditer(said.text):
        yield Amount(1, said.between(*match.span()))


def _measured(said: Utterance, amount: Amount) -> Amount:
    """With the unit that follows it."""
    start, stop = amount.words.start, amount.words.stop
    end = said.words[stop - 1].end
    if said.text[end : end + 2].strip()[:1] in ("%", "°"):
        return Amount(amount.value, amount.words, UNITS["percent" if "%" in said.text[end : end + 2] else "degrees"])
    if hours := _HAN_HOURS.match(said.text, end):
        return Amount(amount.value, range(start, stop + len(hours[0])), UNITS["hours"])
    after = said.starting(stop, 4)
    if after and after[0] in _SCALES and said.words[stop].text != "K":  # which may be kelvins
        return _measured(said, Amount(amount.value * _SCALES[after[0]], range(start, stop + 1)))
    before = said.text[max(0, said.words[start].start - 2) : said.words[start].start]
    if (after and UNITS.get(after[0]) == _MONEY) or not set("$€£").isdisjoint(before):
        return amount._replace(unit=_MONEY)  # its word stays free, since another argument may take the currency
    if not after or after[0] not in UNITS:
        return amount
    half = after[1:] == ["and", "a", "half"]
    return Amount(amount.value + half / 2, range(start, stop + 1 + 3 * half), UNITS[after[0]])


def _joined(said: Utterance, first: Amount, second: Amount) -> Amount | None:
    """Two neighbours as one: "half an hour", "a couple of days", "1 hour and 5 minutes", "treinta y cinco"."""
    gap = said.starting(first.words.stop, min(2, second.words.start - first.words.stop))
    words = range(first.words.start, second.words.stop)
    article = said.words[second.words.start].folded in ("a", "an")
    if not first.unit and gap in ([], ["of"]) and ((first.implied and second.implied) or (article and first.value < 1)):
        return Amount(first.value * second.value, words, second.unit, not second.unit)
    if second.unit == _CENTS and gap and UNITS.get(gap[0]) == _MONEY and second.words.start - first.words.stop < 3:
        gap = gap[1:]
    if gap not in ([], ["and"], ["y"], ["et"], ["e"]):
        return None
    if first.unit and second.unit and first.unit.measure == second.unit.measure and first.unit.size > second.unit.size:
        parts = (*(first.parts or [first]), second)
        return Amount(first.in_unit(second.unit) + second.value, words, second.unit, parts=parts)
    if said.foreign and not first.unit and first.value in range(20, 70, 10) and second.value in range(1, 10):
        return Amount(first.value + second.value, words, second.unit)
    return None
