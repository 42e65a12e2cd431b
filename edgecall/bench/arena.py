"""Starts the engines of a run, and makes them take turns."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgecall.bench import caller
from edgecall.bench.encoder import Encoder
from edgecall.bench.engines import Driven, Engine, Installed, Local, Process
from edgecall.bench.stepper import Data

OURS = "edgecall"


class Team:
    """Engines that are loaded at once. Only one works at a time."""

    def __init__(self, engines: Mapping[str, Engine], opened: Mapping[str, Data]) -> None:
        self.engines = engines
        self.opened = opened
        self._turns: dict[str, int] = {}

    def ask(self, name: str, method: str, *arguments: Any) -> Data:
        """One engine's turn, which ends when its threads sleep."""
        reply = self.engines[name].ask(method, *arguments)
        self.engines[name].ask("rest")
        return reply

    def order(self, method: str) -> list[str]:
        """Who goes first moves on by one each time that a method is asked."""
        self._turns[method] = turn = self._turns.get(method, -1) + 1
        return rotated(list(self.engines), turn)

    def each(self, method: str, *arguments: Any) -> dict[str, Data]:
        replies = {name: self.ask(name, method, *arguments) for name in self.order(method)}
        return {name: replies[name] for name in self.engines}


def rotated(names: list[str], turn: int) -> list[str]:
    first = turn % len(names)
    return names[first:] + names[:first]


@dataclass(frozen=True)
class Arena:
    """What the parts of a run share."""

    bundle: str
    options: Data  # for `edgecall.load`, with `threads`, which the peers get too
    guards: bool
    encoder: Encoder  # no more: a small device has no room for a model beside the one that is timed
    peers: Sequence[Installed]
    in_process: bool
    progress: Callable[[str], object]
    described: Data = field(default_factory=dict)  # per engine that has run: what it says of itself

    @property
    def names(self) -> list[str]:
        return [OURS, *(peer.name for peer in self.peers)]

    @contextmanager
    def team(self, context: int, *, rewinds: bool = True) -> Iterator[Team]:
        """All the engines, new and with empty caches. The peers get room for `context` tokens."""
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edgecall-bench-")))
            engines, opened = {}, {}
            for name in self.names:
                engines[name], opened[name] = stack.enter_context(self.engine(name, folder, context, rewinds))
                engines[name].ask("rest")
            yield Team(engines, opened)

    @contextmanager
    def engine(self, name: str, folder: Path, context: int, rewinds: bool = True) -> Iterator[tuple[Engine, Data]]:
        """One new engine, and what loading it took."""
        ours = self.bundle, self.options, self.guards
        peer = next((peer for peer in self.peers if peer.name == name), None)
        engine = Local(caller.Runtime(*ours)) if self.in_process else Process(name, peer.python if peer else "", folder)
        with closing(engine):
            if peer:
                opened = engine.ask("open", peer.module, [peer.model, self.options["threads"], context, rewinds])
            else:
                opened = {} if self.in_process else engine.ask("open", caller.__name__, ours)
            if name not in self.described:
                self.described[name] = engine.ask("describe")
            yield Driven(engine, Path(self.bundle), context) if peer else engine, opened
