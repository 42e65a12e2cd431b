import os
from functools import cache
from pathlib import Path

import pytest
import tiny
from filelock import FileLock
from hypothesis import settings

import edgecall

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


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A folder that all the workers of a parallel run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


def export_once(source, bundle, precision):
    from edgecall.export.bundle import export

    bundle.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(bundle.parent / f".{bundle.name}.waiting"):
        if not bundle.exists():
            export(source, bundle, precision=precision)
    return bundle


@pytest.fixture(scope="session")
def tiny_checkpoints(tmp_path_factory):
    """From a key of `tiny.CONFIGS` to its folder, which must not be changed."""
    return cache(lambda kind: tiny.checkpoint(tmp_path_factory.mktemp("checkpoint") / f"tiny-{kind}", kind))


@pytest.fixture(scope="session")
def tiny_bundles(tiny_checkpoints, scratch):
    """From a key of `tiny.CONFIGS` and a precision to a bundle's folder, which must not be changed."""
    return lambda kind, precision: export_once(tiny_checkpoints(kind), scratch / f"tiny-{kind}-{precision}", precision)


@pytest.fixture(scope="session")
def tiny_checkpoint(tiny_checkpoints):
    return tiny_checkpoints("native")


@pytest.fixture(scope="session")
def tiny_bundle(tiny_bundles):
    return tiny_bundles("native", "int8")


@pytest.fixture(scope="session")
def real_bundles(models, scratch):
    """From a name, a source and a precision to a bundle's folder. One that EDGECALL_TEST_BUNDLES holds is reused."""
    folder = Path(os.environ.get("EDGECALL_TEST_BUNDLES", scratch))
    return lambda name, source, precision: export_once(source, folder / name, precision)


@pytest.fixture(scope="session")
def standin_bundle(real_bundles, models):
    return real_bundles("int8", models / "standin", "int8")


@pytest.fixture(scope="session")
def standin_fp32_bundle(real_bundles, models):
    return real_bundles("fp32", models / "standin", "fp32")


@pytest.fixture(scope="session")
def smollm_bundle(real_bundles):
    return real_bundles("smollm", "HuggingFaceTB/SmolLM2-360M-Instruct", "int8")


@pytest.fixture(scope="session")
def standin(standin_bundle):
    return edgecall.load(standin_bundle)
