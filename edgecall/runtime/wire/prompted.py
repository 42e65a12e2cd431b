"""The prompt for chat models that have no tool tokens: tools in the system text, calls in fenced JSON."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from edgecall.runtime.contract import Prompt
from edgecall.runtime.text import BOS, to_wire
from edgecall.runtime.wire.records import Call, Declaration, Message, check_name
from edgecall.runtime.wire.schema import Shape
from edgecall.runtime.wire.syntax import PROMPTED
from edgecall.runtime.wire.turns import CLOSE, PARAGRAPH, header, split_system, trimmed

_Tool = tuple[str, str, Shape]  # name, description, arguments

_INSTRUCTIONS = (
    b"When a tool can do what the user asks, reply with only a tool_call block that holds its name and arguments. "
    b"Take the values from the user's words. When no tool fits, or once you have the result, answer in plain words."
)
# These tools are not in the list, and the grammar admits only listed names. An example that uses a listed tool draws
# unrelated requests to it. This one ends on a call, since a small model goes on as its last turn did.
_EXAMPLE = (
    Message("user", "how do i make onion soup"),
    Message("assistant", calls=(Call("find_recipe", {"dish": "onion soup"}),)),
    Message("tool", {"steps": "Fry the onions, then simmer them in stock."}, name="find_recipe"),
    Message("assistant", "Fry the onions, then simmer them in stock."),
    Message("user", "I need three copies of Budget Report on the front desk printer"),
    Message(
        "assistant", calls=(Call("print_pages", {"title": "Budget Report", "copies": 3, "printer": "front desk"}),)
    ),
    Message("user", "Could I get a bike for two hours?"),
    Message("assistant", calls=(Call("rent_bike", {"hours": 2}),)),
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
    notes = [line for name, _, shape in tools for line in _notes(f"{name}.", shape)]
    signatures = [f"{name}({_members(shape)}): {_line(text)}".removesuffix(": ") for name, text, shape in tools]
    # The signatures stand last: a small model picks its tool better from a short list that is near the request.
    sections = {"What the tools' arguments mean:": notes, "You can call these tools:": signatures}
    listing = [to_wire("\n".join([title, *lines])) for title, lines in sections.items() if lines]
    example = tuple((message.role == "assistant", _paragraph(message)) for message in _EXAMPLE)
    return PARAGRAPH.join([*listing, _INSTRUCTIONS]), example


def _members(shape: Shape) -> str:
    members = shape.properties.items()
    return ", ".join(f"{_line(key)}{'' if key in shape.required else '?'}: {_kind(value)}" for key, value in members)


def _kind(shape: Shape) -> str:
    if shape.options:
        return " or ".join(map(_kind, shape.options))
    if shape.enum:
        return " or ".join(PROMPTED.value(value).decode() for value in shape.enum)
    if shape.properties:
        return f"{{{_members(shape)}}}"
    return f"list of {_kind(shape.items)}" if shape.items else shape.type


def _notes(path: str, shape: Shape) -> Iterator[str]:
    """A line for each property that has a description, at any depth."""
    for form in shape.options or (shape,):
        if form.items:
            yield from _notes(path, form.items)
        for key, member in form.properties.items():
            if member.description:
                yield _line(f"{path}{key}: {member.description}")
            yield from _notes(f"{path}{key}.", member)


def _line(text: str) -> str:
    return " ".join(text.split())
