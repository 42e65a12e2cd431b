"""A model that says what a test tells it to, as far as the constraint allows."""

import re
import threading
from dataclasses import dataclass
from types import SimpleNamespace

from edgecall.runtime.contract import Token
from edgecall.runtime.errors import Cancelled, TooLong
from edgecall.runtime.text import CONTROLS, STOPS, TURN_END, show
from edgecall.runtime.wire.formats import format_for
from edgecall.runtime.wire.records import Call

FORMATS = {"native": ("gemma", True), "gemma": ("gemma", False), "chatml": ("chatml", False)}

_PIECE = re.compile(b"[%s]|[^%s]{1,4}" % (CONTROLS, CONTROLS))  # short enough to split characters


def call(name, /, **arguments):
    return Call(name, arguments)


class Prefers:
    """Outputs in order of preference. The model writes the first that the constraint allows."""

    def __init__(self, *outputs):
        self.outputs = outputs


@dataclass
class Unsure:
    """An output whose first token has this probability. All other tokens are certain."""

    output: object
    probability: float


class Scripted:
    """A `Decoder`. Each decode takes the script's next entry, which is one of:

    text, a Call, or a list of them    spelled as the format says, with its stop token
    bytes                              wire text, as it is
    an exception                       raised
    a function                         given the prompt as text, it returns the entry
    Prefers or Unsure                  see those
    """

    placement = SimpleNamespace(emulated=False)

    def __init__(self, *script, format="native", context=8192, repeat=False):
        self.layout, self.native = FORMATS[format]
        self.context = context
        self.words = {}
        self.script = list(script)
        self.prompts = []
        self.samplings = []
        self.lock = threading.Lock()
        self._repeat = repeat
        self._syntax = format_for(self.layout, self.native).syntax

    @property
    def last_prompt(self):
        return show(b"".join(self.prompts[-1]), self.layout)

    def encode(self, wire):
        return [int.from_bytes(piece) for piece in _PIECE.findall(wire)]

    def decode(self, prompt, *, max_tokens, constraint=None, drafter=None, sampling=None, cancel=None):
        with self.lock:
            room = self.context - len(self.encode(b"".join(prompt)))
            if room <= 0:
                raise TooLong(f"The prompt does not fit in the context of {self.context} tokens.")
            self.prompts.append(prompt)
            self.samplings.append(sampling)
            if not self.script:
                raise SystemExit("the script has run out")  # no Exception, which the agent could put in a reply
            entry = self.script[0] if self._repeat and len(self.script) == 1 else self.script.pop(0)
            for token in self._tokens(entry, constraint)[: min(max_tokens, room)]:
                if cancel and cancel.is_set():
                    raise Cancelled("The request was cancelled.")
                yield token

    def _tokens(self, entry, constraint):
        entry = entry(self.last_prompt) if callable(entry) else entry
        if isinstance(entry, BaseException):
            raise entry
        entry, probability = (entry.output, entry.probability) if isinstance(entry, Unsure) else (entry, 1.0)
        for output in entry.outputs if isinstance(entry, Prefers) else [entry]:
            if (pieces := _allowed(_PIECE.findall(self._spell(output)), constraint)) is not None:
                return [Token(int.from_bytes(p), p, 1.0 if at else probability) for at, p in enumerate(pieces)]
        raise SystemExit(f"the constraint does not allow {entry!r}")

    def _spell(self, output):
        if isinstance(output, bytes):
            return output
        parts = output if isinstance(output, list) else [output]
        wire = b"".join(p.encode() if isinstance(p, str) else self._syntax.call(p.name, p.arguments) for p in parts)
        return wire + (self._syntax.calls_end if isinstance(parts[-1], Call) and self.native else TURN_END)


class Unruly(Scripted):
    """Ignores the constraint, to reach the checks that stand behind it."""

    def _tokens(self, entry, constraint):
        return super()._tokens(entry, None)


def _allowed(pieces, state):
    """The pieces up to where decoding ends, or None if the constraint refuses one."""
    for count, piece in enumerate(pieces, 1):
        if state and not (state := state.advance(piece)):
            return None
        if piece in STOPS or (state and state.finished):
            return pieces[:count]
    return pieces
