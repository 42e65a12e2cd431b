"""A weighted set of texts that is unfolded only as far as it is looked at, and narrowed by the text that comes."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

# A way on: its chance, its text (or a pattern, for a run of bytes that cannot be foreseen), and the ways on from there.
Way = tuple[float, "bytes | re.Pattern[bytes]", "Fork | None"]
Fork = Callable[[], Iterable[Way]]

_UNFORESEEN = 0.05  # the weight of a pattern's run against text that was foreseen
_RUN_ENDS = 0.3  # the chance that such a run ends where the text does
_WORTH_UNFOLDING = 0.1
_PER_WASTED_BYTE = 0.985
_LONGEST = 400  # bytes


def narrow(ways: Iterable[Way], text: bytes) -> list[Way]:
    """The ways on after `text`, whose chances sum to 1; none if no way leads through it."""
    alive: list[Way] = []
    reached = defaultdict(list, {0: list(ways)})  # by their place in `text`
    while reached:
        at = min(reached)
        for chance, piece, fork in _likeliest(reached.pop(at)):
            if isinstance(piece, bytes):
                if not piece.startswith(text[at : (end := at + len(piece))]):
                    continue
                going_on: list[Way] = [(chance, piece[len(text) - at :], fork)]
            elif run := piece.match(text, at):
                chance, end = chance * _UNFORESEEN, run.end()
                going_on = [(chance * _RUN_ENDS, b"", fork), (chance * (1 - _RUN_ENDS), piece, fork)]
            else:
                continue
            if end >= len(text):
                alive += going_on
            elif fork:
                reached[end] += ((chance * odds, more, then) for odds, more, then in fork())
    total = sum([chance for chance, _, _ in alive])
    return [(chance / total, piece, fork) for chance, piece, fork in alive if chance]


def _likeliest(ways: Iterable[Way]) -> Iterable[Way]:
    """One way for each piece. Those that write the same at one place differ only in their odds, and would multiply."""
    best: dict[object, Way] = {}
    for way in sorted(ways, key=lambda way: -way[0]):
        best.setdefault(way[1] or way[2], way)
    return best.values()


def unfold(ways: Iterable[Way]) -> Iterator[tuple[float, bytes]]:
    """Texts that the ways begin with, each with the chance that it is the longest of them to pay off."""
    pending = [(chance, piece, fork) for chance, piece, fork in ways if isinstance(piece, bytes)]
    while pending:
        chance, text, fork = pending.pop()
        left = chance
        for odds, piece, then in fork() if fork and chance >= _WORTH_UNFOLDING and len(text) < _LONGEST else ():
            if isinstance(piece, bytes) and (further := _worth(chance * odds, piece)) >= _WORTH_UNFOLDING:
                pending.append((further, text + piece, then))
                left -= further
        if text and left >= _WORTH_UNFOLDING / 4:
            yield left, text


def _worth(chance: float, piece: bytes) -> float:
    """A chance, discounted: a right guess saves one pass however long it is, and a wrong one costs by its length."""
    return chance * math.pow(_PER_WASTED_BYTE, (1 - chance) * len(piece))
