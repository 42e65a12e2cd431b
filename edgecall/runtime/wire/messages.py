"""Chat messages as OpenAI's clients and Hugging Face's templates write them, read into records."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call, Message, check_name

_ROLES = ("system", "developer", "user", "assistant", "tool")


def read_messages(entries: Iterable[Mapping[str, Any]]) -> list[Message]:
    """A transcript in which each result has its tool's name and stands in the order of the calls."""
    messages: list[Message] = []
    calls: tuple[Call, ...] = ()
    results: dict[int, Message] = {}  # by their place in `calls`
    for number, entry in enumerate(entries, 1):
        try:
            if not isinstance(entry, Mapping) or entry.get("role") not in _ROLES:
                raise Error(f"it must be an object whose role is one of: {', '.join(_ROLES)}.")
            if entry["role"] == "tool":
                place = _answered(entry, calls, results)
                results[place] = Message("tool", _result(entry.get("content")), name=calls[place].name)
            else:
                messages += [*(results[place] for place in sorted(results)), _said(entry)]
                calls, results = messages[-1].calls, {}
        except Error as error:
            raise Error(f"Message {number}: {error}") from None
    return messages + [results[place] for place in sorted(results)]


def _said(entry: Mapping[str, Any]) -> Message:
    content = entry.get("content")
    text = "" if content is None else content if isinstance(content, str) else _text_parts(content)
    if text is None:
        raise Error("its content must be text, or a list of text parts.")
    calls = entry.get("tool_calls") or []
    if not isinstance(calls, list) or (calls and entry["role"] != "assistant"):
        raise Error("tool_calls must be a list, in an assistant's message.")
    return Message("system" if entry["role"] == "developer" else entry["role"], text, tuple(map(_call, calls)))


def _text_parts(content: Any) -> str | None:
    """The text of a list of content parts, if that is what `content` is."""
    if isinstance(content, list) and all(
        isinstance(part, Mapping) and part.get("type") == "text" and isinstance(part.get("text"), str)
        for part in content
    ):
        return "\n".join(part["text"] for part in content)
    return None


def _result(content: Any) -> Any:
    text = _text_parts(content) if content else None
    return content if text is None else text


def _call(entry: Any) -> Call:
    function = entry.get("function", entry) if isinstance(entry, Mapping) else None
    if not isinstance(function, Mapping):
        raise Error("each tool call must be an object with a function's name and arguments.")
    name, arguments = check_name(function.get("name", "")), function.get("arguments")
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise Error(f"the arguments of {name} are not JSON ({error}). Send them as the reply gave them.") from None
    if not isinstance(arguments, Mapping | None):
        raise Error(f"the arguments of {name} must be an object.")
    return Call(name, dict(arguments or {}), str(entry.get("id") or ""))


def _answered(entry: Mapping[str, Any], calls: tuple[Call, ...], results: Mapping[int, Message]) -> int:
    """The place of the first open call that a result fits by its id, or else by its name."""
    call_id, name = str(entry.get("tool_call_id") or ""), entry.get("name")
    for place, call in enumerate(calls):
        if place not in results and (call.id == call_id if call.id and call_id else name in (None, "", call.name)):
            return place
    raise Error(
        f"the result {call_id or name or ''!r:.80} answers no open call. "
        "Put each result once, after the assistant's message that holds its call."
    )
