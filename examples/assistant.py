"""An application that mixes its own functions with a tool that it runs itself.

Usage: python examples/assistant.py BUNDLE
"""

import sys
import threading
from datetime import datetime
from pathlib import Path

import edgecall

HERE = Path(__file__).parent


def start_timer(minutes: int, label: str = "Timer") -> dict:
    timer = threading.Timer(minutes * 60, print, [f"{label!r} is done."])
    timer.daemon = True
    timer.start()
    return {"started": True}


def main(bundle: str) -> None:
    tools = edgecall.load_tools(HERE / "tools.py") + edgecall.load_tools(HERE / "tools.json")
    agent = edgecall.Agent(edgecall.load(bundle), tools, facts=lambda: f"It is {datetime.now():%A, %H:%M}.")
    chat = agent.chat()
    for line in filter(str.strip, sys.stdin):
        reply = chat.send(line)
        while reply.awaiting:  # set_timer is only declared, so its calls come back to us
            reply = chat.resume([start_timer(**call.arguments) for call in reply.awaiting])
        print(reply.text)


if __name__ == "__main__":
    main(sys.argv[1])
