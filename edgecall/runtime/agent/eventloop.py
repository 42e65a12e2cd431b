"""The bridge to asyncio: async tools called from a request, and requests awaited from a coroutine."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any

_callers_loop: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("loop")
_starting = threading.Lock()


async def to_thread[T](method: Callable[..., T], /, *args: Any, **options: Any) -> T:
    """Awaits `agent.run`, `chat.send` or the like without blocking the event loop.

    Async tools and `on_event` run on the caller's loop. Cancelling the task cancels the request.
    """
    loop = asyncio.get_running_loop()
    cancel = options["cancel"] = options.get("cancel") or threading.Event()
    if listener := options.get("on_event"):
        options["on_event"] = partial(loop.call_soon_threadsafe, listener)
    context = contextvars.copy_context()
    context.run(_callers_loop.set, loop)
    request = loop.run_in_executor(_executor(), partial(context.run, method, *args, **options))
    try:
        await asyncio.sleep(0)  # a request that is already done would return ahead of its events
        return await asyncio.shield(request)
    except asyncio.CancelledError:
        cancel.set()
        await asyncio.gather(request, return_exceptions=True)  # the chat has recorded what ran before the task ends
        raise


def schedule[T](awaitable: Awaitable[T]) -> Future[T]:
    """Starts an async tool's work on the loop that awaits this request, or else on ours."""

    async def run() -> T:
        return await awaitable

    with _starting:
        loop = _callers_loop.get(None) or _own_loop()
    return asyncio.run_coroutine_threadsafe(run(), loop)


@cache
def _executor() -> ThreadPoolExecutor:
    """Requests wait for async tools, so they must not fill the loop's default pool, which those tools may need."""
    return ThreadPoolExecutor(thread_name_prefix="edgecall-request")


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    """One loop for the life of the process, so that a tool can keep a connection between calls."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="edgecall-loop", daemon=True).start()
    return loop
