"""Everything that the app knows and does. It outlives any window, so a paused or recreated one loses nothing."""

import asyncio
import gc
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal

import edgecall
from assistant.bundles import Progress, Shelf
from assistant.conversation import Conversation
from assistant.tools import Phone, facts_for, make_agent
from edgecall.bench.run import Settings, benchmark
from edgecall.runtime.model.manifest import Manifest

type Work = Literal["loading", "importing", "answering", "measuring"]

QUICK = Settings(parts=("calls", "cycle", "speed"), limit=10, rounds=1, depths=(32, 512), in_process=True)
FULL = Settings(in_process=True)


class State:
    """Lives on the event loop. A method starts its work in `task` and returns, unless other work is going on."""

    def __init__(self, phone: Phone, shelf: Shelf) -> None:
        self.phone = phone
        self.shelf = shelf
        self.conversation = Conversation(self.changed)
        self.listeners: set[Callable[[], None]] = set()
        self.work: Work | None = None
        self.task: asyncio.Task[None] | None = None
        self.progress = ""
        self.problems: dict[Work, Exception] = {}  # what ended the latest work of each kind
        self.manifest: Manifest | None = None  # of the model, if there is one that works
        self.report: dict[str, Any] | None = None
        self._agent: edgecall.Agent | None = None
        self._cancel = threading.Event()

    def changed(self) -> None:
        for listener in tuple(self.listeners):
            listener()

    def load(self) -> None:
        self.problems.pop("importing", None)
        self._begin("loading", self._load)

    def send(self, text: str) -> bool:
        """Whether the request was taken."""
        if not (agent := self._agent) or not text.strip():
            return False
        return self._begin("answering", lambda: self.conversation.send(agent, text.strip(), self._cancel))

    def confirm(self, reply: edgecall.Reply, yes: bool) -> None:
        self._begin("answering", lambda: self.conversation.confirm(reply, yes, self._cancel))

    def import_model(self, source: Path) -> None:
        self._begin("importing", lambda: self._without_model(lambda progress: self.shelf.add(source, progress)))

    def remove_import(self) -> None:
        self._begin("importing", lambda: self._without_model(lambda progress: self.shelf.remove()))

    def measure(self, settings: Settings) -> None:
        def run(progress: Progress) -> None:
            self.report = benchmark(self.shelf.current, settings, progress=progress)

        self._begin("measuring", lambda: self._without_model(run))

    def cancel(self) -> None:
        self._cancel.set()

    def _begin(self, work: Work, start: Callable[[], Awaitable[None]]) -> bool:
        if self.work:
            return False
        self.work, self.progress, self._cancel = work, "", threading.Event()
        self.problems.pop(work, None)
        self.task = asyncio.create_task(self._see_through(work, start))
        self.changed()
        return True

    async def _see_through(self, work: Work, start: Callable[[], Awaitable[None]]) -> None:
        try:
            await start()
        except Exception as error:
            self.problems[work] = error.with_traceback(None)  # its frames may hold a whole model
        finally:
            self.work = None
            self.changed()

    async def _without_model(self, job: Callable[[Progress], None]) -> None:
        """Runs a job in a thread with our model unloaded, since a phone may lack the memory for two."""
        loop = asyncio.get_running_loop()

        def progress(step: str) -> None:
            if self._cancel.is_set():
                raise edgecall.Cancelled("The job was cancelled.")
            self.progress = step
            loop.call_soon_threadsafe(self.changed)

        self._agent = None
        self.conversation.drop_question()
        gc.collect()
        try:
            await asyncio.to_thread(job, progress)
        finally:
            self.progress = "Loading the model"
            self.changed()
            await self._load()

    async def _load(self) -> None:
        try:
            self.manifest, self._agent = await asyncio.to_thread(self._open)
            self.problems.pop("loading", None)
        except Exception as error:
            self.manifest, self._agent, self.problems["loading"] = None, None, error.with_traceback(None)

    def _open(self) -> tuple[Manifest, edgecall.Agent]:
        manifest = self.shelf.check()
        agent = make_agent(edgecall.load(self.shelf.current), self.phone)
        agent.warm()
        agent.warm(facts=facts_for("noon"))  # requests with facts have prefixes of their own
        return manifest, agent
