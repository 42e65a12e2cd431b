"""A byte automaton that is built from grammar rules while it is walked.

A thread is what is still to be read, as a tuple of:

    bytes            exactly these bytes
    int              one byte of a set, given as a bit mask
    Mark             a label for the next byte, which a parser reads from `State.marks`
    (rule, *args)    any of the threads that `rule(*args)` gives; it is called only once it is reached

A state is all the threads that the input so far leaves alive. States are interned and remember their moves.
"""

import threading
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, final

Thread = tuple[Any, ...]

_CAPACITY = 60_000  # threads and moves remembered across all grammars


class Mark(Enum):
    CUT = auto()  # no label: the first thread to get here ends all the others
    NAME = auto()
    KEY = auto()
    STRING = auto()
    NUMBER = auto()
    WORD = auto()
    OBJECT = auto()
    ARRAY = auto()
    END = auto()  # of the latest part that is still open


def mask(values: Iterable[int]) -> int:
    """A set of bytes as an element of a thread."""
    return sum(1 << byte for byte in set(values))


def either(*threads: Thread) -> Iterable[Thread]:
    """The rule for a plain choice."""
    return threads


def up_to(count: int, element: Any) -> Iterable[Thread]:
    """The rule for 0 to `count` of an element."""
    yield ()
    if count:
        yield element, (up_to, count - 1, element)


def many(element: Any) -> Iterable[Thread]:
    """The rule for any number of an element."""
    return (), (element, (many, element))


@final
class State:
    """A place in a grammar; a `Constraint`. Byte `b` can come next only if bit `b` of `allowed` is set."""

    __slots__ = ("_moves", "_waiting", "allowed", "cut", "finished", "marks")

    def __init__(self, threads: tuple[Thread, ...], marks: tuple[Mark, ...]) -> None:
        self.marks = marks  # of the byte that led here
        self.cut = False  # whether that byte led to a cut
        self._moves: dict[int, State] = {}
        self._waiting: list[tuple[int, Thread, tuple[Mark, ...]]] = []  # next bytes, what follows them, their marks
        complete = False
        todo: list[tuple[Thread, tuple[Mark, ...]]] = [(thread, ()) for thread in reversed(threads)]
        while todo:
            thread, passed = todo.pop()
            if not thread:
                complete = True
                continue
            head, rest = thread[0], thread[1:]
            if isinstance(head, bytes):
                self._waiting.append((1 << head[0], (head[1:], *rest) if len(head) > 1 else rest, passed))
            elif isinstance(head, int):
                self._waiting.append((head, rest, passed))
            elif isinstance(head, tuple):
                todo += reversed([(choice + rest, passed) for choice in head[0](*head[1:])])
            elif head is Mark.CUT:
                self.cut, complete, self._waiting, todo = True, False, [], [(rest, passed)]
            else:
                todo.append((rest, (*passed, head)))
        self.allowed = 0
        for first, _, _ in self._waiting:
            self.allowed |= first
        self.finished = complete and not self.allowed

    def advance(self, piece: bytes) -> State | None:
        """The state after `piece`, or None if no valid output goes on that way."""
        state: State = self
        for byte in piece:
            following = state._moves.get(byte) or state.step(byte)
            if following is None:
                return None
            state = following
        return state

    def step(self, byte: int) -> State | None:
        """`advance` by one byte."""
        if known := self._moves.get(byte):
            return known
        if not self.allowed >> byte & 1:
            return None
        moved = [(rest, marks) for first, rest, marks in self._waiting if first >> byte & 1]
        with _POOL.lock:
            state = _POOL.intern(tuple(dict.fromkeys(rest for rest, _ in moved)), moved[0][1])
            if not (state.allowed or state.finished):
                return None
            _POOL.link(self, byte, state)
        return state


class _Pool:
    """The states in use. When it is full it forgets them all; one that a caller still holds keeps working."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._states: dict[tuple[tuple[Thread, ...], tuple[Mark, ...]], State] = {}
        self._linked: set[State] = set()
        self._size = 0

    def intern(self, threads: tuple[Thread, ...], marks: tuple[Mark, ...]) -> State:
        if self._size > _CAPACITY:
            for linked in self._linked:
                linked._moves = {}
            self._states, self._linked, self._size = {}, set(), 0
        state = self._states.get((threads, marks))
        if state is None:
            state = self._states[threads, marks] = State(threads, marks)
            self._size += 3 + len(state._waiting)
        return state

    def link(self, source: State, byte: int, target: State) -> None:
        source._moves[byte] = target
        self._linked.add(source)
        self._size += 1


_POOL = _Pool()


def start(*thread: Any) -> State:
    """The state before the first byte of a thread."""
    with _POOL.lock:
        return _POOL.intern((thread,), ())
