"""A weighted set of texts that is unfolded only as far as it is looked at, and narrowed by the text that comes."""

import re
from collections.abc import Callable, Iterable, Iterator

# A way on: its chance, its text (or a pattern, for a run of bytes that cannot be foreseen), and the ways on from there.
Way = tuple[float, "bytes | re.Pattern[bytes]", "Fork | None"]
Fork = Callable[[], Iterable[Way]]

_UNFORESEEN = 0.01  # the weight of a pattern's run against text that was foreseen
_WORTH_UNFOLDING = 0.1
_NEGLIGIBLE = 1e-7
_MOST_WAYS = 16
_LONGEST = 400  # bytes


def narrow(ways: Iterable[Way], text: bytes) -> list[Way]:
    """The ways on after `text`, whose chances sum to 1; none if no way leads through it."""
    alive: list[Way] = []
    pending = [(way, 0) for way in ways]
    while pending:
        (chance, piece, fork), at = pending.pop()
        if not isinstance(piece, bytes):
            # A value that was foreseen also matches its pattern. Such doubles soon weigh nothing, and are dropped.
            if (chance := chance * _UNFORESEEN) > _NEGLIGIBLE and (run := piece.match(text, at)):
                pending.append(((chance, b"", fork), run.end()))
                if run.end() == len(text):
                    alive.append((chance, piece, fork))
        elif text.startswith(piece, at):
            if at + len(piece) == len(text):
                alive.append((chance, b"", fork))
            elif fork:
                pending += (((chance * odds, more, then), at + len(piece)) for odds, more, then in fork())
        elif piece.startswith(text[at:]):
            alive.append((chance, piece[len(text) - at :], fork))
    alive = sorted(alive, key=lambda way: -way[0])[:_MOST_WAYS]
    total = sum([chance for chance, _, _ in alive])
    return [(chance / total, piece, fork) for chance, piece, fork in alive if chance]


def unfold(ways: Iterable[Way]) -> Iterator[tuple[float, bytes]]:
    """Texts that the ways begin with, each with the chance that it is the longest of them to come true."""
    pending = [(chance, piece, fork) for chance, piece, fork in ways if isinstance(piece, bytes)]
    while pending:
        chance, text, fork = pending.pop()
        left = chance
        for odds, piece, then in fork() if fork and chance >= _WORTH_UNFOLDING and len(text) < _LONGEST else ():
            if isinstance(piece, bytes) and chance * odds >= _WORTH_UNFOLDING:
                pending.append((chance * odds, text + piece, then))
                left -= chance * odds
        if text and left >= _WORTH_UNFOLDING / 4:
            yield left, text
