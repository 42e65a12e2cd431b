"""The simulated phone, as a strip above the conversation."""

from typing import override

import flet as ft

from assistant.simulator import SimulatedPhone
from assistant.ui.style import DIM, Panel, caption

type Colours = tuple[ft.ColorValue, ft.ColorValue]  # ink and paper

_IDLE: Colours = DIM, ft.Colors.SURFACE_CONTAINER
_ACTIVE: Colours = ft.Colors.ON_PRIMARY_CONTAINER, ft.Colors.PRIMARY_CONTAINER
_LIT: Colours = ft.Colors.BLACK_87, ft.Colors.AMBER_300


class PhonePanel(Panel):
    def __init__(self, phone: SimulatedPhone) -> None:
        super().__init__()
        self._phone = phone

    @override
    def values(self) -> object:
        return self._phone.flashlight, self._countdown(), self._phone.app, self._phone.details

    @override
    def build(self) -> ft.Control:
        phone, timer = self._phone, self._phone.next_timer
        light = (ft.Icons.FLASHLIGHT_ON, "On", _LIT) if phone.flashlight else (ft.Icons.FLASHLIGHT_OFF, "Off", _IDLE)
        tiles = [
            _tile("Flashlight", *light, share=3),
            _tile((timer and timer.label) or "Timer", ft.Icons.TIMER, self._countdown(), _shade(timer), share=3),
            _tile(phone.app or "Screen", ft.Icons.SMARTPHONE, self._screen(), _shade(phone.app), share=4),
        ]
        title = caption("Simulated phone: nothing is really opened or sent")
        return ft.Container(
            ft.Column([title, ft.Row(tiles, spacing=6)], spacing=6),
            padding=10,
            border_radius=18,
            border=ft.Border.all(1, ft.Colors.OUTLINE_VARIANT),
        )

    def _screen(self) -> str:
        return self._phone.details or ("Open" if self._phone.app else "Home")

    def _countdown(self) -> str:
        if not (timer := self._phone.next_timer):
            return "None"
        minutes, seconds = divmod(timer.seconds_left, 60)
        return f"{minutes}:{seconds:02}" if minutes or seconds else "Time's up"


def _shade(active: object) -> Colours:
    return _ACTIVE if active else _IDLE


def _tile(name: str, icon: ft.IconData, value: str, colours: Colours, share: int) -> ft.Control:
    ink, paper = colours
    cut = ft.TextOverflow.ELLIPSIS
    label = ft.Text(name, size=12, color=ink, max_lines=1, overflow=cut, expand=True)
    reading = ft.Text(value, size=15, weight=ft.FontWeight.W_600, color=ink, max_lines=1, overflow=cut)
    lines = ft.Column([ft.Row([ft.Icon(icon, size=14, color=ink), label], spacing=4), reading], spacing=2)
    tile = ft.Container(lines, padding=8, border_radius=10, bgcolor=paper)
    return ft.Semantics(content=tile, label=f"{name}: {value}", exclude_semantics=True, container=True, expand=share)
