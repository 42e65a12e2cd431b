"""Running guest.py on an emulated CPU, or on this one."""

import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

EMULATE = Path(__file__).parents[2] / "scripts" / "emulate.py"
WHEELS = {"newest": [], "oldest": ["--with=onnxruntime==1.27.*", "--with=tokenizers==0.23.*"]}
PR_SET_THP_DISABLE = 41
# Every large allocation is mapped anew. One from the heap could hide in pages that qemu never gives back.
FRESH_PAGES = {"MALLOC_MMAP_THRESHOLD_": "65536"}


def on(*cpus, wheels=tuple(WHEELS)):
    """Runs a test on each of these CPUs. "host" is this machine, without emulation."""
    emulated = pytest.mark.skipif(not os.environ.get("EDGECALL_EMULATE"), reason="`make test-arm` runs it")
    guests = [
        pytest.param((cpu, age), id=f"{cpu}-{age}", marks=emulated) for cpu in cpus if cpu != "host" for age in wheels
    ]
    return pytest.mark.parametrize("guest", ["host", *guests] if "host" in cpus else guests)


def small_pages():
    """Page faults measure memory only without huge pages. This outlives exec, and qemu refuses it from within."""
    assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0


def run(guest, job):
    """`job` maps a name to a function of guest.py and its arguments. The result maps it to what that returned."""
    emulator = [] if guest == "host" else [EMULATE, *WHEELS[guest[1]], guest[0]]
    command = [sys.executable, *emulator, Path(__file__).with_name("guest.py")]
    with tempfile.TemporaryDirectory() as cache:  # or one CPU would reuse the prefix that another computed
        environment = os.environ | FRESH_PAGES | {"EDGECALL_CACHE_DIR": cache}
        done = subprocess.run(
            command, input=pickle.dumps(job), capture_output=True, env=environment, preexec_fn=small_pages
        )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)
