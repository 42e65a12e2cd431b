"""How much of the CPU to use."""

import os

from edgecall.runtime.errors import Error


def default_threads() -> int:
    if given := os.environ.get("EDGECALL_THREADS"):
        if not (given.isdecimal() and 1 <= int(given) <= 256):
            raise Error(f"EDGECALL_THREADS is {given!r}. Give a whole number from 1 to 256, or unset it.")
        return int(given)
    return min(4, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
