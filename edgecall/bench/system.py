"""The machine: what it is, and how hot and how throttled. What the system does not give is left out."""

import contextlib
import os
import platform
import re
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from edgecall.bench.stepper import Data

# The features that decide which integer kernels run.
_FEATURES = re.compile(r"avx2|avx512f|avx(512)?_vnni|amx_int8|asimd(dp|hp)?|i8mm|bf16|s[vm]e2?")
# The bits of a Raspberry Pi's get_throttled; the same bits 16 places higher mean "since boot".
_PI_FLAGS = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")


def describe(root: Path = Path("/")) -> Data:
    fields = re.findall(r"^([^\t\n:]+?)[\t ]*: (.*)$", "\n".join(_read(root, "proc/cpuinfo")), re.MULTILINE)
    found = dict(fields)
    parts = sorted({value for key, value in fields if key == "CPU part"})  # ARM cores have numbers and no names
    cpu = found.get("model name") or (parts and f"ARM part {' + '.join(parts)}") or platform.processor()
    return {
        "cpu": cpu or platform.machine(),
        "board": found.get("Model") or found.get("Hardware") or "",
        "cores": cores(),
        "features": list(filter(_FEATURES.fullmatch, (found.get("flags") or found.get("Features") or "").split())),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "versions": _versions(),
    }


def cores() -> int:
    """How many this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def conditions(root: Path = Path("/")) -> Data:
    """The hottest sensor, the fastest core's clock, and what is holding the CPU back."""
    state: Data = {}
    if heat := _numbers(root, "sys/class/thermal/thermal_zone*/temp"):
        state["celsius"] = max(heat) / 1000
    if clocks := _numbers(root, "sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_cur_freq"):
        state["mhz"] = max(clocks) / 1000
    if events := _numbers(root, "sys/devices/system/cpu/cpu[0-9]*/thermal_throttle/core_throttle_count"):
        state["throttle_events"] = sum(events)
    for flags in _numbers(root, "sys/devices/platform/soc*/*firmware/get_throttled", 16):
        state["throttling"] = [
            name + suffix
            for shift, suffix in ((0, ""), (16, " since boot"))
            for bit, name in enumerate(_PI_FLAGS)
            if flags >> (shift + bit) & 1
        ]
    return state


def _versions() -> dict[str, str]:
    """An app may be packaged without the packages' metadata."""
    versions = {"python": platform.python_version()}
    for name in ("edgecall", "onnxruntime", "numpy", "tokenizers"):
        try:
            versions[name] = getattr(sys.modules.get(name), "__version__", None) or version(name)
        except PackageNotFoundError:
            versions[name] = "unknown"
    return versions


def _read(root: Path, pattern: str) -> list[str]:
    """Android refuses many of these files, and a sensor that is off refuses to be read."""
    texts = []
    with contextlib.suppress(OSError):
        for path in root.glob(pattern):
            with contextlib.suppress(OSError):
                texts.append(path.read_bytes().decode(errors="replace"))
    return texts


def _numbers(root: Path, pattern: str, base: int = 10) -> list[int]:
    numbers = []
    for text in _read(root, pattern):
        with contextlib.suppress(ValueError):
            numbers.append(int(text, base))
    return numbers
