"""A connection to one MCP server."""

import math
import sys
import threading
from concurrent.futures import Future
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import anyio
import mcp
from anyio.abc import TaskStatus
from anyio.from_thread import BlockingPortal
from httpx2 import AsyncClient, Response
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INTERNAL_ERROR, CallToolResult, ContentBlock, EmbeddedResource

from edgecall.runtime.agent.results import from_text
from edgecall.runtime.agent.tools import Tool, tool
from edgecall.runtime.errors import Error, OutcomeUnknown
from edgecall.serve.mcp.config import Entry


class Connection:
    """Threads can share it. If the server dies, the next call starts it again; the lost call is not repeated."""

    def __init__(self, name: str, entry: Entry, portal: BlockingPortal) -> None:
        self.name = name
        self._entry = entry
        self._portal = portal
        self._lock = threading.Lock()
        self._closed = False
        self._task: Future[None] | None = None  # holds the connection until it is cancelled
        self._status = 0  # of the latest HTTP response, which the SDK's errors leave out
        self._client: mcp.Client
        self._listed: list[mcp.Tool]

    def tools(self) -> list[Tool]:
        self._connect()
        entry, names = self._entry, [each.name for each in self._listed]
        if unknown := [name for name in [*(entry.include or ()), *entry.exclude] if name not in names]:
            raise Error(f"MCP server {self.name!r} has no tool {unknown[0]!r}. It has: {', '.join(names)}.")
        wanted = set(names if entry.include is None else entry.include) - set(entry.exclude)
        return [self._tool(each) for each in self._listed if each.name in wanted]

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._task:
                self._task.cancel()

    def _tool(self, listed: mcp.Tool) -> Tool:
        allow = self._entry.allow
        allowed = allow if isinstance(allow, bool) else listed.name in allow
        made = tool(
            {"name": listed.name, "description": listed.description, "parameters": listed.input_schema},
            function=partial(self._call, listed.name),
            confirm=not (allowed or (listed.annotations and listed.annotations.read_only_hint)),
            timeout=2 * self._entry.timeout + 5,  # a backstop behind a restart and the call
        )
        try:
            made.check_wording()  # it reads the schema
        except Error as error:
            raise Error(f"MCP server {self.name!r}: {error} Or leave the tool out with excludeTools.") from None
        return made

    def _call(self, name: str, /, **arguments: Any) -> Any:
        client, task = self._connect()
        seconds = self._entry.timeout
        try:
            return _value(self._portal.call(client.call_tool, name, arguments, seconds))
        except mcp.RequestTimeoutError:
            raise OutcomeUnknown(f"the MCP server {self.name!r} did not answer in {seconds:g} seconds") from None
        except mcp.ConnectionClosedError:
            task.cancel()
            raise OutcomeUnknown(f"the MCP server {self.name!r} stopped before it answered") from None
        except mcp.SessionNotFoundError:
            task.cancel()
            raise
        except mcp.MCPError as error:
            if self._entry.url and error.code == INTERNAL_ERROR:  # also a proxy that gave up waiting
                raise OutcomeUnknown(f"the MCP server {self.name!r} failed ({error})") from None
            raise

    def _connect(self) -> tuple[mcp.Client, Future[None]]:
        with self._lock:
            if self._closed:
                raise Error(f"MCP server {self.name!r} has been stopped. Use its tools inside the `with` block.")
            if not self._task or self._task.done():
                try:
                    self._task, _ = self._portal.start_task(self._hold)
                except Exception as error:
                    raise Error(f"MCP server {self.name!r} {self._explain(error)}") from error
            return self._client, self._task

    async def _hold(self, *, task_status: TaskStatus[None]) -> None:
        with anyio.fail_after(self._entry.timeout) as starting:
            async with AsyncExitStack() as stack:
                self._client = await stack.enter_async_context(mcp.Client(await self._transport(stack)))
                page = await self._client.list_tools()
                self._listed = list(page.tools)
                while page.next_cursor:
                    page = await self._client.list_tools(cursor=page.next_cursor)
                    self._listed += page.tools
                starting.deadline = math.inf
                task_status.started()
                await anyio.sleep_forever()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        entry = self._entry
        if entry.url:
            http = AsyncClient(headers=entry.headers, timeout=None, event_hooks={"response": [self._note_status]})
            return streamable_http_client(entry.url, http_client=await stack.enter_async_context(http))
        process = mcp.StdioServerParameters(command=entry.command, args=entry.args, env=entry.env, cwd=entry.cwd)
        return mcp.stdio_client(process, sys.__stderr__ or sys.stderr)  # a redirected stream may be no real file

    async def _note_status(self, response: Response) -> None:
        self._status = response.status_code

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError | mcp.RequestTimeoutError):
            return f'did not list its tools in {self._entry.timeout:g} seconds. Check it, or raise its "timeout".'
        if self._status in (401, 403):
            return f"refused us with HTTP {self._status}. Give it a token in headers, since edgecall cannot log in."
        if self._entry.url:
            return f"cannot be reached ({error}). Check its url and headers."
        if isinstance(error, mcp.ConnectionClosedError):
            return "stopped as it started. Run its command by hand to see why."
        return f"cannot be started ({error}). Check its cwd and its command, whose arguments belong in args."


def _value(result: CallToolResult) -> Any:
    text = "\n".join(map(_text, result.content))
    if result.is_error:
        raise Error(text or "The tool failed.")
    return from_text(text) if result.structured_content is None else result.structured_content


def _text(part: ContentBlock) -> str:
    return getattr(part.resource if isinstance(part, EmbeddedResource) else part, "text", f"[{part.type}]")
