"""A drafter for prose, which guesses that text seen before will come again."""

import re
from collections.abc import Iterator, Sequence

_WORD = re.compile(rb"[ ]?(?:[A-Za-z]+|[\xc2-\xf4][\x80-\xbf]+|.)", re.DOTALL)  # about one token
# How many bytes match, and the chance that the next word then does too.
_MATCHES = ((48, 0.95), (24, 0.85), (12, 0.65), (7, 0.4), (4, 0.2))
_MOST_WORDS = 24
_SHORT, _MOST_VALUES = 40, 64  # bytes; values
_WHOLE = 0.8  # the chance that a value, once begun, is finished


class Echo:
    """`sources` come before the output. A short one, such as a value in a tool's result, is often repeated whole."""

    def __init__(self, sources: Sequence[bytes]) -> None:
        self._seen = b"\n".join(sources)
        self._values = [source for source in dict.fromkeys(sources) if len(source) <= _SHORT][:_MOST_VALUES]

    def guess(self, output: bytes) -> Iterator[tuple[float, bytes]]:
        begun = output[-_SHORT:].rpartition(b" ")[2]
        # A space is a token of its own only before a digit.
        values = [
            value for value in self._values if (value.startswith(begun) if begun else output and value[:1].isdigit())
        ]
        if rests := [value[len(begun) :] for value in values if value != begun and (begun or value not in output)]:
            return ((_WHOLE / len(rests), rest) for rest in rests)
        text = self._seen + output
        for length, _ in _MATCHES:
            if (found := text.rfind(text[-length:], 0, len(text) - 1)) >= 0:
                return _continuations(text, found + length, length)
        return iter(())


def _continuations(text: bytes, start: int, matched: int) -> Iterator[tuple[float, bytes]]:
    """Ever longer copies of `text` from `start`, each with the chance that the copying ends just there."""
    chance, end = 1.0, start
    for _, word in zip(range(_MOST_WORDS), _WORD.finditer(text, start), strict=False):
        going_on = next((odds for length, odds in _MATCHES if matched + end - start >= length), _MATCHES[-1][1])
        if end > start:
            yield chance * (1 - going_on), text[start:end]
        chance, end = chance * going_on, word.end()
    yield chance, text[start:end]
