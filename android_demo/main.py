"""Starts the assistant: with real actions on Android, and with a simulated phone elsewhere."""

import argparse
import os
import secrets
from functools import partial
from pathlib import Path

import flet as ft
from flet.utils import get_free_tcp_port, is_linux_server

from assistant.bundles import STAGED, Shelf, discard_picked
from assistant.simulator import SimulatedPhone
from assistant.state import State
from assistant.tools import Phone
from assistant.ui.window import Window

# Even with no_cdn, Flet's page would run a script from a CDN.
_OFFLINE = ("Content-Security-Policy", "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:")


def make_state(phone: Phone) -> State:
    if cache := os.environ.get("FLET_APP_STORAGE_CACHE"):  # a phone has no home folder to keep caches in
        os.environ.setdefault("EDGECALL_CACHE_DIR", cache)
    data = os.environ.get("FLET_APP_STORAGE_DATA") or Path(__file__).resolve().parent / ".flet/storage/data"
    return State(phone, Shelf(STAGED, Path(data) / "imported"))


def run_on_android() -> None:
    from assistant.android import AndroidPhone  # what it imports exists only there

    discard_picked()  # of an import that was killed
    phone = AndroidPhone()
    state = make_state(phone)

    def start(page: ft.Page) -> None:
        phone.attach(page)
        Window(page, state)

    ft.run(start)


def run_simulated() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kiosk", action="store_true", help="full screen, the assistant alone, cleared when idle")
    parser.add_argument("--browser", action="store_true", help="print an address to open, instead of a window")
    given = parser.parse_args()
    start = partial(Window, state=make_state(SimulatedPhone()), kiosk=given.kiosk)
    if given.browser or is_linux_server():
        serve(start)
    else:
        ft.run(start)


def serve(start: ft.AppCallable) -> None:
    """Flet lets any web page connect, so the address holds a secret that only its owner has seen."""
    import uvicorn  # it comes with Flet's web server, which a phone lacks

    port, secret = get_free_tcp_port(), secrets.token_urlsafe(16)
    print(f"Open http://127.0.0.1:{port}/{secret}/", flush=True)
    app = ft.run(start, name=secret, no_cdn=True, export_asgi_app=True)
    uvicorn.run(app, host="127.0.0.1", port=port, headers=[_OFFLINE], log_level="warning")


def main() -> None:
    ft.context.disable_auto_update()  # it compares the whole page after each tap; the window knows what changed
    if os.environ.get("FLET_PLATFORM") == "android":
        run_on_android()
    else:
        run_simulated()


if __name__ == "__main__":
    main()
