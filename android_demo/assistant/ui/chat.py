"""The main screen: the turns, and the box to type in."""

import flet as ft

from assistant.conversation import Turn
from assistant.simulator import SimulatedPhone
from assistant.state import State
from assistant.ui.phone import PhonePanel
from assistant.ui.style import buttons, notice
from assistant.ui.turn import TurnPanel

EXAMPLES = ("Turn on the flashlight", "Set a timer for 10 minutes", "Show Central Station on the map")


class ChatScreen:
    def __init__(self, state: State, page: ft.Page) -> None:
        self._state = state
        self._phone = [PhonePanel(state.phone)] if isinstance(state.phone, SimulatedPhone) else []
        self._panels: dict[Turn, TurnPanel] = {}
        examples = buttons(*map(self._example, EXAMPLES))
        text = "The model runs on this device, offline."
        self._welcome = notice(ft.Icons.BOLT, "What shall I do?", text, examples)
        # Reversed, so that it stays at the newest line as an answer grows.
        self._list = ft.ListView([self._welcome], spacing=14, expand=True, reverse=True)
        self._field = ft.TextField(
            hint_text="Type a request",
            on_submit=self._submit,
            # With it, Enter sends and the box keeps the focus. On a phone, the keyboard should make way instead.
            shift_enter=not (page.platform and page.platform.is_mobile()),
            on_change=state.changed,  # so that a kiosk is not cleared while someone types
            max_lines=4,
            expand=True,
            filled=True,
            fill_color=ft.Colors.SURFACE_CONTAINER_HIGH,
            border=ft.OutlineInputBorder(side=ft.BorderSide.none(), border_radius=24),
            content_padding=ft.Padding.symmetric(horizontal=18, vertical=12),
        )
        self._button = ft.FilledIconButton(_button_icon(working=False), on_click=self._tapped)
        self._working = False  # what the button shows
        self._wiped = False
        bar = ft.Row([self._field, self._button], spacing=8)
        self.control = ft.Column([*(panel.control for panel in self._phone), self._list, bar], expand=True)

    def refresh(self) -> list[ft.Control]:
        turns = self._state.conversation.turns
        changed: list[ft.Control] = []
        if turns != list(self._panels):
            self._panels = {turn: self._panels.get(turn) or TurnPanel(self._state, turn) for turn in turns}
            self._list.controls = [panel.control for panel in reversed(self._panels.values())] or [self._welcome]
            changed.append(self._list)
        changed += [control for panel in self._panels.values() for control in panel.refresh()]
        if self._working != (working := bool(self._state.work)):
            self._working, self._button.icon = working, _button_icon(working)
            changed.append(self._button)
        if self._wiped:
            self._wiped = False
            changed.append(self._field)
        return changed + [control for panel in self._phone for control in panel.refresh()]

    def clear(self) -> None:
        """Leaves nothing for the next person to read."""
        if isinstance(self._state.phone, SimulatedPhone):
            self._state.phone.forget()
        self._field.value = ""
        self._wiped = True
        self._state.conversation.clear()

    def _example(self, text: str) -> ft.Control:
        return ft.OutlinedButton(text, on_click=lambda: self._state.send(text))

    async def _tapped(self) -> None:
        if self._working:
            self._state.cancel()
        else:
            await self._submit()

    async def _submit(self) -> None:
        if self._state.send(self._field.value or ""):
            self._field.value = ""
            self._field.update()
            await self._list.scroll_to(offset=0)


def _button_icon(working: bool) -> ft.Icon:
    icon, label = (ft.Icons.STOP, "Stop") if working else (ft.Icons.ARROW_UPWARD, "Send")
    return ft.Icon(icon, semantics_label=label)
