import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("EDGECALL_SLOW"):
        pytest.skip("set EDGECALL_SLOW=1 to run it")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGECALL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The public test files, which are kept beside the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public test files in ../shared are missing")
    return folder


@pytest.fixture(scope="session")
def models():
    """The real-weight checkpoints."""
    if "EDGECALL_TEST_MODELS" not in os.environ:
        pytest.skip("EDGECALL_TEST_MODELS is not set")
    return Path(os.environ["EDGECALL_TEST_MODELS"])
