"""Times requests put to an agent, and edgecall's own side of each measurement."""

import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from edgecall.bench.stepper import Data, Stepper
from edgecall.runtime.agent.agent import Agent
from edgecall.runtime.model.model import load

if TYPE_CHECKING:
    from edgecall.runtime.agent.records import Reply

MAX_TOKENS = 256  # of one step, for every engine, so that a runaway output does not decide the p95
_WARM_UP = "Before we begin, show me that you are awake."


class Caller:
    """`model` is a `Decoder` that counts its `passes` and the tokens `fed`. No tool is ever run."""

    def __init__(self, model: Any, guards: bool) -> None:
        self._model = model
        self._guards = guards
        self._warm = False

    def offer(self, tools: list[Data], instructions: str) -> Data:
        """Sets the tools, as declarations, for the requests that follow."""
        self._agent = Agent(self._model, tools, instructions=instructions, guards=self._guards)
        return {}

    def warm(self) -> Data:
        """Caches the tools' prefix. The first time, it goes on to a whole call, which loads what is loaded late."""
        options = {"max_tokens": 1} if self._warm else {"max_tokens": 64, "tool_choice": "required"}
        self._warm = True
        seconds = self._sample(lambda: self._agent.plan(_WARM_UP, **options))["first_seconds"]
        if self._guards:  # which show the tools in several sets
            start = time.perf_counter()
            self._agent.warm()
            seconds += time.perf_counter() - start
        return {"first_seconds": seconds}

    def call(self, request: str) -> Data:
        """From a request's text to its parsed calls."""
        self._chat = self._agent.chat()
        return self._sample(lambda: self._chat.send(request, max_tokens=MAX_TOKENS))

    def answer(self, results: list[Any]) -> Data:
        """From the results of the last calls to the answer, or to further calls."""
        return self._sample(lambda: self._chat.resume(results, max_tokens=MAX_TOKENS))

    def _sample(self, request: Callable[[], Reply]) -> Data:
        passes, fed = self._model.passes, self._model.fed
        start = time.perf_counter()
        reply = request()
        seconds = time.perf_counter() - start
        if reply.error:
            raise reply.error
        return {
            "seconds": seconds,
            "first_seconds": reply.usage.first_token_seconds or seconds,
            "passes": self._model.passes - passes,
            "fed": self._model.fed - fed,
            "output_tokens": reply.usage.output_tokens,
            "calls": [{"name": call.name, "arguments": call.arguments} for call in reply.awaiting],
        }


class Runtime(Caller, Stepper):
    """edgecall as an engine. `options` go to `edgecall.load`."""

    def __init__(self, bundle: str, options: Data, guards: bool) -> None:
        super().__init__(load(bundle, **options), guards)

    def describe(self) -> Data:
        model = self._model
        return {"provider": model.provider, "placement": model.placement._asdict()}

    def greedy(self, ids: list[int]) -> Iterator[int]:
        self.stream = iter(())  # drops the last stream, which holds the model
        return (token.id for token in self._model.tokens(ids, max_tokens=self._model.context - len(ids)))
