import pytest

import edgecall
from edgecall.export.bundle import export


@pytest.fixture
def exported(tmp_path):
    """From a checkpoint to its model at fp32."""

    def run(source, **options):
        export(source, tmp_path / "bundle", precision="fp32", **options)
        return edgecall.load(tmp_path / "bundle")

    return run
