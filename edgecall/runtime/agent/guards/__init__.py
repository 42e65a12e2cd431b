"""What `Agent(guards=False)` leaves out: evidence, dialogues, chains, second tries and the choice of tools to show."""

from dataclasses import dataclass

from edgecall.runtime.errors import Error


@dataclass(frozen=True)
class Guards:
    """Their settings."""

    threshold: float = 0.15

    def __post_init__(self) -> None:
        if not (isinstance(self.threshold, int | float) and 0 <= self.threshold <= 1):
            raise Error(f"The threshold is a confidence from 0 to 1, not {self.threshold!r}.")
