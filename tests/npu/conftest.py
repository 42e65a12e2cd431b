import os
from functools import cache

import pytest

import edgecall
from edgecall.export.bundle import export
from edgecall.export.qnn.target import Npu


@pytest.fixture(scope="session")
def emulator():
    if not os.environ.get("EDGECALL_NPU"):
        pytest.skip("run `make test-npu`")
    return "qnn-emulator"


@pytest.fixture(scope="session")
def npu_bundles(emulator, tiny_checkpoints, tmp_path_factory):
    """From a key of `tiny.CONFIGS` and a chip to a bundle's folder, which must not be changed."""

    @cache
    def bundle(kind, soc):
        export(tiny_checkpoints(kind), folder := tmp_path_factory.mktemp("npu") / soc, npu=Npu(soc, context=1024))
        return folder

    return bundle


@pytest.fixture(scope="session")
def npu_models(emulator, npu_bundles):
    """A new model each time, since a process emulates one chip at a time."""
    return lambda kind, soc: edgecall.load(npu_bundles(kind, soc), provider=emulator)
