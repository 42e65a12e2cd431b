"""The turns on the screen, and the edgecall chat behind them."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import edgecall
from assistant.tools import facts_for

KEPT_TURNS = 40

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Turn:
    """What the user said, and as much of the reply as there is so far."""

    said: str
    calls: list[edgecall.Call] = field(default_factory=list)
    results: list[edgecall.Result] = field(default_factory=list)  # of the first calls
    text: str = ""
    reply: edgecall.Reply | None = None
    problem: str = ""

    @property
    def finished(self) -> bool:
        return bool(self.reply or self.problem)


class Conversation:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.turns: list[Turn] = []
        self._changed = changed
        self._chat: edgecall.Chat | None = None  # kept only while a question is open
        self._facts = ""  # of that chat

    @property
    def unconfirmed(self) -> edgecall.Reply | None:
        """The reply that is waiting for a yes or a no."""
        reply = self.turns[-1].reply if self._chat and self.turns else None
        return reply if reply and reply.kind == "confirm" else None

    def drop_question(self) -> None:
        self._chat = None

    def clear(self) -> None:
        self.drop_question()
        self.turns.clear()
        self._changed()

    async def send(self, agent: edgecall.Agent, text: str, cancel: threading.Event) -> None:
        self._facts = facts_for(text) or (self._facts if self._chat else "")
        chat = self._chat or agent.chat()
        await self._take_turn(Turn(text), chat, partial(chat.send, text, facts=self._facts), cancel)

    async def confirm(self, reply: edgecall.Reply, yes: bool, cancel: threading.Event) -> None:
        if self._chat and reply is self.unconfirmed:  # a button may be tapped after it has gone stale
            answer = partial(self._chat.confirm, reply, yes)
            await self._take_turn(Turn("Yes" if yes else "No"), self._chat, answer, cancel)

    async def _take_turn(
        self, turn: Turn, chat: edgecall.Chat, request: Callable[..., edgecall.Reply], cancel: threading.Event
    ) -> None:
        self.turns = [*self.turns, turn][-KEPT_TURNS:]
        self._chat = None
        self._changed()
        try:
            reply = await edgecall.to_thread(request, cancel=cancel, on_event=partial(self._note, turn))
        except Exception as error:
            turn.problem = explain(error)
            return
        turn.reply, turn.text = reply, reply.text
        if reply.error:
            turn.problem = explain(reply.error)
        elif reply.kind in ("ask", "confirm") or reply.text.endswith("?"):
            self._chat = chat  # any other request starts afresh, which is quicker and is how the model was trained

    def _note(self, turn: Turn, event: edgecall.Call | edgecall.Result | str) -> None:
        match event:
            case edgecall.Call():
                turn.calls.append(event)
                turn.text = ""
            case edgecall.Result():
                turn.results.append(event)
            case str():
                turn.text += event
        self._changed()


def explain(error: Exception) -> str:
    """An error as a sentence for the user."""
    if isinstance(error, edgecall.Cancelled):
        return "Stopped."
    if isinstance(error, edgecall.Error):
        return str(error)
    log.error("Unexpected failure", exc_info=error)
    return f"Something went wrong. {type(error).__name__}: {error}"
