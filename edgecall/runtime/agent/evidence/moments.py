"""Evidence for dates and times."""

import itertools
import re

from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.language import times
from edgecall.runtime.agent.language.lexicon import listed

_BEFORE_AN_HOUR = listed("at for by around about to until till from it say and")
_TODAY = re.compile("today|tonight", re.I)  # which goes without saying


def support(source: Source, slot: Slot, value: str) -> Support | None:
    """A written date or time that the words give in any form."""
    whole = slot.form != "date" and not _has_company(slot)
    if not times.says(_meant_text(source), value, source.facts, whole=whole):
        return None
    hour = re.search(r"(?<![\d:])(?!00)(\d\d?):00", value)
    if not hour or times.TIME.search(source.said.text):
        return Support(value, _words(source, slot) - _other_times(source, slot, value))
    bare = _bare_hour(source, int(hour[1]))
    return Support(value, _words(source, slot) | bare) if bare or source.said.foreign else None


def find(source: Source, slot: Slot) -> Support | None:
    """The one moment that the words give, in the argument's ISO form."""
    said, words = source.said, _words(source, slot)
    plain = not said.corrections and all(word.meant for word in said.words) and source.taken.isdisjoint(words)
    iso = plain and times.written(said.text, slot.form, source.facts)
    return Support(iso, words) if iso else None


def widened(source: Source, slot: Slot, words: range) -> range:
    """With the "pm" that the model left off, and the day unless another argument is there to take it."""
    for match in (times.TIME if _has_company(slot) else times.WHEN).finditer(source.said.text):
        whole = source.said.between(*match.span())
        if words.start in whole and words[-1] in whole and not _TODAY.search(match[0]):
            return whole
    return words


def is_left(source: Source, slot: Slot) -> bool:
    """Whether the call's clause has a moment in the argument's form that no value has taken."""
    patterns = {"time": [times.TIME], "date": times.DATES}.get(slot.form, [times.TIME, *times.DATES])
    matches = (match for pattern in patterns for match in pattern.finditer(source.said.text))
    found = (source.said.between(*match.span()) for match in matches if not _TODAY.fullmatch(match[0]))
    return any(words and source.is_free(words) and source.is_near(words.start) for words in found)


def weekdays(source: Source) -> set[str]:
    """The days of the week that were asked for, by their first three letters."""
    denied = " ".join(word.text for at, word in enumerate(source.said.words) if not source.is_meant(at))
    return times.weekdays(_meant_text(source)) - times.weekdays(denied)


def _meant_text(source: Source) -> str:
    """The request without what is negated, and without a time that the speaker went on to correct."""
    said = source.said
    left_out = {at for at in range(len(said.words)) if not source.is_meant(at)}
    for pattern in (times.TIME, times.DAY):
        phrases = [said.between(*match.span()) for match in pattern.finditer(said.text)]
        for words, after in itertools.zip_longest(phrases, phrases[1:]):
            corrected = after and any(0 <= after.start - start <= 1 for start in said.corrections)
            if corrected or words.start in left_out:
                left_out.update(words)
    edges = itertools.pairwise([*(word.start for word in said.words), len(said.text)])
    return "".join(", " if at in left_out else said.text[start:end] for at, (start, end) in enumerate(edges))


def _has_company(slot: Slot) -> bool:
    return sum(each.timely for each in slot.siblings) > 1


def _words(source: Source, slot: Slot) -> frozenset[int]:
    """Those that tell when. A date leaves the time of day to an argument that takes one."""
    said = source.said
    found = frozenset(at for span in times.spans(said.text) for at in said.between(*span))
    if slot.form == "date" and any(each.form == "time" for each in slot.siblings):
        return found.difference(*(said.between(*match.span()) for match in times.TIME.finditer(said.text)))
    return found


def _other_times(source: Source, slot: Slot, value: str) -> frozenset[int]:
    """The words of the times of day that are not this one."""
    matches = times.TIME.finditer(source.said.text) if slot.form == "time" else ()
    others = (match for match in matches if not times.says(match[0], value, "", whole=False))
    return frozenset(at for match in others for at in source.said.between(*match.span()))


def _bare_hour(source: Source, hour: int) -> frozenset[int]:
    """The number that gives a whole hour, as in "an alarm for 7" but not in "3 friends"."""
    for amount in reversed(source.amounts):
        led = source.said.foreign or _BEFORE_AN_HOUR.issuperset(source.said.before(amount.words.start))
        if led and not (amount.unit or amount.implied) and amount.value % 12 == hour % 12:
            return frozenset(amount.words)
    return frozenset()
