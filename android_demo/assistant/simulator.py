"""A stand-in for the phone. It gets the intents that Android would, and keeps what a screen would show."""

import math
import time
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

from assistant.intents import TIMER_LABEL, TIMER_SECONDS, Extra, Intent, Long


@dataclass(frozen=True)
class Timer:
    label: str
    end: float  # on the wall clock, which goes on while a device sleeps

    @property
    def seconds_left(self) -> int:
        return max(0, math.ceil(self.end - time.time()))


class SimulatedPhone:
    def __init__(self) -> None:
        self.flashlight = False
        self.timers: list[Timer] = []
        self.app = ""
        self.details = ""

    @property
    def next_timer(self) -> Timer | None:
        """The one that ends soonest, or else the last one that ended."""
        ordered = sorted(self.timers, key=lambda timer: timer.end)
        return next((timer for timer in ordered if timer.seconds_left), ordered[-1] if ordered else None)

    def forget(self) -> None:
        """Takes the user's words off the screen. A timer goes on without its label."""
        self.app = self.details = ""
        self.timers = [Timer("", timer.end) for timer in self.timers if timer.seconds_left]

    async def set_flashlight(self, on: bool) -> None:
        self.flashlight = on

    async def start(self, intent: Intent) -> None:
        if isinstance(seconds := intent.extras.get(TIMER_SECONDS), int):
            timer = Timer(str(intent.extras.get(TIMER_LABEL, "")), time.time() + seconds)
            self.timers = [*(each for each in self.timers if each.seconds_left), timer]
        else:
            values = [*parse_qs(urlsplit(intent.data).query).values(), *intent.extras.values()]
            self.app, self.details = intent.app, " · ".join(map(_shown, values))


def _shown(value: Extra) -> str:
    if isinstance(value, Long):
        return f"{datetime.fromtimestamp(value / 1000):%d %b %H:%M}"
    return ", ".join(value) if isinstance(value, list) else str(value)
