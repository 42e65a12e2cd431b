"""A set of tools as one model is shown them: the prompt for a transcript, and what the model writes after it."""

import bisect
import codecs
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache

from edgecall.runtime.agent import limits, transcript
from edgecall.runtime.agent.records import Options, Usage
from edgecall.runtime.contract import Decoder, Drafter, Prompt, Token
from edgecall.runtime.text import STOPS, to_wire
from edgecall.runtime.wire.drafts import Drafts
from edgecall.runtime.wire.formats import TRIGGER, format_for
from edgecall.runtime.wire.records import FACTS, CallSpans, Declaration, Message, Span, Turn

OnText = Callable[[str], None] | None

_ROOM_TO_WRITE = 256  # tokens of the context that old turns may not take
_CALL_BYTES = 512  # that calls may have however short the request is


@dataclass(frozen=True)
class Proposal:
    """What the model wrote in one step, not yet checked."""

    turn: Turn
    tokens: tuple[Token, ...]
    truncated: bool  # the tokens ran out before the model had finished

    def probability(self, span: Span) -> float:
        """The chance that the unconstrained model writes the tokens that touch a span."""
        chance, start = 1.0, 0
        for token in self.tokens:
            if start < span.end and start + len(token.piece) > span.start:
                chance *= token.probability
            start += len(token.piece)
        return chance

    def chances(self, call: CallSpans) -> dict[str, float]:
        """The probability of each value, and under "" that of the tool. How a call is punctuated says nothing."""
        spans = {"": Span(call.whole.start, call.name.end), **call.values}
        return {key: self.probability(span) for key, span in spans.items()}

    @property
    def confidence(self) -> float:
        """The probability of all the calls; for prose, which has many right wordings, that of a typical token."""
        if spans := self.turn.spans:
            return math.prod(chance for call in spans for chance in self.chances(call).values())
        if self.turn.error or not self.tokens:
            return 0.0
        return math.prod(token.probability ** (1 / len(self.tokens)) for token in self.tokens)


@dataclass(frozen=True)
class _After:
    """A drafter for an output whose start is in the prompt."""

    opening: bytes
    drafter: Drafter

    def guess(self, output: bytes) -> Iterable[tuple[float, bytes]]:
        return self.drafter.guess(self.opening + output)


class Toolbox:
    """Holds what is made once per tool set, and nothing of any request."""

    def __init__(self, model: Decoder, declarations: Sequence[Declaration], instructions: str) -> None:
        self._model = model
        self._declarations = declarations
        self._instructions = instructions
        self._format = format_for(model.layout, model.native)
        self._drafts = Drafts(self._format.syntax, declarations)
        self._prefix_tokens = lru_cache(maxsize=1)(lambda prefix: len(model.encode(prefix)))

    def prompt(self, messages: Sequence[Message]) -> Prompt:
        return self._format.render(messages, self._declarations)

    def shown(self, messages: Sequence[Message], options: Options) -> list[Message]:
        """A transcript as the model sees it: with the system text and the facts, less the turns that do not fit."""
        given = transcript.system(messages)
        system, said = self._system(given), list(messages[len(given) :])
        starts = transcript.turn_starts(said)
        if starts and options.facts.strip():  # they stand after the prefix, so that changing them costs little
            request = said[starts[-1]]
            if self._model.native:  # in a chat they stand before the last turn, so that the others stay cached
                said.insert(starts[-1], Message("system", options.facts, name=FACTS))
            else:
                said[starts[-1]] = replace(request, content=f"{options.facts.strip()}\n\n{request.content.strip()}")
        if len(starts) < 2 or (len(starts) < limits.TURNS and self._fits([*system, *said])):
            return [*system, *said]
        first = bisect.bisect(starts, False, hi=len(starts) - 1, key=lambda start: self._fits([*system, *said[start:]]))
        return [*system, *said[transcript.steady_start(said, starts[first:]) :]]

    def propose(
        self,
        shown: Sequence[Message],
        options: Options,
        usage: Usage,
        on_text: OnText,
        begun: str = "",
        least: float = 0,
    ) -> Proposal:
        """Lets the model write its next step, or go on with a call to the tool `begun`.

        With `least`, it is cut off unless it begins a call and gives the tool at least that probability.
        """
        options.raise_if_cancelled()
        grammar = self._format.grammar(self._declarations, options.tool_choice, options.parallel)
        opening = self._opening(begun) if begun else b""
        prefix, rest = self.prompt(shown)
        prompt = Prompt(prefix, rest + opening)
        drafter = self._drafts.drafter(shown, options.tool_choice)
        usage.prompts.append(prompt)
        stream = self._model.decode(
            prompt,
            max_tokens=options.max_tokens,
            constraint=grammar.advance(opening),
            drafter=_After(opening, drafter) if opening else drafter,
            sampling=options.sampling,
            cancel=options.cancel,
        )
        tokens, output, sent = [Token(-1, opening, 1.0)] * bool(opening), opening, 0
        with closing(stream):
            for token in stream:
                usage.count_token()
                tokens.append(token)
                output += token.piece
                if least and b"{" not in output and not self._is_promising(output, tokens, least):
                    break
                if self._is_looping(output, rest):
                    break
                if on_text and len(prose := self._prose(output)) > sent:
                    on_text(prose[sent:])
                    sent = len(prose)
        finished = output.endswith(STOPS) or bool((end := grammar.advance(output)) and end.finished)
        return Proposal(self._turn(output, finished), tuple(tokens), truncated=not finished)

    def warm(self, options: Options) -> None:
        """Has the model compute the prefix."""
        prompt = self.prompt(self.shown([Message("user", "Hello")], options))
        list(self._model.decode(prompt, max_tokens=1, cancel=options.cancel))

    def _turn(self, output: bytes, finished: bool) -> Turn:
        turn = self._format.parse(output, self._declarations)
        if finished:
            return turn
        # Even after a whole call, another may have been coming.
        error = turn.error or ("The output was cut off after a call." if turn.calls else None)
        return Turn(self._prose(output), error=error, verbatim=turn.verbatim)

    def _is_promising(self, output: bytes, tokens: Sequence[Token], least: float) -> bool:
        calling = output[:1] == self._format.syntax.call_open[:1]
        return calling and math.prod(token.probability for token in tokens) >= least

    def _is_looping(self, output: bytes, asked: bytes) -> bool:
        """Whether calls have far outgrown what was asked, and repeat themselves. They would go on for many seconds."""
        outgrown = len(output) > _CALL_BYTES + 4 * len(asked) and self._format.syntax.call_open in output
        return outgrown and output.count(output[-32:]) >= 4

    def _opening(self, name: str) -> bytes:
        """A call up to its first required key, which spares a model that was not trained for calls from guessing."""
        syntax, shape = self._format.syntax, next(each.shape for each in self._declarations if each.name == name)
        keys = b"".join(b"{" + syntax.key(key) + b":" for key in shape.required[:1])
        return (syntax.call_open + to_wire(name) + syntax.name_close + keys).rstrip()

    def _system(self, given: Sequence[Message]) -> list[Message]:
        text = "\n\n".join(filter(None, (self._instructions.strip(), *(message.content for message in given))))
        if self._model.native and self._declarations and TRIGGER.lower() not in " ".join(text.lower().split()):
            text = f"{text}\n{TRIGGER}"
        return [Message("system", text)] if text else []

    def _fits(self, messages: Sequence[Message]) -> bool:
        prefix, rest = self.prompt(messages)
        room = self._model.context - _ROOM_TO_WRITE
        if len(rest) <= min(limits.HISTORY_TOKENS, room - len(prefix)):  # no token is shorter than a byte
            return True
        return len(self._model.encode(rest)) <= min(limits.HISTORY_TOKENS, room - self._prefix_tokens(prefix))

    def _prose(self, output: bytes) -> str:
        """The whole characters of a partial output that are surely not part of a call."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        return decoder.decode(self._format.prose(output, self._declarations)).strip()
