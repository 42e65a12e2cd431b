"""Asks the model for one step, and reads what it wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from edgecall.runtime.agent import validation
from edgecall.runtime.agent.records import Objection, Options, Step, Usage
from edgecall.runtime.agent.toolbox import OnText, Proposal, Toolbox
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.wire.records import Call, Message


@dataclass(frozen=True)
class Writer:
    """The model, for the length of one decision."""

    tools: Mapping[str, Tool]
    options: Options
    usage: Usage
    trained: bool  # for calls. Another model gets one more try at a malformed one, and is helped to begin
    begun: str = ""  # the tool whose call is begun for it
    least: float = 0  # the probability of a tool below which the model need not finish

    def choosing(self, tool_choice: str) -> Writer:
        return replace(self, options=replace(self.options, tool_choice=tool_choice))

    def leading_to(self, name: str) -> Writer:
        """For when the user's words have named the tool. A model that is trained for calls can still refuse."""
        return self if self.trained else replace(self, begun=name)

    def only_if(self, least: float) -> Writer:
        """For a try that counts only if it gives a sure call. Another model would be asked to finish it."""
        return replace(self, least=least) if self.trained else self

    def write(self, toolbox: Toolbox, messages: Sequence[Message], on_text: OnText = None) -> Step:
        shown = toolbox.shown(messages, self.options)
        step = self._read(toolbox.propose(shown, self.options, self.usage, on_text, self.begun, self.least))
        # A missing value is nothing that a second try could put right: the model would make one up.
        if not self.trained and (complaint := next((each.reason for each in step.objections if not each.call), None)):
            said = Message("assistant", verbatim=step.verbatim)
            retry = Message("user", f"That tool call cannot be used. {complaint} Write it again, correctly.")
            step = self._read(toolbox.propose([*shown, said, retry], self.options, self.usage, None))
        return step

    def _read(self, proposal: Proposal) -> Step:
        turn, tools = proposal.turn, self.tools
        calls = tuple(validation.without_nulls(tools[c.name], c) if c.name in tools else c for c in turn.calls)
        return Step(
            text=turn.text,
            calls=calls,
            objections=(Objection(turn.error),) if turn.error else self._invalid(calls),
            confidence=proposal.confidence,
            chances=tuple(map(proposal.chances, turn.spans)),
            truncated=proposal.truncated,
            verbatim=turn.verbatim,
        )

    def _invalid(self, calls: Sequence[Call]) -> tuple[Objection, ...]:
        if unknown := [call.name for call in calls if call.name not in self.tools]:
            return (Objection(f"There is no tool named {unknown[0]!r}."),)
        return tuple(each for call in calls for each in validation.objections(self.tools[call.name], call))
