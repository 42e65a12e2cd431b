"""Replies and errors in OpenAI's shapes."""

import json
import secrets
import time
from collections.abc import Iterator, Mapping
from typing import Any

from starlette.responses import Response

from edgecall.runtime.agent.records import Reply
from edgecall.runtime.errors import Error

Data = dict[str, Any]


class Refused(Error):
    """A request that gets an error status."""

    def __init__(self, status: int, code: str | None, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self._status = status
        self._headers = headers
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.data = {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def response(self) -> Response:
        return respond(self.data, self._status, self._headers)


def respond(data: Data, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(data), status, headers, "application/json")


def event(data: Data) -> str:
    """A server-sent event. It is ASCII, since some clients end a line at U+2028."""
    return f"data: {json.dumps(data)}\n\n"


class Completion:
    """One reply, whole or in chunks."""

    def __init__(self, model: str) -> None:
        self._nonce = secrets.token_hex(10)
        self._head = {"id": f"chatcmpl-{self._nonce}", "created": int(time.time()), "model": model}

    def whole(self, reply: Reply, cached: int) -> Data:
        calls, details = self._calls(reply), reply.to_dict()
        message = {"role": "assistant"} | ({"content": None, "tool_calls": calls} if calls else {"content": reply.text})
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
        rest = {"choices": [choice], "usage": _usage(details["usage"], cached), "edgecall": details}
        return self._head | {"object": "chat.completion"} | rest

    def chunk(self, delta: Data, finish_reason: str | None = None) -> Data:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}

    def last_chunks(self, reply: Reply, cached: int, with_usage: bool) -> Iterator[Data]:
        """What follows the text. Each call comes whole, since none may be sent before all have been checked."""
        for index, call in enumerate(self._calls(reply)):
            yield self.chunk({"tool_calls": [{"index": index, **call}]})
        details = reply.to_dict()
        yield self.chunk({}, _finish_reason(reply)) | {"edgecall": details}
        if with_usage:
            yield self.chunk({}) | {"choices": [], "usage": _usage(details["usage"], cached)}

    def _calls(self, reply: Reply) -> list[Data]:
        """Those for the client to run. Their ids stay distinct when it drops old turns."""
        return [
            {
                "id": f"call_{self._nonce}{index}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
            }
            for index, call in enumerate(reply.awaiting)
        ]


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.awaiting else "length" if reply.truncated else "stop"


def _usage(counts: Data, cached: int) -> Data:
    return {
        "prompt_tokens": counts["prompt_tokens"],
        "completion_tokens": counts["output_tokens"],
        "total_tokens": counts["prompt_tokens"] + counts["output_tokens"],
        "prompt_tokens_details": {"cached_tokens": cached},
    }
