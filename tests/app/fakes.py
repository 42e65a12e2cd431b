"""What the app's tests put in place of Android and of the model, and a few steps that they share."""

import asyncio
import shutil
from types import SimpleNamespace

from scripted import Scripted

HOST = "com.flet.serious_python_android.PythonActivity"
_JAVA_TYPES = {
    "putString": lambda value: isinstance(value, str),
    "putBoolean": lambda value: isinstance(value, bool),
    "putInt": lambda value: isinstance(value, int) and abs(value) < 2**31,
    "putLong": lambda value: isinstance(value, int) and abs(value) < 2**63,
    "putStringArray": lambda value: isinstance(value, list) and all(isinstance(each, str) for each in value),
}


class JavaException(Exception):
    def __init__(self, classname, innermessage):
        super().__init__(f"JVM exception occurred: {classname}\n\tat a long stack trace")
        self.classname, self.innermessage = classname, innermessage


class Bundle(dict):
    def __getattr__(self, setter):
        def put(key, value):
            assert _JAVA_TYPES[setter](value), f"Java would refuse {setter}({value!r})"
            self[key] = (setter.removeprefix("put"), value)

        return put


class Intent(dict):
    """As on Android, setting the data clears the type, and the other way round."""

    def __init__(self, action):
        super().__init__(action=action)

    def setData(self, uri):
        self.pop("type", None)
        self["data"] = uri.text

    def setType(self, type):
        self.pop("data", None)
        self["type"] = type

    def putExtras(self, bundle):
        self.update(bundle)


class Java:
    """The `jnius` module, recording the intents that are started."""

    JavaException = JavaException

    def __init__(self):
        self.started, self.failure = [], None

    def autoclass(self, name):
        return {
            HOST: SimpleNamespace(mActivity=SimpleNamespace(startActivity=self._start)),
            "android.content.Intent": Intent,
            "android.net.Uri": SimpleNamespace(parse=lambda text: SimpleNamespace(text=text)),
            "android.os.Bundle": Bundle,
        }[name]

    def _start(self, intent):
        if self.failure:
            raise self.failure
        self.started.append(intent)


class Obliging(Scripted):
    """Writes `wish` however often the guards ask, and `answer` to results. Each is an entry of a script."""

    def __init__(self):
        super().__init__(self._next, repeat=True)
        self.will("Hello.")

    def will(self, wish, answer="Done."):
        self._wish, self._answer = wish, answer

    def _next(self, prompt):
        entry = self._answer if prompt.endswith("<end_function_response>") else self._wish
        return entry(prompt) if callable(entry) else entry


async def say(state, text, *will):
    """The finished turn for a request, to which the model `will` write a wish and then an answer."""
    if will:
        state.model.will(*will)
    assert state.send(text)
    await state.task
    return state.conversation.turns[-1]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


def zipped(bundle, folder):
    return folder / shutil.make_archive(folder / "model", "zip", bundle.parent, bundle.name)
