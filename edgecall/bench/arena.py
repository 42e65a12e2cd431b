"""Starts the engines of a run, and makes them take turns."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgecall.bench import caller
from edgecall.bench.engines import Driven, Engine, Installed, Local, Process
from edgecall.bench.stepper import Data
from edgecall.runtime.model.model import Model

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
    """What the parts of a run share. `model` is unloaded, and serves as the tokenizer."""

    bundle: str
    options: Data  # for `edgecall.load`, with `threads`, which the peers get too
    guards: bool
    model: Model
    peers: Sequence[Installed]
    in_process: bool
    progress: Callable[[str], object]
    described: Data = field(default_factory=dict)  # per peer that has run: its version and build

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
        if self.in_process:
            with closing(Local(caller.Runtime(self.bundle, self.options, self.guards))) as local:
                yield local, {}
        elif name == OURS:
            with closing(Process(name, "", folder)) as process:
                yield process, process.ask("open", caller.__name__, [self.bundle, self.options, self.guards])
        else:
            peer = next(peer for peer in self.peers if peer.name == name)
            with closing(Process(name, peer.python, folder)) as process:
                opened = process.ask("open", peer.module, [peer.model, self.options["threads"], context, rewinds])
                described = process.ask("describe")
                self.described[name] = {"version": described["version"], "build": described["build"]}
                yield Driven(process, Path(self.bundle), self.model, context), opened
