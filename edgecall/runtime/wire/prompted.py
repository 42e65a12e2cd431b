"""The prompt for chat models that have no tool tokens: tools in the system text, calls in fenced JSON."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from edgecall.runtime.contract import Prompt
from edgecall.runtime.text import BOS, to_wire
from edgecall.runtime.wire.records import Call, Declaration, Message, check_name
from edgecall.runtime.wire.schema import Shape
from edgecall.runtime.wire.syntax import PROMPTED
from edgecall.runtime.wire.turns import CLOSE, PARAGRAPH, header, split_system, trimmed

_Tool = tuple[str, str, Shape]  # name, description, arguments

_INTRODUCTION = b"You can call these tools:"
_INSTRUCTIONS = (
    b"When a tool can do what the user asks, reply with only a tool_call block that holds its name and arguments. "
    b"Take the values from the user's words. When no tool fits, or once you have the result, answer in plain words."
)


def render(layout: str, messages: Sequence[Message], tools: Sequence[Declaration], generation: bool) -> Prompt:
    system, messages = split_system(messages)
    listing, example = _teaching(tuple((tool.name, tool.description, tool.shape) for tool in tools))
    system = PARAGRAPH.join(filter(None, (system, listing)))
    if layout == "gemma":  # it has no system role
        lead, model, fixed = BOS, header("model"), [(False, system)] if system else []
    else:
        lead, model, fixed = header("system") + system + CLOSE if system else b"", header("assistant"), []
    fixed += example
    said = [(message.role == "assistant", _paragraph(message)) for message in messages]

    parts, speaker, cut = [lead], None, 0
    for index, (is_model, text) in enumerate(fixed + said):
        if is_model is not speaker:  # roles alternate, so neighbours share a turn
            parts.append((b"" if speaker is None else CLOSE) + (model if is_model else header("user")))
        elif text:
            parts.append(PARAGRAPH)
        if index == len(fixed):
            cut = len(parts)
        parts.append(text)
        speaker = is_model
    parts.append((b"" if speaker is None else CLOSE) + (model if generation else b""))
    cut = cut or len(parts)
    return Prompt(b"".join(parts[:cut]), b"".join(parts[cut:]))


def _paragraph(message: Message) -> bytes:
    if message.role == "tool":
        label = b"Result of %s: " % to_wire(check_name(message.name)) if message.name else b"Result: "
        return label + PROMPTED.value(message.content)
    if message.verbatim:
        return trimmed(message.verbatim)
    calls = (PROMPTED.call(call.name, call.arguments) for call in message.calls)
    return b"\n".join(filter(None, (trimmed(message.content), *calls)))


@lru_cache(maxsize=64)
def _teaching(tools: tuple[_Tool, ...]) -> tuple[bytes, tuple[tuple[bool, bytes], ...]]:
    """The list of tools with its instructions, and the turns of the worked example."""
    if not tools:
        return b"", ()
    listing = PARAGRAPH.join([_INTRODUCTION, *(to_wire(_describe(*tool)) for tool in tools), _INSTRUCTIONS])
    return listing, tuple((message.role == "assistant", _paragraph(message)) for message in _example(tools))


def _describe(name: str, description: str, shape: Shape) -> str:
    return "\n".join([f"{name}: {_line(description)}".rstrip(), *_members(shape, "")])


def _members(shape: Shape, indent: str) -> list[str]:
    """One line per property, with those of nested objects indented below it."""
    lines = []
    for key, member in shape.properties.items():
        need = "" if key in shape.required else ", optional"
        lines.append(f"{indent}- {_json(key)} ({_kind(member)}{need}): {_line(member.description)}".rstrip(": "))
        for form in member.options or (member,):
            while form.items:
                form = form.items
            lines += _members(form, indent + "  ")
    return lines


def _kind(shape: Shape) -> str:
    if shape.options:
        return " or ".join(map(_kind, shape.options))
    if shape.enum:
        return " or ".join(map(_json, shape.enum))
    return f"list of {_kind(shape.items)}" if shape.items else shape.type


def _line(text: str) -> str:
    return " ".join(text.split())


def _json(value: Any) -> str:
    return PROMPTED.value(value).decode()


def _example(tools: Sequence[_Tool]) -> list[Message]:
    """A cycle with one of the application's own tools: a made-up tool is one that the model would go on to call."""
    name, _, shape = min(tools, key=lambda tool: abs(len(tool[2].required) - 1))
    arguments = _sample(shape)
    values = " and ".join(f"{key} {_json(value)}" for key, value in arguments.items())
    return [
        Message("user", name.replace("_", " ").capitalize() + (f" with {values}." if values else ".")),
        Message("assistant", calls=(Call(name, arguments),)),
    ]


def _sample(shape: Shape) -> Any:
    if shape.enum:
        return shape.enum[0]
    if shape.type == "object":
        return {key: _sample(shape.properties[key]) for key in shape.required}
    if shape.items:
        return [_sample(shape.items)]
    return {"integer": 2, "number": 2, "boolean": True, "null": None}.get(shape.type, "example")
