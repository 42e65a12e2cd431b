"""A window on the app's state: it chooses the screen, and redraws what has changed."""

import asyncio
import math
import time

import flet as ft

from assistant.state import State
from assistant.ui import style
from assistant.ui.benchmark import BenchmarkScreen
from assistant.ui.chat import ChatScreen
from assistant.ui.model import ModelScreen

KIOSK_IDLE_SECONDS = 120
_FRAME_SECONDS = 0.125  # between redraws during work, each of which takes CPU from the model
_TABS = {"Assistant": ft.Icons.CHAT_BUBBLE_OUTLINE, "Benchmark": ft.Icons.SPEED, "Model": ft.Icons.MEMORY}


class Window:
    def __init__(self, page: ft.Page, state: State, kiosk: bool = False) -> None:
        self._page, self._state, self._kiosk = page, state, kiosk
        picker = ft.FilePicker()
        self._model = ModelScreen(state, page, picker, kiosk)
        self._chat = ChatScreen(state, page)
        self._screens = (self._chat, BenchmarkScreen(state, picker), self._model)
        self._tabs = ft.NavigationBar(
            [ft.NavigationBarDestination(icon=icon, label=name) for name, icon in _TABS.items()],
            on_change=self._draw,
            height=64,
        )
        self._clear_button = ft.TextButton("Clear", on_click=self._clear)
        self._body = ft.Container(width=style.WIDTH, expand=True, padding=ft.Padding.only(left=12, right=12, bottom=10))
        self._next_draw: asyncio.Handle | None = None
        self._draw_at = math.inf  # kept here, since not every handle of uvloop's can tell its time
        self._changed_at = time.time()
        self._lay_out()
        page.on_connect = self._watch
        page.on_disconnect = page.on_close = self._unwatch
        if not state.task:
            state.load()
        self._watch()

    def _lay_out(self) -> None:
        page = self._page
        page.title, page.theme, page.dark_theme = "edgecall", style.theme(), style.theme()
        page.padding, page.horizontal_alignment = 0, ft.CrossAxisAlignment.CENTER
        if self._kiosk:
            page.window.full_screen = True
        else:
            page.navigation_bar = self._tabs
        page.appbar = ft.AppBar(
            title=ft.Text("edgecall", size=20, weight=ft.FontWeight.W_600),
            actions=[self._clear_button],
            actions_padding=ft.Padding.only(right=8),
            toolbar_height=48,
            bgcolor=ft.Colors.SURFACE,
            elevation_on_scroll=0,
        )
        page.add(ft.SafeArea(self._body, expand=True))

    def _watch(self) -> None:
        self._state.listeners.add(self._changed)
        self._draw()

    def _unwatch(self) -> None:
        self._state.listeners.discard(self._changed)
        self._draw_in(None)

    def _changed(self) -> None:
        """The first change of a busy frame books a redraw, which the others share."""
        self._changed_at = time.time()
        if not self._state.work:
            self._draw_in(0)
        elif self._draw_at > time.monotonic() + _FRAME_SECONDS:
            self._draw_in(_FRAME_SECONDS)

    def _draw_in(self, seconds: float | None) -> None:
        if self._next_draw:
            self._next_draw.cancel()
        self._draw_at = math.inf if seconds is None else time.monotonic() + seconds
        self._next_draw = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self._draw)

    def _draw(self) -> None:
        self._draw_in(1)  # for what changes by itself: a simulated timer, and how long a kiosk has been idle
        if self._kiosk and time.time() - self._changed_at > KIOSK_IDLE_SECONDS:
            self._clear()
        screen = self._screens[self._tabs.selected_index] if self._state.manifest else self._model
        changed = screen.refresh()
        if self._body.content is not screen.control or self._tabs.visible != bool(self._state.manifest):
            self._body.content, self._tabs.visible = screen.control, bool(self._state.manifest)
            self._clear_button.visible = screen is self._chat
            self._page.update()
        if changed:
            self._page.update(*changed)

    def _clear(self) -> None:
        if not self._state.work:
            self._chat.clear()
