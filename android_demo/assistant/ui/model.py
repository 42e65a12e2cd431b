"""The model's screen: which one is in use, what is wrong with it, and importing another."""

from pathlib import Path
from typing import override

import flet as ft

from assistant import bundles
from assistant.conversation import explain
from assistant.state import State
from assistant.ui.style import Panel, buttons, caption, card, notice

_TROUBLE: dict[type[Exception], tuple[ft.IconData, str]] = {
    bundles.Missing: (ft.Icons.INVENTORY_2_OUTLINED, "No model yet"),
    bundles.Damaged: (ft.Icons.BROKEN_IMAGE_OUTLINED, "The {} is damaged"),
    bundles.DiskFull: (ft.Icons.SD_CARD_ALERT_OUTLINED, "Not enough space"),
}


class ModelScreen(Panel):
    def __init__(self, state: State, page: ft.Page, picker: ft.FilePicker, kiosk: bool) -> None:
        super().__init__(expand=True)
        self._state = state
        self._picker = picker
        self._may_change = not kiosk
        self._may_pick = not kiosk and not page.web  # a browser does not tell a file's path

    @override
    def values(self) -> object:
        state = self._state
        return state.work, state.progress, state.manifest, dict(state.problems)

    @override
    def build(self) -> ft.Control:
        state = self._state
        if state.work in ("loading", "importing"):
            return self._waiting()
        parts = []
        if failure := state.problems.get("importing"):
            parts.append(_trouble(failure, "file"))
        if state.manifest:
            origin = "Imported model" if state.shelf.current == state.shelf.imported else "Built-in model"
            parts.append(notice(ft.Icons.VERIFIED_OUTLINED, origin, bundles.summary(state.manifest)))
        elif (problem := state.problems.get("loading")) and not failure:
            parts.append(_trouble(problem, "model"))
        return ft.ListView([*parts, self._actions(), *self._help()], spacing=16)

    def _waiting(self) -> ft.Control:
        bar = ft.ProgressBar(width=200, border_radius=2)
        if self._state.work == "loading":
            return notice(ft.Icons.MEMORY, "Loading the model", "The first start also checks every file.", bar)
        stop = ft.OutlinedButton("Stop", on_click=self._state.cancel)
        return notice(ft.Icons.UNARCHIVE_OUTLINED, "Changing the model", self._state.progress, bar, stop)

    def _actions(self) -> ft.Control:
        state, row = self._state, buttons()
        if self._may_pick:
            row.controls.append(ft.FilledButton("Import a .zip", ft.Icons.FOLDER_OPEN, on_click=self._pick))
        if not state.manifest:
            row.controls.append(ft.OutlinedButton("Try again", ft.Icons.REFRESH, on_click=state.load))
        if self._may_change and state.shelf.imported.exists():
            row.controls.append(ft.TextButton("Remove the imported model", on_click=state.remove_import))
        row.disabled = bool(state.work)
        return row

    def _help(self) -> list[ft.Control]:
        ways = [("To build a model into the app", "python android_demo/stage.py BUNDLE")]
        if self._may_pick:
            ways.append(("To make a file to import", "python -m zipfile -c model.zip BUNDLE"))
        return [card(caption(purpose), ft.Text(command)) for purpose, command in ways if self._may_change]

    async def _pick(self) -> None:
        files = await self._picker.pick_files(file_type=ft.FilePickerFileType.CUSTOM, allowed_extensions=["zip"])
        if files and files[0].path:
            self._state.import_model(Path(files[0].path))
            if self._state.task:
                self._state.task.add_done_callback(lambda task: bundles.discard_picked())


def _trouble(error: Exception, subject: str) -> ft.Control:
    icon, title = _TROUBLE.get(type(error), (ft.Icons.ERROR_OUTLINE, "The {} was not loaded"))
    return notice(icon, title.format(subject), explain(error), alarming=not isinstance(error, bundles.Missing))
