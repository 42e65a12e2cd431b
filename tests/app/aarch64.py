"""The app without its screens, on a whole bundle. test_aarch64.py runs it under emulation, and reads what it prints."""

import asyncio
import json
import platform
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "android_demo"))
sys.path.insert(0, str(Path(__file__).parents[1]))

from fakes import Obliging, say
from scripted import call

from assistant.bundles import Shelf
from assistant.simulator import SimulatedPhone
from assistant.state import QUICK, State
from assistant.tools import make_agent


async def main(archive, data, *packages):
    state = State(SimulatedPhone(), Shelf(Path(data, "staged"), Path(data, "imported")))
    state.import_model(Path(archive))
    await state.task
    assert state.manifest, state.problems
    state.measure(replace(QUICK, parts=("speed",), depths=(8,)))
    await state.task
    assert state.report, state.problems

    # Random weights make no useful call, so a scripted model takes the tools through validation and the guards.
    state.model = Obliging()
    state._agent = make_agent(state.model, state.phone)
    await say(state, "Set a timer for 10 minutes", call("set_timer", minutes=10))
    await say(state, "Send an email to ana@example.com", call("send_email", to="ana@example.com"))
    await say(state, "Lunch", call("send_email", to="ana@example.com", subject="Lunch"))
    await say(state, "yes")
    seen = {
        "machine": platform.machine(),
        "versions": {name: version(name) for name in packages},
        "speed": state.report["speed"]["8"]["edgecall"],
        "kinds": [turn.reply.kind for turn in state.conversation.turns],
        "phone": [len(state.phone.timers), state.phone.app, state.phone.details],
    }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
