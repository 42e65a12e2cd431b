"""Doubts about calls that are valid but may not be what the user asked for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from edgecall.runtime.agent.records import Objection
from edgecall.runtime.agent.toolbox import Proposal
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call


@dataclass(frozen=True)
class Guards:
    """The checks that `Agent(guards=False)` leaves out."""

    threshold: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.threshold, int | float) and 0 <= self.threshold <= 1):
            raise Error(f"The threshold is a confidence from 0 to 1, not {self.threshold!r}.")

    def objections(self, proposal: Proposal, calls: Sequence[Call], tools: Mapping[str, Tool]) -> Iterator[Objection]:
        if (confidence := proposal.confidence) < self.threshold:
            yield Objection(f"The confidence, {confidence:.2f}, is below the threshold of {self.threshold:.2f}.")
        for call in calls:
            shape = tools[call.name].declaration.shape
            for key in shape.required:
                value = call.arguments.get(key)
                if isinstance(value, str) and not value.strip() and value not in shape.properties[key].enum:
                    yield Objection(f"{call.name}({key}): the value is blank", call, key)
