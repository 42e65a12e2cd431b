"""Puts many mixed requests to one model, to see that memory stays flat, latency steady and each reply the same.

python scripts/soak.py BUNDLE [REQUESTS]

The requests come in ten rounds. Three quarters of a round are the same each time, in a new order: their replies are
compared and their latency is shown. The rest have words and tools that were never seen, which fill every cache.
"""

import asyncio
import gc
import os
import random
import string
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import islice
from statistics import median, quantiles
from typing import Any, NamedTuple

import psutil

import edgecall
from edgecall.bench.cases import builtin

ROUNDS = 10
# How far the second half's peak may pass the first's. Caches that have a limit are still filling then.
GROWTH_MB, GROWTH_HANDLES = 20, 4
# How often each method of `Mix` is drawn. A whole chat counts as one request.
SHARES = {"plan": 45, "run": 12, "force": 6, "dialogue": 4, "chain": 3, "generate": 6, "cancel": 4, "refuse": 12}
NEW_SHARES = SHARES | {"new_agent": 8, "long_chat": 8}


def echo(**arguments: Any) -> dict:
    return arguments | {"status": "done"}


async def echo_later(**arguments: Any) -> dict:
    return await asyncio.sleep(0, arguments)


def fail(**arguments: Any) -> None:
    raise OSError("The device is offline.")


class Mix:
    """A method for each kind of request. `words` go after the request's own, and `draw` makes every choice."""

    def __init__(self, model: edgecall.Model, max_tokens: int) -> None:
        self.model, self.options = model, {"max_tokens": max_tokens}
        self.home, self.dialogues, self.chains = builtin("tools12"), builtin("dialogues"), builtin("chains")
        ways = [{"function": echo}, {"function": echo_later}, {"function": echo, "timeout": 60}, {"function": fail}]
        ways += [{"function": echo, "confirm": True}]
        working = [edgecall.tool(tool, **ways[at % len(ways)]) for at, tool in enumerate(self.home.tools)]
        self.runner = edgecall.Agent(model, working)
        self.unguarded = edgecall.Agent(model, working, guards=False)
        self.chainer = edgecall.Agent(model, self.chains.tools)
        self.planners = [
            (edgecall.Agent(model, tools), cases) for tools, cases in map(builtin, ("tools12", "tools40", "second12"))
        ]
        self.chat = self.runner.chat()

    def plan(self, draw: random.Random, words: str) -> Any:
        agent, cases = draw.choice(self.planners)
        return agent.plan(draw.choice(cases).request + words, **self.options)

    def run(self, draw: random.Random, words: str) -> Any:
        events = []
        return self.runner.run(self._request(draw, words), on_event=events.append, **self.options), events

    def force(self, draw: random.Random, words: str) -> Any:
        name, sampling = draw.choice(self.home.tools)["function"]["name"], edgecall.Sampling(seed=draw.randrange(99))
        return self.unguarded.run(self._request(draw, words), tool_choice=name, sampling=sampling, **self.options)

    def dialogue(self, draw: random.Random, words: str) -> Any:
        case, chat = draw.choice(self.dialogues.cases), self.runner.chat()
        replies = [chat.send(turn, **self.options) for turn in (case.request + words, *case.replies)]
        return replies, replies[-1].kind == "confirm" and chat.confirm(replies[-1], **self.options)

    def chain(self, draw: random.Random, words: str) -> Any:
        case, chat = draw.choice(self.chains.cases), self.chainer.chat()
        first = chat.send(case.request + words, **self.options)
        return first, first.awaiting and chat.resume([case.then.result] * len(first.awaiting), **self.options)

    def generate(self, draw: random.Random, words: str) -> Any:
        """Some streams are dropped before their end."""
        return list(islice(self.model.generate(self._request(draw, words), 8), draw.choice((2, 8))))

    def cancel(self, draw: random.Random, words: str) -> Any:
        stop = threading.Event()
        return self.runner.run(self._request(draw, words), cancel=stop, on_event=lambda _: stop.set(), **self.options)

    def refuse(self, draw: random.Random, words: str) -> Any:
        request = self._request(draw, words)
        mistakes = [
            lambda: self.runner.run(draw.choice((" ", None, request + "\ud800", request * 20_000))),
            lambda: self.runner.plan(request, tool_choice="no_such_tool" + words),
            lambda: self.chat.resume([request]),
            lambda: self.model.generate(request * 200_000),
            lambda: edgecall.Agent(self.model, [{"name": "f", "parameters": {"$ref": "#/" + request}}]),
        ]
        return draw.choice(mistakes)()

    def new_agent(self, draw: random.Random, words: str) -> Any:
        tool = draw.choice(self.home.tools)["function"]
        agent = edgecall.Agent(self.model, [tool | {"description": tool["description"] + words}])
        return agent.plan(self._request(draw, words), facts=f"It is{words}.", **self.options)

    def long_chat(self, draw: random.Random, words: str) -> Any:
        """One chat lasts for the whole run."""
        return self.chat.send(self._request(draw, words), **self.options)

    def _request(self, draw: random.Random, words: str) -> str:
        return draw.choice(self.home.cases).request + words


class Round(NamedTuple):
    requests: int  # so far
    rss_mb: float
    blocks: int  # that Python has allocated
    handles: int  # threads and open files
    median_ms: float
    p95_ms: float
    changed: list[str]  # the requests whose reply differs from their first


def soak(model: edgecall.Model, size: int, max_tokens: int = 96) -> Iterator[Round]:
    """Endless rounds of `size` requests."""
    mix, draw, process = Mix(model, max_tokens), random.Random(0), psutil.Process()
    repeated = [(kind, draw.random(), "") for kind in _kinds(draw, SHARES, size - size // 4)]
    first: dict[tuple[str, float, str], Any] = {}
    done = 0
    while True:
        requests = repeated + [(kind, draw.random(), _words(draw)) for kind in _kinds(draw, NEW_SHARES, size // 4)]
        draw.shuffle(requests)
        times, changed = [], []
        for request in requests:
            kind, seed, words = request
            start = time.perf_counter()
            try:
                reply = _comparable(getattr(mix, kind)(random.Random(seed), words))
            except edgecall.Error as error:  # any other ends the run
                reply = repr(error)
            if not words:
                times.append(1000 * (time.perf_counter() - start))
                if first.setdefault(request, reply) != reply:
                    changed.append(f"{kind}: {first[request]} became {reply}")
        gc.collect()
        done += size
        memory = process.memory_info().rss / 1e6, sys.getallocatedblocks(), process.num_threads() + process.num_fds()
        yield Round(done, *memory, median(times), quantiles(times, n=20)[-1], changed)


def _kinds(draw: random.Random, shares: dict[str, int], count: int) -> list[str]:
    """Each kind is drawn at least once, if there is room."""
    return [*shares, *draw.choices(list(shares), list(shares.values()), k=count)][:count]


def _words(draw: random.Random) -> str:
    return f" {''.join(draw.choices(string.ascii_lowercase + 'éñ光', k=6))} {draw.randrange(10_000)}"


def _comparable(outcome: Any) -> Any:
    """Without times and exception objects, which differ each time."""
    if isinstance(outcome, edgecall.Reply):
        return outcome.to_dict() | {"usage": None}
    if isinstance(outcome, edgecall.Result):
        return outcome.message
    return [_comparable(each) for each in outcome] if isinstance(outcome, list | tuple) else outcome


def main(bundle: str, requests: str = "10000") -> bool:
    print("requests   RSS, MB   Python blocks   threads and files   median, ms   p95, ms   changed replies")
    rounds = []
    for each in islice(soak(edgecall.load(bundle), int(requests) // ROUNDS), ROUNDS):
        rounds.append(each)
        print("{:8,}{:10.1f}{:16,}{:20}{:13.1f}{:10.1f}".format(*each) + f"{len(each.changed):18}", flush=True)
    changed = [line for each in rounds for line in each.changed]
    halves = rounds[: ROUNDS // 2], rounds[ROUNDS // 2 :]
    rss = [max(each.rss_mb for each in half) for half in halves]
    handles = [max(each.handles for each in half) for half in halves]
    latency = [median(each.median_ms for each in half) for half in halves]
    passed = not changed and rss[1] - rss[0] <= GROWTH_MB and handles[1] - handles[0] <= GROWTH_HANDLES
    print(*changed[:5], f"{'PASSED' if passed else 'FAILED'}. Changed replies: {len(changed)}.", sep="\n")
    print("First and second half: RSS up to {:.0f} and {:.0f} MB, median {:.0f} and {:.0f} ms.".format(*rss, *latency))
    return passed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="edgecall-soak-") as cache:  # the new tools would crowd out the user's
        os.environ["EDGECALL_CACHE_DIR"] = cache
        sys.exit(not main(*sys.argv[1:]))
