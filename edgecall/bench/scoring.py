"""Whether the calls that were cleared to run are the ones that a case expects."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal

from edgecall.bench import bfcl
from edgecall.bench.cases import Case, Then
from edgecall.runtime.wire.records import Call

# An action is right or wrong. Doing nothing is a right decline ("declined"), or "missed" if an action was due.
Verdict = Literal["right", "wrong", "declined", "missed"]

_LEADING = re.compile(r"^(?:the|an?|some|my|at)\s+")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?")


def score(case: Case, calls: Sequence[Call]) -> Verdict:
    """The verdict on all the calls of a case. Those of a chain are in the order of its steps."""
    if not calls:
        return "missed" if case.expects_action else "declined"
    if case.answers is not None:
        right = not case.answers or bfcl.matches(calls, case.answers, case.tools or ())
    elif case.then:
        right = same_calls(calls[:1], case.calls)
        if right and len(calls) == 1:
            return "missed"
        right = right and len(calls) == 2 and _continues(calls[1], case.then)
    else:
        right = same_calls(calls, case.calls)
    return "right" if right else "wrong"


def same_calls(calls: Iterable[Call], others: Iterable[Call]) -> bool:
    """Whether they are the same calls, in any order."""
    return Counter(map(_identity, calls)) == Counter(map(_identity, others))


def _identity(call: Call) -> Hashable:
    return call.name, _plain(call.arguments)


def _plain(value: Any) -> Hashable:
    """What the spellings of one value have in common."""
    if isinstance(value, dict):
        return frozenset((key, _plain(item)) for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return tuple(map(_plain, value))
    if isinstance(value, str):
        text = unicodedata.normalize("NFC", value).casefold()
        return _trimmed(_LEADING.sub("", _trimmed(text))) or text
    return isinstance(value, bool), value  # in Python, True equals 1


def _trimmed(text: str) -> str:
    return text.strip("".join(c for c in set(text) if c in string.punctuation or unicodedata.category(c)[0] in "PZC"))


def _continues(call: Call, then: Then) -> bool:
    return call.name == then.name and _holds(call.arguments, then.contains)


def _holds(value: Any, wanted: Any) -> bool:
    """Whether `wanted` is among the values at any depth, or stands whole in a text: 4 is not in "-4" or "42"."""
    if isinstance(value, str) and type(wanted) in (int, float):
        return any(float(number.replace(",", "")) == wanted for number in _NUMBER.findall(value.replace("−", "-")))
    if isinstance(value, str) and isinstance(wanted, str):
        return bool(re.search(rf"(?<!\w){re.escape(str(_plain(wanted)))}(?!\w)", str(_plain(value))))
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return _plain(value) == _plain(wanted) or any(_holds(part, wanted) for part in parts)
