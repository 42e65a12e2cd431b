"""Takes a transcript through decision, calls and results until there is something to say."""

import logging
from collections.abc import Callable
from dataclasses import replace

from edgecall.runtime.agent import wording
from edgecall.runtime.agent.decider import Decider
from edgecall.runtime.agent.execution import execute
from edgecall.runtime.agent.records import Decision, Event, Options, Reply, Usage
from edgecall.runtime.agent.results import Result, plain
from edgecall.runtime.errors import Cancelled
from edgecall.runtime.wire.records import Call, Message

log = logging.getLogger("edgecall")
Fallback = Callable[[str, Reply], str | None]


class Cycle:
    """One request. It appends what happens to `messages`, so the calls that ran are there however it ends."""

    def __init__(
        self, decider: Decider, messages: list[Message], options: Options, fallback: Fallback | None = None
    ) -> None:
        self._decider = decider
        self._messages = messages
        self._options = options
        self._fallback = fallback
        self._usage = Usage(decider.model)
        self._results: list[Result] = []
        self._awaiting: tuple[Call, ...] = ()
        self._confidences: list[float] = []  # of the steps whose calls were cleared
        self._streamed = ""  # the text sent to the listener since the last call

    def plan(self) -> Reply:
        """The next decision, with nothing run."""
        decision = self._decide()
        if decision.kind == "call":
            self._awaiting, decision = decision.calls, replace(decision, calls=())
        return self._say(self._reply(decision))

    def run(self, decision: Decision | None = None) -> Reply:
        """Goes on from `decision`, or from the model's. Once a call has run, an error is returned in the reply."""
        try:
            decision = decision or self._decide()
            while decision.kind == "call":  # the decider bounds the rounds
                if ending := self._act(decision):
                    return self._finish(ending)
                decision = self._decide()
            return self._finish(decision)
        except Exception as error:
            if not self._results and not self._awaiting:
                raise
            if not isinstance(error, Cancelled):
                log.warning("The request failed with %s after its calls had run.", type(error).__name__)
            return replace(self._reply(Decision("call")), error=error)

    def _decide(self) -> Decision:
        replaceable = self._fallback and self._messages[-1].role == "user"
        on_text = self._stream if self._options.on_event and not replaceable else None
        decision = self._decider.decide(self._messages, self._options, self._usage, on_text)
        self._usage.decision_seconds = self._usage.decision_seconds or self._usage.elapsed()
        return decision

    def _act(self, decision: Decision) -> Decision | None:
        """Runs one round of calls. Returns how the request ends, unless the model should see the results."""
        tools = self._decider.tools
        ours = [call for call in decision.calls if tools[call.name].function]
        theirs = tuple(call for call in decision.calls if not tools[call.name].function)
        self._confidences.append(decision.confidence)
        self._options = self._options.after_calls()
        first = len(self._results)
        try:
            for done, call in enumerate(ours, 1):
                if self._run(call).outcome == "unknown":
                    return _unknown(call, (*ours[done:], *theirs))
            self._options.raise_if_cancelled()
            self._awaiting = theirs
        finally:
            results = self._results[first:]
            if calls := (*(result.call for result in results), *self._awaiting):
                self._messages.append(Message("assistant", decision.text, calls, verbatim=decision.verbatim))
                self._messages.extend(result.message for result in results)
        return Decision("call") if theirs else None

    def _run(self, call: Call) -> Result:
        self._options.raise_if_cancelled()
        self._streamed = ""
        self._emit(call)
        # This entry stays if the tool is interrupted, as by Ctrl-C.
        self._results.append(Result.unknown(call, "the tool was interrupted"))
        self._results[-1] = result = execute(self._decider.tools[call.name], call, self._options.cancel)
        self._emit(result)
        return result

    def _finish(self, decision: Decision) -> Reply:
        reply = self._reply(decision)
        last = self._messages[-1]
        if self._fallback and last.role == "user" and reply.kind in ("answer", "declined"):
            log.warning("The fallback was given a request whose reply was of kind %r.", reply.kind)
            if (text := self._fallback(last.content, reply)) is not None:
                reply = replace(reply, text=plain(str(text)))
                self._usage.seconds = self._usage.elapsed()
        if reply.kind != "confirm" and not reply.awaiting:  # a question for a yes is settled outside the transcript
            self._messages.append(Message("assistant", reply.text))
        return self._say(reply)

    def _reply(self, decision: Decision) -> Reply:
        calls = (*(result.call for result in self._results), *self._awaiting)
        self._usage.tool_seconds = sum(result.seconds for result in self._results)
        self._usage.seconds = self._usage.elapsed()
        return Reply(
            kind="call" if calls and decision.kind in ("answer", "declined") else decision.kind,
            text="" if self._awaiting else decision.text,
            calls=calls,
            confidence=min(self._confidences, default=decision.confidence),
            usage=self._usage,
            results=tuple(self._results),
            held=decision.calls,
            reason=decision.reason,
            truncated=decision.truncated,
        )

    def _say(self, reply: Reply) -> Reply:
        """Sends the listener whatever part of the reply's text it has not had."""
        if reply.text.startswith(said := self._streamed.strip()):
            rest = reply.text[len(said) :]
        else:
            rest = reply.text and f"\n{reply.text}"
        if rest:
            self._emit(rest)
        return reply

    def _stream(self, text: str) -> None:
        self._streamed += text
        self._emit(text)

    def _emit(self, event: Event) -> None:
        if self._options.on_event:
            self._options.on_event(event)


def _unknown(call: Call, skipped: tuple[Call, ...]) -> Decision:
    text = f"I tried to {wording.action(call)}, but I do not know whether it worked."
    if skipped:
        text += f" I did not {wording.actions(skipped)}."
    return Decision("call", text, skipped, reason=f"The outcome of {call.name} is unknown.")
