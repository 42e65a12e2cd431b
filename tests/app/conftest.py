import os

import pytest
from fakes import Obliging

import edgecall
from assistant.bundles import Shelf
from assistant.simulator import SimulatedPhone
from assistant.state import State


def pytest_runtest_setup(item):
    if item.path.name in ("test_screens.py", "test_aarch64.py") and not os.environ.get("EDGECALL_APP"):
        pytest.skip("`make test-app` runs it")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def shelf(tiny_bundle, tmp_path):
    return Shelf(tiny_bundle, tmp_path / "imported")


@pytest.fixture
def phone():
    return SimulatedPhone()


@pytest.fixture
async def state(phone, shelf, monkeypatch):
    """The app's state, loaded with the scripted `state.model`."""
    state = State(phone, shelf)
    state.model = Obliging()
    monkeypatch.setattr(edgecall, "load", lambda folder: state.model)
    state.load()
    await state.task
    assert state.manifest, state.problems
    return state
