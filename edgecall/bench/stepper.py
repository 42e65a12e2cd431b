"""The clock for raw tokens, which is the same for every engine. Peers import it, so it needs only Python."""

import time
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

Data = dict[str, Any]


class Stepper:
    """A greedy stream of tokens that is timed a few at a time, so that engines can take turns within one text."""

    stream: Iterator[int]

    def greedy(self, ids: list[int]) -> Iterator[int]:
        """The tokens after `ids`, with nothing cached or drafted. The model runs only when one is asked for."""
        raise NotImplementedError

    def prefill(self, ids: list[int]) -> Data:
        self.stream = self.greedy(ids)
        return self.steps(1)

    def steps(self, count: int, stops: Collection[int] = ()) -> Data:
        """The stream's next tokens, and the seconds until the first and until the last."""
        tokens, times = [], []
        start = time.perf_counter()
        for token in islice(self.stream, count):
            times.append(time.perf_counter() - start)
            tokens.append(token)
            if token in stops:
                break
        return {"tokens": tokens, "first_seconds": times[0], "seconds": times[-1]}
