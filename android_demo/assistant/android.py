"""The real phone: Flet's flashlight service, and intents through pyjnius."""

import asyncio
import os
from typing import Any

import flet as ft
from flet_flashlight import Flashlight
from jnius import JavaException, autoclass

import edgecall
from assistant.intents import Extra, Intent, Long

# Intent.putExtra has an overload for each width of integer, and pyjnius takes any that fits. These have none.
_SETTERS = {str: "putString", bool: "putBoolean", int: "putInt", Long: "putLong", list: "putStringArray"}
_AWAY = (ft.AppLifecycleState.HIDE, ft.AppLifecycleState.PAUSE, ft.AppLifecycleState.DETACH)


class AndroidPhone:
    def __init__(self) -> None:
        self._in_front = asyncio.Event()

    def attach(self, page: ft.Page) -> None:
        """Android can drop the window and keep the process, so this is called for each new page."""
        self._flashlight = Flashlight()
        page.on_app_lifecycle_state_change = self._moved
        self._in_front.set()

    def _moved(self, event: ft.AppLifecycleStateChangeEvent) -> None:
        if event.state in _AWAY:
            self._in_front.clear()
        elif event.state is ft.AppLifecycleState.RESUME:
            self._in_front.set()

    async def set_flashlight(self, on: bool) -> None:
        if not await self._flashlight.is_available():
            raise edgecall.Error("This phone has no flashlight.")
        await (self._flashlight.on() if on else self._flashlight.off())

    async def start(self, intent: Intent) -> None:
        await self._in_front.wait()  # Android silently drops an intent from an app in the background
        try:
            autoclass(os.environ["MAIN_ACTIVITY_HOST_CLASS_NAME"]).mActivity.startActivity(_java_intent(intent))
        except JavaException as error:  # its text is a whole Java stack trace
            if error.classname == "android.content.ActivityNotFoundException":
                raise edgecall.Error(f"This phone has no app for {intent.app}. Install one.") from error
            raise edgecall.Error(f"Android did not open {intent.app}: {error.innermessage or error}") from error


def _java_intent(intent: Intent) -> Any:
    made = autoclass("android.content.Intent")(intent.action)
    if intent.data:
        made.setData(autoclass("android.net.Uri").parse(intent.data))
    if intent.type:
        made.setType(intent.type)
    made.putExtras(_java_bundle(intent.extras))
    return made


def _java_bundle(extras: dict[str, Extra]) -> Any:
    made = autoclass("android.os.Bundle")()
    for key, value in extras.items():
        getattr(made, _SETTERS[type(value)])(key, value)
    return made
