"""`edgecall serve` as a process of its own."""

import configparser
import json
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import serving
from serving import wait_until

from edgecall.bench.cases import builtin
from edgecall.serve import limits

UNIT = Path(__file__).parents[2] / "deploy" / "edgecall.service"
TOOLS = '''
import time
from pathlib import Path

import edgecall

@edgecall.tool(reply="Opened.")
def open_gate():
    """Opens the gate."""
    Path(__file__).with_name("begun").touch()
    while not Path(__file__).with_name("go").exists():
        time.sleep(0.01)
'''


def test_sigterm_finishes_the_request_in_hand(tmp_path):
    (tmp_path / "tools.py").write_text(TOOLS)
    (tmp_path / "main.py").write_text(
        "import edgecall.cli.options\nfrom scripted import Scripted, call\n"
        "edgecall.cli.options.load = lambda *_: Scripted(call('open_gate'), repeat=True)\nedgecall.cli.main()"
    )
    started = serving.in_process("bundle", "--tools", tmp_path / "tools.py", main=[tmp_path / "main.py"])
    with started as client, ThreadPoolExecutor() as pool:
        reply = pool.submit(client.say, [], "Open the gate")
        wait_until((tmp_path / "begun").exists)
        client.process.send_signal(signal.SIGTERM)
        server = psutil.Process(client.process.pid)
        wait_until(lambda: all(each.status != psutil.CONN_LISTEN for each in server.net_connections()))
        (tmp_path / "go").touch()
        assert (reply.result().content, client.process.wait(60), client.process.stdout.read()) == ("Opened.", 0, "")


def test_the_unit_waits_for_the_server_and_is_hardened():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(UNIT)
    assert int(unit["Service"]["TimeoutStopSec"]) > limits.SHUTDOWN_SECONDS
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=15", UNIT], check=True)


def soak(bundle, count, distinct, max_tokens):
    """Eight clients send `count` requests over three tool sets. Returns the megabytes held after each quarter."""
    tools, cases = builtin()
    short = sorted((case for case in cases if len(case.calls) == 1), key=lambda case: len(case.request))[:distinct]
    sets = [tools[:4], tools[4:8], tools[8:]]
    home = {tool["function"]["name"]: each for each in sets for tool in each}
    bodies = [{"messages": case.request, "tools": home[case.calls[0].name], "max_tokens": max_tokens} for case in short]
    assert len({json.dumps(body["tools"]) for body in bodies}) == 3

    def answer(client, number):
        completion = client.post(**bodies[number % distinct]).json()
        return completion["usage"]["total_tokens"], completion["edgecall"] | {"usage": None}

    with serving.in_process(bundle) as client, ThreadPoolExecutor(8) as pool:
        alone, memory = [answer(client, number) for number in range(distinct)], []
        for _ in range(4):
            together = list(pool.map(lambda number: answer(client, number), range(count // 4)))
            assert together == [alone[number % distinct] for number in range(count // 4)]
            memory.append(psutil.Process(client.process.pid).memory_info().rss / 1e6)
    print(f"Megabytes after each {count // 4} requests: {memory}")
    return memory


def test_eight_clients_get_the_answers_of_one(tiny_bundle):
    memory = soak(tiny_bundle, 160, distinct=20, max_tokens=4)
    assert memory[-1] < memory[0] * 1.1


@pytest.mark.weights
@pytest.mark.slow
def test_two_thousand_requests_on_real_weights(standin_bundle):
    memory = soak(standin_bundle, 2000, distinct=40, max_tokens=64)
    assert memory[-1] < memory[0] * 1.1
