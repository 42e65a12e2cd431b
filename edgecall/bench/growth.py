"""How latency and memory grow with the tools, and with the length of requests and results."""

from collections import Counter
from dataclasses import replace

from edgecall.bench import calls
from edgecall.bench.arena import Arena
from edgecall.bench.cases import builtin
from edgecall.bench.engines import Broken
from edgecall.bench.jobs import choose
from edgecall.bench.stepper import Data
from edgecall.runtime.errors import Error

SCALE = 10


def measure(arena: Arena, limit: int | None) -> Data:
    """The figures of `calls` at each point, in new processes. All get the requests for one built-in tool."""
    tools, cases = builtin()
    name = Counter(name for case in cases for name in case.names).most_common(1)[0][0]
    cases = [case for case in cases if set(case.names) == {name}]
    long = [replace(case, request=f"{calls.padding(case.request, SCALE)}\n{case.request}") for case in cases]
    points = {
        "1 tool": ([tool for tool in tools if tool["function"]["name"] == name], cases, 1),
        **{f"{count} tools": (builtin(f"tools{count}").tools, cases, 1) for count in (12, 40, 120)},
        f"12 tools, request x{SCALE}": (tools, long, 1),
        f"12 tools, result x{SCALE}": (tools, cases, SCALE),
    }
    figures = {}
    for label, (offered, asked, scale) in points.items():
        arena.progress(f"growth: {label}")
        try:
            figures[label] = calls.measure(
                arena, choose(asked, offered, limit=limit)[0], cycles=True, result_scale=scale
            )
        except Broken:
            raise
        except Error as error:  # such as more tools than the model's context holds
            figures[label] = {"error": str(error)}
    return figures
