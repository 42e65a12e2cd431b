"""The core: decides the next step from a transcript alone. It runs no tool, and no request changes another's reply."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from edgecall.runtime.agent import limits, transcript, validation, wording
from edgecall.runtime.agent.catalogue import Catalogue
from edgecall.runtime.agent.guards import Guards
from edgecall.runtime.agent.guards.guarded import Guarded
from edgecall.runtime.agent.naming import Naming
from edgecall.runtime.agent.records import Decision, Options, Step, Usage
from edgecall.runtime.agent.toolbox import OnText, Toolbox
from edgecall.runtime.agent.tools import Tool, check_together
from edgecall.runtime.agent.writer import Writer
from edgecall.runtime.contract import Decoder, Prompt
from edgecall.runtime.wire.formats import MODES, format_for
from edgecall.runtime.wire.records import Call, Message

Veto = Callable[[Call], str | bool | None]


class Decider:
    """Stands under `run`, `plan` and `chat`. A transcript ends with the user's words or with results."""

    def __init__(
        self, model: Decoder, tools: Sequence[Tool], instructions: str, guards: Guards | None, veto: Veto | None
    ) -> None:
        check_together(tools)
        self.model = model
        self.tools = {tool.name: tool for tool in tools}
        self._declarations = [tool.declaration for tool in tools]
        self._format = format_for(model.layout, model.native)
        self._format.grammar(self._declarations)  # refuses a repeated name now, not at a request
        naming = Naming(tools, model.words) if guards and tools else None
        self._catalogue = Catalogue(model, tools, instructions, naming.weights if naming else {})
        self._guarded = Guarded(self.tools, naming, self._catalogue, guards) if naming and guards else None
        self._veto = veto

    def warm(self, options: Options) -> None:
        for toolbox in self._catalogue:
            toolbox.warm(options)

    def prompt(self, messages: Sequence[Message], options: Options) -> Prompt:
        """That of the model's first try."""
        toolbox, messages = self._view(messages, options)
        return toolbox.prompt(toolbox.shown(messages, options))

    def decide(self, messages: Sequence[Message], options: Options, usage: Usage, on_text: OnText = None) -> Decision:
        """The next step. `on_text` gets prose as the model writes it, unless a call may yet take its place."""
        rounds = transcript.rounds(messages)
        if len(rounds) >= limits.STEPS:
            options = replace(options, tool_choice="none")
        if options.tool_choice not in MODES:
            self._format.grammar(self._declarations, options.tool_choice)  # refuses a name that is no tool's
        writer = Writer(self.tools, options, usage, trained=self.model.native)
        templated = self._templated(messages)
        step = self._guarded.follow_up(writer, messages) if self._guarded else None
        if step is None and templated is not None:
            return Decision("answer", templated)
        decision = self._judge(step or self._step(writer, messages, on_text), messages)
        if decision.kind == "declined" and rounds:  # the user is still owed an answer about the calls that ran
            writer = writer.choosing("none")
            answer = Step(templated) if templated else writer.write(*self._view(messages, writer.options))
            text = f"{answer.text} {decision.text}".strip()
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

    def _view(self, messages: Sequence[Message], options: Options) -> tuple[Toolbox, Sequence[Message]]:
        if self._guarded:
            return self._guarded.planner.view(messages, options)[:2]
        return self._catalogue.among_others(""), messages

    def _step(self, writer: Writer, messages: Sequence[Message], on_text: OnText) -> Step:
        if self._guarded:
            return self._guarded.step(writer, messages, on_text)
        return writer.write(*self._view(messages, writer.options), on_text)

    def _judge(self, step: Step, messages: Sequence[Message]) -> Decision:
        decision = Decision("answer", step.text, confidence=step.confidence, truncated=step.truncated)
        if not step.calls:
            return self._held(decision, step) if step.objections else decision
        done = [self._identity(call) for calls in transcript.rounds(messages) for call in calls]
        fresh = [call for call in step.calls if not done or self._identity(call) not in done]
        if not fresh:
            return replace(decision, kind="declined", text="", reason="The model repeated a call that had been made.")
        before = sum(len(message.calls) for message in messages)
        calls = tuple(replace(call, id=f"call_{number}") for number, call in enumerate(fresh, before))
        decision = replace(decision, kind="call", calls=calls, verbatim=step.verbatim)
        return self._held(decision, step) if step.objections else self.clear(decision)

    def _held(self, decision: Decision, step: Step) -> Decision:
        """Asks for the first value that is lacking, if values are all that is lacking."""
        first = next((each for each in step.objections if not each.call), step.objections[0])
        if not first.call:
            return replace(decision, kind="declined", text=first.text, reason=first.reason)
        tool, argument = self.tools[first.call.name], first.argument
        text = tool.question(argument)
        if str(given := first.call.arguments.get(argument, "")).strip():
            text = f"{wording.unusable(given, tool.declaration.shape.properties[argument])} {text}"
        return replace(decision, kind="ask", text=text, reason=first.reason)

    def _identity(self, call: Call) -> object:
        return validation.identity(self.tools[call.name], call) if call.name in self.tools else call.name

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
