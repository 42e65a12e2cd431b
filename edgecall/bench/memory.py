"""The most memory that this process has held."""

import re
import sys
from pathlib import Path


def peak_rss_mb() -> float | None:
    """In millions of bytes, mapped files included; None where the system does not say."""
    if sys.platform in ("darwin", "ios"):
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    try:  # on Linux, getrusage starts a child at its parent's peak
        found = re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
    except OSError:
        return None
    return int(found[1]) * 1024 / 1e6 if found else None
