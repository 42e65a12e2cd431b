"""The core: decides the next step from a transcript alone. It runs no tool and remembers nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from edgecall.runtime.agent import limits, transcript, validation, wording
from edgecall.runtime.agent.guards import Guards
from edgecall.runtime.agent.records import Decision, Objection, Options, Usage
from edgecall.runtime.agent.toolbox import OnText, Proposal, Toolbox
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.contract import Decoder, Prompt
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call, Message

Veto = Callable[[Call], str | bool | None]


class Decider:
    """Stands under `run`, `plan` and `chat`. A transcript ends with the user's words or with results."""

    def __init__(
        self, model: Decoder, tools: Sequence[Tool], instructions: str, guards: Guards | None, veto: Veto | None
    ) -> None:
        if len(tools) > limits.TOOLS:
            raise Error(f"There are {len(tools):,} tools, over the limit of {limits.TOOLS}. Split them among agents.")
        self.model = model
        self._toolbox = Toolbox(model, [tool.declaration for tool in tools], instructions)
        self.tools = {tool.name: tool for tool in tools}
        self._guards = guards
        self._veto = veto
        for tool in tools:
            tool.check_wording()

    def prompt(self, messages: Sequence[Message], options: Options) -> Prompt:
        return self._toolbox.prompt(self._toolbox.shown(messages, options))

    def decide(self, messages: Sequence[Message], options: Options, usage: Usage, on_text: OnText = None) -> Decision:
        """The next step. `on_text` gets prose as the model writes it."""
        if (text := self._templated(messages)) is not None:
            return Decision("answer", text)
        rounds = transcript.rounds(messages)
        if len(rounds) >= limits.STEPS:
            options = replace(options, tool_choice="none")
        shown = self._toolbox.shown(messages, options)
        proposal = self._toolbox.propose(shown, options, usage, on_text)
        if not self.model.native and (complaint := self._complaint(proposal)):
            said = Message("assistant", verbatim=proposal.turn.verbatim)
            retry = Message("user", f"That tool call cannot be used. {complaint} Write it again, correctly.")
            proposal = self._toolbox.propose([*shown, said, retry], options, usage, None)
        decision = self._judge(proposal, messages)
        if decision.kind == "declined" and rounds:  # the user is still owed an answer about the calls that ran
            answer = self._toolbox.propose(shown, replace(options, tool_choice="none"), usage, None)
            text = f"{answer.turn.text} {decision.text}".strip()
            return replace(decision, kind="answer", text=text, truncated=answer.truncated)
        return decision

    def clear(self, proposed: Decision, *, confirmed: bool = False) -> Decision:
        """Puts valid calls to the application's veto and, where a tool needs it, to the user."""
        for call in proposed.calls:
            if verdict := self._veto and self._veto(call):
                text = verdict if isinstance(verdict, str) else wording.VETOED
                return replace(proposed, kind="declined", text=text, reason=f"The application vetoed {call.name}.")
        asking = [call for call in proposed.calls if self.tools[call.name].confirm]
        if asking and not confirmed:
            return replace(proposed, kind="confirm", text=" ".join(map(self._confirmation, asking)))
        return proposed

    def _complaint(self, proposal: Proposal) -> str | None:
        """What a second try could put right. A missing value is not that: the model would make one up."""
        found = self._invalid(self._calls(proposal))
        return proposal.turn.error or next((each.reason for each in found if not each.call), None)

    def _judge(self, proposal: Proposal, messages: Sequence[Message]) -> Decision:
        turn = proposal.turn
        decision = Decision("answer", turn.text, confidence=proposal.confidence, truncated=proposal.truncated)
        if turn.error:
            return replace(decision, kind="declined", text=wording.DECLINED, reason=turn.error)
        if not turn.calls:
            return decision
        done = [self._identity(call) for calls in transcript.rounds(messages) for call in calls]
        fresh = [call for call in self._calls(proposal) if not done or self._identity(call) not in done]
        if not fresh:
            return replace(decision, kind="declined", text="", reason="The model repeated a call that had been made.")
        before = sum(len(message.calls) for message in messages)
        calls = tuple(replace(call, id=f"call_{number}") for number, call in enumerate(fresh, before))
        decision = replace(decision, kind="call", calls=calls, verbatim=turn.verbatim)
        found = self._invalid(calls)
        if self._guards and all(each.call for each in found):
            found += self._guards.objections(proposal, calls, self.tools)
        return self._held(decision, found) if found else self.clear(decision)

    def _calls(self, proposal: Proposal) -> list[Call]:
        tools = self.tools
        return [validation.without_nulls(tools[c.name], c) if c.name in tools else c for c in proposal.turn.calls]

    def _invalid(self, calls: Sequence[Call]) -> list[Objection]:
        if unknown := [call.name for call in calls if call.name not in self.tools]:
            return [Objection(f"There is no tool named {unknown[0]!r}.")]
        return [each for call in calls for each in validation.objections(self.tools[call.name], call)]

    def _held(self, decision: Decision, found: Sequence[Objection]) -> Decision:
        """Asks for the first value that is lacking, if values are all that is lacking."""
        first = next((each for each in found if not each.call), found[0])
        if not first.call:
            return replace(decision, kind="declined", text=wording.DECLINED, reason=first.reason)
        tool, argument = self.tools[first.call.name], first.argument
        shape = tool.declaration.shape.properties[argument]
        text = tool.questions.get(argument) or wording.question(argument, shape)
        if str(given := first.call.arguments.get(argument, "")).strip():
            text = f"{wording.unusable(given, shape)} {text}"
        return replace(decision, kind="ask", text=text, reason=first.reason)

    def _identity(self, call: Call) -> tuple[str, dict[str, Any]]:
        """What two spellings of one call have in common."""
        values = validation.with_defaults(self.tools[call.name], call) if call.name in self.tools else call.arguments
        return call.name, {key: v.strip().casefold() if isinstance(v, str) else v for key, v in values.items()}

    def _confirmation(self, call: Call) -> str:
        tool = self.tools[call.name]
        worded = isinstance(tool.confirm, str) and wording.fill(tool.confirm, validation.with_defaults(tool, call))
        return worded or f"Shall I {wording.action(call)}?"

    def _templated(self, messages: Sequence[Message]) -> str | None:
        """The answer to the latest results, if every call worked and has a template that can be filled."""
        sentences = []
        for call, result in zip(*transcript.latest_round(messages), strict=False):
            tool = self.tools.get(call.name)
            parts = result.content if isinstance(result.content, dict) else {}
            if not (tool and tool.reply) or parts.get("error"):
                return None
            values = validation.with_defaults(tool, call) | {"result": result.content} | parts
            if (sentence := wording.fill(tool.reply, values)) is None:
                return None
            sentences.append(sentence)
        return " ".join(sentences) if sentences else None
