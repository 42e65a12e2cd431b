"""A benchmark under emulation, where times and memory are the emulator's and say nothing of a device."""

from collections.abc import Sequence
from typing import Any

from edgecall.runtime.errors import Error

REQUESTS = 3  # by default, since each takes minutes
PARTS = ("calls",)
_MEASURES = ("seconds", "_ms", "_mb")  # how the name of each such figure ends


def check(parts: Sequence[str], against: Sequence[str]) -> None:
    if against or set(parts) - set(PARTS):
        raise Error("An emulated NPU gives no speed, so it has only the part 'calls' and no peers. Leave the rest out.")


def untimed(data: Any) -> Any:
    """`data` with every time and size taken out."""
    if isinstance(data, dict):
        return {key: value if key == "calls" else untimed(value) for key, value in data.items() if _counts(key)}
    return [untimed(each) for each in data] if isinstance(data, list) else data


def _counts(key: str) -> bool:
    return not key.endswith(_MEASURES)
