from contextlib import ExitStack

import pytest
import serving

import edgecall


@pytest.fixture
def serve():
    """Starts a server with the arguments of `create_app`, and gives its client."""
    with ExitStack() as stack:
        yield lambda *arguments, **settings: stack.enter_context(serving.in_thread(*arguments, **settings))


class House:
    """Tools for the server to run, which record what was done."""

    def __init__(self):
        self.done = []
        self.tools = [self.light, self.unlock]

    def light(self, room: str):
        """Turns on the light in a room."""
        self.done.append(("light", room))
        return {"room": room}

    @edgecall.tool(confirm="Unlock the {door} door?", reply="The {door} door is unlocked.")
    def unlock(self, door: str):
        """Unlocks a door."""
        self.done.append(("unlock", door))


@pytest.fixture
def house():
    return House()
