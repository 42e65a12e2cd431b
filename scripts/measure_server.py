"""The figures of docs/server.md, on the call workload.

python scripts/measure_server.py overhead BUNDLE    what HTTP adds to a request
python scripts/measure_server.py clock BUNDLE       what moving the system prompt's clock does to accuracy
"""

import http.client
import json
import subprocess
import sys
import time
from collections import Counter
from statistics import median

import edgecall
from edgecall.bench.cases import builtin
from edgecall.bench.scoring import score
from edgecall.runtime.agent.language.clock import split

SYSTEM = "Current time is 14:07:31. Today's date is 2026-03-18.\nYou are a voice assistant for a home."
TOOLS, CASES = builtin()


def overhead(bundle: str) -> None:
    """Each request goes both ways in turn, so that a change in the machine's speed meets both."""
    agent = edgecall.Agent(edgecall.load(bundle), TOOLS)
    command = [sys.executable, "-m", "edgecall", "serve", bundle, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        connection = http.client.HTTPConnection(server.stderr.readline().strip().rpartition("//")[2])

        def post(request: str) -> dict:
            body = json.dumps({"messages": [{"role": "user", "content": request}], "tools": TOOLS}).encode()
            connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
            return json.load(connection.getresponse())

        try:
            ms, outside = {agent.plan: [], post: []}, []
            for number, request in enumerate(["Set a timer for 3 minutes", *(case.request for case in CASES)]):
                for way in list(ms)[:: 1 if number % 2 else -1]:
                    start = time.perf_counter()
                    reply = way(request)
                    ms[way].append((time.perf_counter() - start) * 1000)
                    if way is post:
                        outside.append(ms[post][-1] - reply["edgecall"]["usage"]["seconds"] * 1000)
        finally:
            server.terminate()
    direct, served = (each[1:] for each in ms.values())  # the first computed the prefix
    print(f"median of {len(direct)}: Python {median(direct):.1f} ms, HTTP {median(served):.1f} ms")
    print(f"median difference, request by request: {median(b - a for a, b in zip(direct, served, strict=True)):.1f} ms")
    print(f"median time outside the server's agent: {median(outside[1:]):.1f} ms")


def clock(bundle: str) -> None:
    model, (fixed, dated) = edgecall.load(bundle), split(SYSTEM)
    for name, instructions, moved in [("no clock", fixed, ""), ("in place", SYSTEM, ""), ("moved", fixed, dated)]:
        agent = edgecall.Agent(model, TOOLS, instructions=instructions, facts=moved)
        replies = [agent.plan(case.request) for case in CASES]
        verdicts = Counter(score(case, reply.calls) for case, reply in zip(CASES, replies, strict=True))
        invented = sum(bool(agent.plan(case.request).calls) for case in builtin("dialogues").cases)
        # A clock that stays in place changes the prefix, so none of it is cached.
        fresh = median(each.usage.prompt_tokens - (name != "in place") * each.usage.prefix_tokens for each in replies)
        print(f"{name}: {verdicts['right']} right and {verdicts['wrong']} wrong actions, {fresh:.0f} tokens to compute")
        print(f"    {invented} actions on the requests that lack a value")


if __name__ == "__main__":
    {"overhead": overhead, "clock": clock}[sys.argv[1]](sys.argv[2])
