"""The look, and the few pieces that the screens share. Colours are the theme's, so they suit light and dark."""

from abc import ABC, abstractmethod
from typing import override

import flet as ft

WIDTH = 720  # the most that a screen takes of a wide window
DIM = ft.Colors.ON_SURFACE_VARIANT


def theme() -> ft.Theme:
    return ft.Theme(color_scheme_seed="#2456c9")


def caption(text: str = "", color: ft.ColorValue = DIM) -> ft.Text:
    return ft.Text(text, size=12, color=color)


def card(*controls: ft.Control, color: ft.ColorValue = ft.Colors.SURFACE_CONTAINER) -> ft.Container:
    column = ft.Column(list(controls), spacing=8, horizontal_alignment=ft.CrossAxisAlignment.STRETCH)
    return ft.Container(column, padding=12, border_radius=18, bgcolor=color)


def badge(icon: ft.IconData, size: int = 34, *, alarming: bool = False) -> ft.Container:
    """An icon on a disc."""
    ink, paper = (
        (ft.Colors.ON_ERROR_CONTAINER, ft.Colors.ERROR_CONTAINER)
        if alarming
        else (ft.Colors.ON_PRIMARY_CONTAINER, ft.Colors.PRIMARY_CONTAINER)
    )
    glyph = ft.Icon(icon, size=size * 0.55, color=ink)
    return ft.Container(glyph, width=size, height=size, border_radius=size, bgcolor=paper)


def notice(icon: ft.IconData, title: str, text: str, *more: ft.Control, alarming: bool = False) -> ft.Control:
    """A large icon over a title and a sentence."""
    centred = ft.TextAlign.CENTER
    controls = [
        badge(icon, 64, alarming=alarming),
        ft.Text(title, size=20, weight=ft.FontWeight.W_500, text_align=centred),
        ft.Text(text, color=DIM, text_align=centred),
        *more,
    ]
    column = ft.Column(controls, spacing=12, horizontal_alignment=ft.CrossAxisAlignment.CENTER)
    return ft.Container(column, padding=ft.Padding.symmetric(horizontal=12, vertical=28))


def buttons(*controls: ft.Control) -> ft.Row:
    return ft.Row(list(controls), wrap=True, alignment=ft.MainAxisAlignment.CENTER, spacing=8, run_spacing=8)


@ft.control
class _Apart(ft.Container):
    """Flet does not look inside it when it updates what is around it, so a long chat costs no more than a short one."""

    @override
    def is_isolated(self) -> bool:
        return True


class Panel(ABC):
    """A part of the window that is rebuilt when the values that it shows have changed, and only then."""

    def __init__(self, *, expand: bool = False) -> None:
        self.control = _Apart(expand=expand)
        self._shown: object = None

    @abstractmethod
    def values(self) -> object: ...

    @abstractmethod
    def build(self) -> ft.Control: ...

    def refresh(self) -> list[ft.Control]:
        """The controls that need to be sent to the screen."""
        if (values := self.values()) == self._shown:
            return []
        self._shown, self.control.content = values, self.build()
        return [self.control]
