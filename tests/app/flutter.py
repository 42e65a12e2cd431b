"""Flet's Android client, as Python sees it: the `dart_bridge` module, speaking Flet's real protocol."""

import asyncio

import flet as ft
import msgpack
from fakes import until
from flet.messaging.protocol import MessageAction


class Flutter:
    """`calls` records what the app asks of services, and `answers` has what each method returns."""

    def __init__(self):
        self.port, self.page, self.calls, self.crashes = 1, None, [], []
        self.answers = {"is_available": True}
        self._handlers = {}

    def set_enqueue_handler_func(self, port, handler):
        self._handlers[port] = handler

    def add_session_restart_handler(self, handler):
        self._restart = handler

    def send_bytes(self, port, packet):
        action, body = msgpack.unpackb(packet[1:], strict_map_key=False)
        if MessageAction(action) is MessageAction.SESSION_CRASHED:
            self.crashes.append(body)
        if MessageAction(action) is MessageAction.INVOKE_METHOD:
            control = self.page.get_control(body["control_id"])
            if isinstance(control, ft.Service):
                self.calls.append((control._c, body["name"], body.get("args")))
            answer = {"result": self.answers.get(body["name"]), "error": None}
            self._send(MessageAction.INVOKE_METHOD, control_id=control._i, call_id=body["call_id"], **answer)

    def _send(self, action, **body):
        self._handlers[self.port](b"\0" + msgpack.packb([action.value, body]))

    async def open_window(self):
        """The first one, or a new one in the same process, as after the Back button."""
        if old := self.page:
            self.port += 1
            self._restart({"protocol": self.port})
        await until(lambda: self._handlers.get(self.port))
        self._send(MessageAction.REGISTER_CLIENT, session_id="", page_name="", page={"platform": "android"})
        await until(lambda: self.page is not old)

    def event(self, control, name, data=None):
        self._send(MessageAction.CONTROL_EVENT, target=control._i, name=name, data=data)

    def controls(self, kind):
        return [control for control in list(self.page.session.index.values()) if isinstance(control, kind)]

    def has(self, text):
        return any(text in control.value for control in self.controls(ft.Text))

    async def shows(self, text):
        await until(lambda: self.crashes or self.has(text))
        assert not self.crashes

    async def tap(self, label):
        def found():
            kinds = (ft.FilledButton, ft.FilledTonalButton, ft.OutlinedButton, ft.TextButton)
            return [button for button in self.controls(kinds) if button.content == label]

        await until(found)
        self.event(found()[0], "click")

    async def change(self, kind, event, **values):
        (control,) = self.controls(kind)
        self._send(MessageAction.UPDATE_CONTROL_PROPS, id=control._i, props=values)
        self.event(control, event)
        await asyncio.sleep(0.01)

    async def say(self, text):
        await self.change(ft.TextField, "submit", value=text)
