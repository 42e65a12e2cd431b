"""Runs one cleared call: in the caller's thread, or elsewhere if the tool is async or has a timeout."""

import contextvars
import copy
import inspect
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from edgecall.runtime.agent.results import Result
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.errors import OutcomeUnknown
from edgecall.runtime.wire.records import Call

log = logging.getLogger("edgecall")
_POLL_SECONDS = 0.02  # how soon a wait notices that the request was cancelled


def execute(tool: Tool, call: Call, cancel: threading.Event | None) -> Result:
    """The result of a call, which holds the tool's exception if it raised one."""
    start = time.perf_counter()
    deadline = start + (tool.timeout or float("inf"))
    try:
        args, kwargs = tool.signature.bind(call.arguments) if tool.signature else ([], copy.deepcopy(call.arguments))
        work = partial(tool, *args, **kwargs)
        value = _wait(_in_thread(work), deadline, cancel) if tool.timeout else work()
        if inspect.isawaitable(value):
            from edgecall.runtime.agent.eventloop import schedule  # asyncio is slow to import

            value = _wait(schedule(value), deadline, cancel)
    except OutcomeUnknown as reason:
        return Result.unknown(call, str(reason), time.perf_counter() - start)
    except Exception as error:
        log.info("Tool %s raised %s.", tool.name, type(error).__name__)
        log.debug("Its traceback:", exc_info=True)
        return Result.failure(call, error, time.perf_counter() - start)
    return Result(call, value, seconds=time.perf_counter() - start)


def _in_thread(work: Callable[[], Any]) -> Future[Any]:
    """Starts work in a daemon thread: a pool's thread would keep the process alive for a tool that hangs."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name="edgecall-tool", daemon=True).start()
    return future


def _wait(future: Future[Any], deadline: float, cancel: threading.Event | None) -> Any:
    try:
        while not wait([future], min(_POLL_SECONDS, max(0, deadline - time.perf_counter()))).done:
            if future.cancelled() or (cancel and cancel.is_set()):
                raise OutcomeUnknown("the request was cancelled while the tool ran")
            if time.perf_counter() >= deadline:
                raise OutcomeUnknown("the tool did not finish in time")
        return future.result()
    finally:
        future.cancel()  # stops an async tool; a thread cannot be stopped
