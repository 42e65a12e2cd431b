"""One turn: the request, its calls and their results, the answer and the time taken."""

import json
from collections.abc import Mapping
from typing import override

import flet as ft

import edgecall
from assistant.conversation import Turn
from assistant.state import State
from assistant.ui.style import DIM, Panel, badge, caption, card

_TOOL_ICONS = {
    "turn_on_flashlight": ft.Icons.FLASHLIGHT_ON,
    "turn_off_flashlight": ft.Icons.FLASHLIGHT_OFF,
    "show_map": ft.Icons.PLACE,
    "send_email": ft.Icons.MAIL,
    "create_contact": ft.Icons.PERSON_ADD,
    "create_calendar_event": ft.Icons.EVENT,
    "open_wifi_settings": ft.Icons.WIFI,
    "set_timer": ft.Icons.TIMER,
}
_LONGEST_SHOWN = 2000  # characters of a request; laying out a pasted book would freeze the screen


class TurnPanel(Panel):
    def __init__(self, state: State, turn: Turn) -> None:
        super().__init__()
        self._state = state
        self._turn = turn

    @property
    def _asking(self) -> edgecall.Reply | None:
        reply = self._turn.reply
        return reply if reply is self._state.conversation.unconfirmed else None

    @override
    def values(self) -> object:
        turn = self._turn
        return len(turn.calls), len(turn.results), turn.text, turn.finished, bool(self._asking)

    @override
    def build(self) -> ft.Control:
        said = self._turn.said
        bubble = ft.Container(
            ft.Text(said[:_LONGEST_SHOWN] + "…" * (len(said) > _LONGEST_SHOWN), size=15, color=ft.Colors.ON_PRIMARY),
            padding=ft.Padding.symmetric(horizontal=14, vertical=9),
            margin=ft.Margin.only(left=40),
            border_radius=ft.BorderRadius.only(top_left=18, top_right=18, bottom_left=18, bottom_right=4),
            bgcolor=ft.Colors.PRIMARY,
        )
        return ft.Column([bubble, card(*self._reply())], spacing=8, horizontal_alignment=ft.CrossAxisAlignment.END)

    def _reply(self) -> list[ft.Control]:
        turn, reply = self._turn, self._turn.reply
        parts = [_ran(call, turn.results[at] if at < len(turn.results) else None) for at, call in enumerate(turn.calls)]
        if reply and reply.kind == "confirm":  # a yes covers every held call, so all of them are shown in full
            parts += [_step(call, ft.Icon(ft.Icons.PAUSE_CIRCLE_OUTLINE, size=18, color=DIM)) for call in reply.held]
        if text := turn.text.strip():
            parts.append(ft.Text(text, size=15))
        if turn.problem:
            parts.append(ft.Text(turn.problem, color=ft.Colors.ERROR))
        if asking := self._asking:
            no = ft.OutlinedButton("No", on_click=lambda: self._state.confirm(asking, False))
            yes = ft.FilledButton("Yes, do it", on_click=lambda: self._state.confirm(asking, True))
            parts.append(ft.Row([caption(_timing(asking)), ft.Container(expand=True), no, yes], spacing=8))
        elif reply:
            parts.append(caption(_timing(reply)))
        return parts or [ft.Text("Thinking…", color=DIM)]  # no spinner: drawing one would take CPU from the model


def _ran(call: edgecall.Call, result: edgecall.Result | None) -> ft.Control:
    if result is None:
        return _step(call, ft.Icon(ft.Icons.MORE_HORIZ, size=18, color=DIM))
    if result.outcome != "ok":
        mark = ft.Icon(ft.Icons.ERROR_OUTLINE, size=18, color=ft.Colors.ERROR)
        return _step(call, mark, caption(result.error, ft.Colors.ERROR))
    mark = ft.Icon(ft.Icons.CHECK_CIRCLE, size=18, color=ft.Colors.GREEN_600)
    return _step(call, mark, caption(f"Result  {json.dumps(result.data, ensure_ascii=False)}"))


def _step(call: edgecall.Call, mark: ft.Control, *outcome: ft.Control) -> ft.Control:
    name = ft.Text(call.name, weight=ft.FontWeight.W_600, color=ft.Colors.PRIMARY)
    lines = ft.Column([name, *_arguments(call.arguments), *outcome], spacing=1, expand=True)
    row = ft.Row([badge(_TOOL_ICONS.get(call.name, ft.Icons.BOLT)), lines, mark], spacing=10)
    return ft.Container(row, padding=10, border_radius=12, bgcolor=ft.Colors.SURFACE_CONTAINER_LOWEST)


def _arguments(arguments: Mapping[str, object]) -> list[ft.Control]:
    """Each value is quoted, so that none can pass for another argument."""
    return [ft.Text(f"{key}: {json.dumps(value, ensure_ascii=False)}", size=13) for key, value in arguments.items()]


def _timing(reply: edgecall.Reply) -> str:
    whole = f"{reply.usage.seconds * 1000:,.0f} ms"
    if reply.results and reply.usage.output_tokens:
        return f"Call in {reply.usage.decision_seconds * 1000:,.0f} ms · answer in {whole}"
    return whole
