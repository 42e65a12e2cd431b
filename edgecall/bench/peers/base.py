"""What a peer must do, and the prompt cache that all of them get."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence

from edgecall.bench.stepper import Data, Stepper


class Peer(Stepper, ABC):
    """A loaded model with one sequence in its KV cache, made as `Runtime(model, threads, context, rewinds)`.

    Without `rewinds`, no prompt will be reused, so the cache need not keep what has left a sliding window.
    """

    version: str
    build = ""  # the CPU features that it was compiled for, if that is the user's choice

    def __init__(self) -> None:
        self.cached: list[int] = []

    @abstractmethod
    def resume(self, kept: int, ids: Sequence[int]) -> Iterator[int]:
        """Cuts the cache to `kept` tokens, feeds `ids`, and yields the likeliest tokens for ever."""

    def save(self, path: str) -> None:
        """Writes the cache to a file, if this runtime can."""

    def restore(self, path: str) -> None:
        """Reads what `save` wrote."""

    def restart(self, path: str) -> Data:
        """Times `restore`."""
        start = time.perf_counter()
        self.restore(path)
        return {"seconds": time.perf_counter() - start}

    def greedy(self, ids: list[int]) -> Iterator[int]:
        self.cached = []
        return self.resume(0, ids)

    def describe(self) -> Data:
        return {"version": self.version, "build": self.build}

    def generate(self, ids: list[int], max_tokens: int, stops: Collection[int]) -> Data:
        """Times a continuation of `ids`, which come from the cache as far as it matches."""
        shared = min(len(ids) - 1, len(self.cached))
        kept = next((at for at in range(shared) if ids[at] != self.cached[at]), shared)
        self.stream = self.resume(kept, ids[kept:])
        result = self.steps(max_tokens, stops)
        self.cached = ids + result["tokens"][:-1]
        return result | {"fed": len(self.cached) - kept}
