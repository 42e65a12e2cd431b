"""The agent's public face."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from edgecall.runtime.agent.chat import Chat
from edgecall.runtime.agent.cycle import Cycle, Fallback
from edgecall.runtime.agent.decider import Decider, Veto
from edgecall.runtime.agent.guards import Guards
from edgecall.runtime.agent.records import Options, Reply
from edgecall.runtime.agent.tools import Source, as_tools
from edgecall.runtime.agent.transcript import user_message
from edgecall.runtime.contract import Decoder
from edgecall.runtime.errors import Error
from edgecall.runtime.text import show

_OPTIONS = [option.name for option in fields(Options)]


class Agent:
    """Turns requests into calls of its tools. It keeps nothing between requests, so threads can share it.

    Each request takes the fields of `Options` as keyword arguments.

    Args:
        model: From `edgecall.load`.
        tools: Functions, dicts, or either wrapped by `edgecall.tool`.
        instructions: The system text, which is cached with the tools.
        facts: Text that changes, such as the time, or a function that gives it for each request.
        guards: False shows all tools and leaves the grammar, validation and the application's checks, for measuring.
        threshold: The confidence below which the guards decline a call.
        veto: Sees each call before it is cleared, and stops it by returning True or a sentence for the user.
        fallback: Gets the request and a reply of kind "answer" or "declined", and may return other text for it.
    """

    def __init__(
        self,
        model: Decoder,
        tools: Iterable[Source] = (),
        *,
        instructions: str = "",
        facts: str | Callable[[], str] = "",
        guards: bool = True,
        threshold: float = Guards.threshold,
        veto: Veto | None = None,
        fallback: Fallback | None = None,
    ) -> None:
        if not hasattr(model, "decode") or isinstance(model, bytes):
            raise Error(f"An agent needs a model, not {model!r:.80}. Get one with edgecall.load(bundle).")
        if not isinstance(instructions, str):
            raise Error(f"`instructions` must be text, not {instructions!r:.80}.")
        for name, hook in {"veto": veto, "fallback": fallback, "facts": callable(facts) and facts}.items():
            if hook and (not callable(hook) or inspect.iscoroutinefunction(hook)):
                raise Error(f"`{name}` must be a plain function, not {hook!r:.80}. Only tools may be async.")
        self.decider = Decider(model, as_tools(tools), instructions, Guards(threshold) if guards else None, veto)
        self._facts = facts
        self._fallback = fallback

    def run(self, request: str, **options: Any) -> Reply:
        """Decides, runs the calls and answers. Requests never see each other."""
        return self.chat().send(request, **options)

    def plan(self, request: str, **options: Any) -> Reply:
        """Decides only: no tool and no fallback is run."""
        return Cycle(self.decider, [user_message(request)], self._options(options)).plan()

    def prompt(self, request: str, **options: Any) -> str:
        """The exact prompt that the model gets for a request."""
        prompt = self.decider.prompt([user_message(request)], self._options(options))
        return show(prompt.prefix + prompt.rest, self.decider.model.layout)

    def warm(self, **options: Any) -> None:
        """Computes every prefix that a request can need, so that none waits for one. They are kept on disk.

        Requests with `facts` have prefixes of their own: if only some have facts, warm once with some and once without.
        """
        self.decider.warm(self._options(options))

    def chat(self) -> Chat:
        """A new conversation."""
        return Chat(self.decider, self._options, self._fallback)

    def _options(self, given: dict[str, Any]) -> Options:
        if unknown := given.keys() - _OPTIONS:
            raise Error(f"A request has no option {min(unknown)!r}. The options are: {', '.join(_OPTIONS)}.")
        if "facts" not in given:
            given = given | {"facts": self._facts() if callable(self._facts) else self._facts}
        return Options(**given)
