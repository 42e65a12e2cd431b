"""Puts a request to an agent. All of this runs on the event loop, and only the agent's work in a thread."""

import hashlib
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_json

from edgecall.runtime.agent.agent import Agent
from edgecall.runtime.agent.cycle import Cycle
from edgecall.runtime.agent.decider import Decider
from edgecall.runtime.agent.eventloop import to_thread
from edgecall.runtime.agent.records import Event, Options, Reply, Usage
from edgecall.runtime.agent.tools import Source, as_tools
from edgecall.runtime.contract import Decoder
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Message
from edgecall.serve import limits
from edgecall.serve.history import History
from edgecall.serve.offered import read_tools
from edgecall.serve.recent import Recent
from edgecall.serve.request import Body, as_shown, within_reach


@dataclass(frozen=True)
class Job:
    """A request that has been checked."""

    decider: Decider
    messages: list[Message]
    options: Options
    stop: list[str]
    owner: str  # who asks, and with which tools

    @property
    def runs_tools(self) -> bool:
        return any(tool.function for tool in self.decider.tools.values())


class Service:
    """A request that brings tools gets only those. Any other gets the server's own."""

    def __init__(self, model: Decoder, tools: Iterable[Source], settings: dict[str, Any]) -> None:
        own = [replace(tool, timeout=tool.timeout or limits.TOOL_SECONDS) for tool in as_tools(tools)]
        # A round that is half ours and half the client's could be begun again by a client that retries.
        if (bare := [tool.name for tool in own if not tool.function]) and len(bare) < len(own):
            raise Error(f"The server runs all of its tools or none, but {bare[0]!r} has no function. Give it one.")
        self._model = model
        self._settings = settings
        self.agent = Agent(model, own, **settings)
        self._agents: Recent[Agent] = Recent(limits.TOOL_SETS)
        self._history = History()
        self._prefixes: Recent[None] = Recent(limits.REMEMBERED)

    def warm(self) -> None:
        """Computes the prefixes of the server's own tools, so that no client waits for them."""
        if self.agent.decider.tools:
            self.agent.warm()
            self.cached_tokens(self.agent.plan("Hello", max_tokens=1).usage)  # so that they count from the start

    def prepare(self, body: Body, address: str) -> Job:
        messages, facts = body.conversation
        key = hashlib.sha256(to_json(body.tools)).digest()
        agent = self.agent
        if body.tools:
            agent = self._agents.get(key) or Agent(self._model, read_tools(body.tools), **self._settings)
            self._agents[key] = agent
        options = body.options(bool(agent.decider.tools))
        if own := self._settings.get("facts"):
            options = replace(options, facts=f"{own() if callable(own) else own}\n{facts}")
        return Job(agent.decider, messages, options, list(filter(None, body.stop)), ascii((address, body.user, key)))

    async def answer(self, job: Job, on_text: Callable[[str], None] | None) -> Reply:
        """The reply. `on_text` gets all of its text, in pieces."""
        said: list[str] = []

        def listen(event: Event) -> None:
            if on_text and isinstance(event, str):
                said.append(event)
                on_text(event)

        messages, decision = self._history.restore(job.owner, job.messages)
        sent = set(map(id, job.messages))  # the results that we restored are already as the model sees them
        messages = [as_shown(each) if id(each) in sent else each for each in within_reach(messages)]
        before = len(messages)

        def work(**live: Any) -> Reply:
            cycle = Cycle(job.decider, messages, replace(job.options, **live), self._settings.get("fallback"))
            if decision and decision.kind == "call":  # the veto is asked again after the yes
                return cycle.run(job.decider.clear(decision, confirmed=True))
            return cycle.run(decision)

        reply = await to_thread(work, cancel=threading.Event(), on_event=listen if on_text and not job.stop else None)
        reply = replace(reply, text=_content(reply, job.stop))
        if reply.text and (reply.error or not said):
            listen(f"\n{reply.text}" if said else reply.text)
        seen = [*job.messages, Message("assistant", "".join(said) or reply.text, reply.awaiting)]
        steps = [each for each in messages[before:] if reply.results and (each.calls or each.role == "tool")]
        self._history.keep(job.owner, seen, reply, steps, settles=decision is not None)
        return reply

    def cached_tokens(self, usage: Usage) -> int:
        """The tokens of the prefixes that this server has used before."""
        count = usage.prefix_tokens
        for prompt in usage.prompts:
            if (key := hashlib.sha256(prompt.prefix).digest()) not in self._prefixes:
                count -= len(self._model.encode(prompt.prefix))
            self._prefixes[key] = None
        return count


def _content(reply: Reply, stops: list[str]) -> str:
    if reply.error:  # an error status would make the client try again
        return "The calls were made, and then the request failed. Check what happened before you repeat it."
    cuts = [reply.text.find(stop) for stop in stops if reply.kind != "confirm"]  # a yes needs the whole question
    return reply.text[: min((cut for cut in cuts if cut >= 0), default=None)]
