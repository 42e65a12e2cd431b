"""The text that an export calibrates on, and the text that it is measured on. All of it is model-written."""

import json
from importlib.resources import files
from typing import Any

from edgecall.runtime.text import BOS
from edgecall.runtime.wire.formats import TRIGGER, Format
from edgecall.runtime.wire.records import Call, Declaration, Message

_TEXT = files("edgecall.quant") / "text"
_PARAGRAPHS_PER_SAMPLE = 3


def calibration(wire: Format) -> list[bytes]:
    """Prose in many languages, code, and conversations with tool calls, as wire text."""
    paragraphs = _paragraphs("calibration.txt")
    starts = range(0, len(paragraphs), _PARAGRAPHS_PER_SAMPLE)
    prose = [_document(wire, b"\n\n".join(paragraphs[i : i + _PARAGRAPHS_PER_SAMPLE])) for i in starts]
    content = json.loads((_TEXT / "conversations.json").read_bytes())
    tools, conversations = [Declaration(**tool) for tool in content["tools"]], content["conversations"]
    opening = [Message("system", TRIGGER)] if wire.syntax.native else []
    transcripts = (
        [message for one in part for message in _messages(one)] for part in (conversations[::2], conversations[1::2])
    )
    return prose + [b"".join(wire.render(opening + messages, tools, generation=False)) for messages in transcripts]


def held_out(wire: Format) -> list[bytes]:
    """English, Chinese, Korean and German prose that calibration never sees."""
    return [_document(wire, paragraph) for paragraph in _paragraphs("held_out.txt")]


def _paragraphs(name: str) -> list[bytes]:
    return [paragraph.encode() for paragraph in (_TEXT / name).read_text("utf-8").split("\n\n")]


def _document(wire: Format, text: bytes) -> bytes:
    return BOS + text if wire.layout == "gemma" else text


def _messages(conversation: dict[str, Any]) -> list[Message]:
    calls = conversation["calls"]
    asked = (
        [Message("assistant", calls=tuple(Call(call["name"], call["arguments"]) for call in calls))] if calls else []
    )
    results = [Message("tool", call["result"], name=call["name"]) for call in calls]
    return [Message("user", conversation["request"]), *asked, *results, Message("assistant", conversation["answer"])]
