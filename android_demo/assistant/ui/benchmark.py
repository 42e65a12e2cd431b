"""The benchmark's screen: edgecall's own measurement, on this device."""

import json
from collections.abc import Iterable
from typing import Any, override

import flet as ft

from assistant.conversation import explain
from assistant.state import FULL, QUICK, State
from assistant.ui.style import DIM, Panel, buttons, caption, card, notice
from edgecall.bench.arena import OURS
from edgecall.bench.run import Settings
from edgecall.bench.table import Row, sections


class BenchmarkScreen(Panel):
    def __init__(self, state: State, picker: ft.FilePicker) -> None:
        super().__init__(expand=True)
        self._state = state
        self._picker = picker
        self._saved = ""

    @override
    def values(self) -> object:
        return self._state.work, self._state.progress, self._saved

    @override
    def build(self) -> ft.Control:
        state = self._state
        if state.work == "measuring":  # nothing here moves, since an animation would slow what is measured
            stop = ft.OutlinedButton("Stop", on_click=state.cancel)
            return notice(ft.Icons.HOURGLASS_TOP, "Measuring", state.progress or "Loading the model", stop)
        runs = buttons(
            ft.FilledTonalButton("Quick run", on_click=lambda: self._measure(QUICK)),
            ft.OutlinedButton("Full run", on_click=lambda: self._measure(FULL)),
        )
        runs.disabled = bool(state.work)
        problem = state.problems.get("measuring")
        notes = [
            ft.Text(text, text_align=ft.TextAlign.CENTER)
            for text in (problem and explain(problem), self._saved)
            if text
        ]
        if not state.report:
            text = "Times edgecall's built-in requests on this device. No tool is run. Keep the screen on meanwhile."
            return notice(ft.Icons.SPEED, "How fast is it here?", text, runs, *notes)
        runs.controls.insert(0, ft.FilledButton("Save JSON", on_click=self._save))
        tables = [_table(title, rows) for title, rows in sections(state.report)]
        return ft.ListView([_headline(state.report), runs, *notes, *tables], spacing=12)

    def _measure(self, settings: Settings) -> None:
        self._saved = ""  # it spoke of the last report
        self._state.measure(settings)

    async def _save(self) -> None:
        report = self._state.report or {}
        name = f"edgecall-bench-{report['time'].replace(':', '')}.json"
        try:
            path = await self._picker.save_file(file_name=name, src_bytes=json.dumps(report, indent=1).encode())
            self._saved = "The report was saved." if path else ""
        except RuntimeError as error:  # how Flet passes on the platform's failure
            self._saved = f"The report was not saved: {error}"
        self._state.changed()


def _headline(report: dict[str, Any]) -> ft.Control:
    ink, machine, bundle = ft.Colors.ON_PRIMARY_CONTAINER, report["machine"], report["bundle"]
    median = report["calls"]["engines"][OURS]["median_ms"]
    return card(
        ft.Text(f"{median:,.0f} ms a call", size=30, weight=ft.FontWeight.W_600, color=ink),
        caption(f"{bundle['source']}, {bundle['precision']}, threads: {report['thread_count']}\n{machine['cpu']}", ink),
        color=ft.Colors.PRIMARY_CONTAINER,
    )


def _table(title: str, rows: Iterable[Row]) -> ft.Control:
    lines = [ft.Row([ft.Text(row.label, color=DIM, expand=True), ft.Text(row.cell(OURS))]) for row in rows]
    return card(ft.Text(title, weight=ft.FontWeight.W_600), *lines)
