"""POST /v1/chat/completions: the body, the queue, the stream, and the client that leaves."""

import asyncio
import hashlib
import logging
import time
import traceback
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from edgecall.runtime.agent.records import Reply
from edgecall.runtime.errors import Error, TooLong
from edgecall.serve import limits
from edgecall.serve.completion import Completion, Refused, event, respond
from edgecall.serve.recent import Recent
from edgecall.serve.request import read_body
from edgecall.serve.service import Job, Service

log = logging.getLogger("edgecall")

Pieces = asyncio.Queue[str | None]  # of text, and then None
_NO_RETRY = {"x-should-retry": "false"}  # OpenAI's clients would try again by themselves


class Attempt(NamedTuple):
    """One try at a request. OpenAI's clients make another by themselves after a timeout or a lost connection."""

    key: bytes  # the same for each try
    is_retry: bool


class Endpoint:
    def __init__(self, service: Service, model_name: str) -> None:
        self._service = service
        self._model_name = model_name
        self._running = asyncio.Semaphore(limits.RUNNING)
        self.requests = 0  # running or waiting
        self._begun: Recent[float] = Recent(limits.REMEMBERED)  # when we began each request that may run tools

    async def post(self, request: Request) -> Response:
        try:
            return await self._post(request)
        except ClientDisconnect:
            return Response(status_code=499)
        except Exception as error:
            return _refusal(error).response()

    async def _post(self, request: Request) -> Response:
        raw, address = await _read(request), request.client.host if request.client else ""
        body = read_body(raw)
        job = self._service.prepare(body, address)
        is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
        attempt = Attempt(hashlib.sha256(address.encode() + raw).digest(), is_retry) if job.runs_tools else None
        pieces: Pieces = asyncio.Queue()
        work = asyncio.create_task(self._answer(job, attempt, pieces.put_nowait if body.stream else None))
        gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can arrive
        gone.add_done_callback(lambda _: work.cancel())
        work.add_done_callback(lambda _: gone.cancel())
        work.add_done_callback(lambda _: pieces.put_nowait(None))

        # A stream too waits for its first piece, so that an error can still have its own status.
        completion, first = Completion(self._model_name), await pieces.get()
        if first is None:
            reply = _outcome(work)
            if not body.stream:
                return respond(completion.whole(reply, self._service.cached_tokens(reply.usage)))
        events = self._events(completion, first, pieces, work, bool(body.stream_options.get("include_usage")))
        return StreamingResponse(events, media_type="text/event-stream", headers={"Cache-Control": "no-store"})

    def _begin(self, attempt: Attempt) -> None:
        """This comes after the queue, where the first try may have been waiting when its retry arrived."""
        begun, now = self._begun.get(attempt.key), time.monotonic()
        if attempt.is_retry and begun is not None and now - begun < limits.RETRY_SECONDS:
            message = "The first try of this request may have run its tools. Check what happened, then send it anew."
            raise Refused(409, "already_begun", message, _NO_RETRY)
        self._begun[attempt.key] = now

    async def _answer(self, job: Job, attempt: Attempt | None, on_text: Callable[[str], None] | None) -> Reply:
        if self.requests >= limits.RUNNING + limits.WAITING:
            raise Refused(503, "busy", "The server's queue is full. Try again in a moment.", {"Retry-After": "1"})
        self.requests += 1
        try:
            async with self._running:
                if attempt:
                    self._begin(attempt)
                return await self._service.answer(job, on_text)
        finally:
            self.requests -= 1

    async def _events(
        self, completion: Completion, piece: str | None, pieces: Pieces, work: asyncio.Task[Reply], with_usage: bool
    ) -> AsyncIterator[str]:
        yield event(completion.chunk({"role": "assistant", "content": piece and ""}))
        while piece is not None:
            yield event(completion.chunk({"content": piece}))
            piece = await pieces.get()
        try:
            reply = _outcome(work)
            ending = list(completion.last_chunks(reply, self._service.cached_tokens(reply.usage), with_usage))
        except ClientDisconnect:
            return
        except Exception as error:
            ending = [_refusal(error).data]
        for chunk in ending:
            yield event(chunk)
        yield "data: [DONE]\n\n"


async def _read(request: Request) -> bytes:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refused(415, None, "Send the body as JSON, with the header 'Content-Type: application/json'.")
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise Refused(415, None, "The body is compressed. Send it without a Content-Encoding.")
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    chunks = request.stream()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            while max(size, len(body)) <= limits.BODY_BYTES:
                if not (chunk := await anext(chunks)):
                    return bytes(body)
                body += chunk
    except TimeoutError:
        raise Refused(408, None, f"The body did not arrive in {limits.BODY_SECONDS} seconds. Send it again.") from None
    raise Refused(413, None, f"The body is over the limit of {limits.BODY_BYTES:,} bytes. Drop old messages or tools.")


def _outcome(work: asyncio.Task[Reply]) -> Reply:
    if work.cancelled():
        raise ClientDisconnect
    return work.result()


def _refusal(error: Exception) -> Refused:
    if isinstance(error, Refused):
        return error
    if isinstance(error, Error):
        return Refused(400, "context_length_exceeded" if isinstance(error, TooLong) else None, str(error))
    # The exception's own message is left out, since it may quote the request.
    log.error("A request failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refused(500, None, f"The server failed with {type(error).__name__}. Its log says where.", _NO_RETRY)
