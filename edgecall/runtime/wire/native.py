"""FunctionGemma's prompt, byte for byte as Google's template writes it wherever that loses nothing."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from edgecall.runtime.contract import Prompt
from edgecall.runtime.text import (
    BOS,
    DECLARATION_END,
    DECLARATION_START,
    RESPONSE_END,
    RESPONSE_START,
    to_wire,
)
from edgecall.runtime.wire.records import FACTS, Declaration, Message, check_name
from edgecall.runtime.wire.schema import Shape
from edgecall.runtime.wire.syntax import NATIVE
from edgecall.runtime.wire.turns import CLOSE, header, split_system, trimmed

TRIGGER = "You are a model that can do function calling with the following functions"

_DEVELOPER, _USER, _MODEL = header("developer"), header("user"), header("model")


def render(messages: Sequence[Message], tools: Sequence[Declaration], generation: bool) -> Prompt:
    facts = next((message for message in messages if message.role == "system" and message.name == FACTS), None)
    system, after = split_system(messages)
    declared = [_declaration(tool.name, tool.description, tool.shape, bool(tool.parameters)) for tool in tools]
    rest = b"".join(_conversation(after, generation))
    if facts and (system or declared):  # they end this turn, where they mislead the model least, outside the prefix
        leading = messages[: len(messages) - len(after)]
        system, _ = split_system([message for message in leading if message is not facts])
        told = b"\n" * bool(system or declared) + trimmed(facts.content) if facts in leading else b""
        return Prompt(b"".join([BOS, _DEVELOPER, system, *declared]), told + CLOSE + rest)
    prefix = b"".join([BOS, _DEVELOPER, system, *declared, CLOSE]) if system or declared else BOS
    shared = _USER if rest.startswith(_USER) else b""
    return Prompt(prefix + shared, rest[len(shared) :])


def _conversation(messages: Sequence[Message], generation: bool) -> Iterable[bytes]:
    """Calls, results and the answer share one model turn."""
    in_model_turn = awaiting_result = False
    for message in messages:
        if message.role in ("user", "system"):
            if in_model_turn:
                yield CLOSE
            yield (_USER if message.role == "user" else _DEVELOPER) + trimmed(message.content) + CLOSE
            in_model_turn = awaiting_result = False
            continue
        if not in_model_turn:
            yield _MODEL
        awaiting_result = bool(message.calls)
        in_model_turn = awaiting_result or message.role == "tool"
        if message.role == "tool":
            result = message.content if isinstance(message.content, Mapping) else {"value": message.content}
            yield RESPONSE_START + b"response:" + to_wire(check_name(message.name)) + NATIVE.value(result)
            yield RESPONSE_END
        else:
            yield trimmed(message.content)
            yield from (NATIVE.call(call.name, call.arguments) for call in message.calls)
            if not in_model_turn:
                yield CLOSE
    if awaiting_result:
        yield NATIVE.calls_end
    elif generation and not in_model_turn:
        yield _MODEL


@lru_cache(maxsize=1024)
def _declaration(name: str, description: str, shape: Shape, has_parameters: bool) -> bytes:
    fields = {"description": NATIVE.string(description)}
    if has_parameters:
        fields["parameters"] = _braces(_structure(shape))
    return DECLARATION_START + b"declaration:" + to_wire(name) + _braces(fields) + DECLARATION_END


def _braces(fields: Mapping[str, bytes]) -> bytes:
    return b"{%s}" % NATIVE.comma.join(NATIVE.key(key) + NATIVE.colon + fields[key] for key in NATIVE.order(fields))


def _structure(shape: Shape) -> dict[str, bytes]:
    """The fields that say what a value is made of. The model knows no "any", and a string fits most."""
    fields = {"type": NATIVE.string("STRING" if shape.type == "any" else shape.type.upper())}
    if shape.properties:
        fields["properties"] = _braces({key: _property(member) for key, member in shape.properties.items()})
    if shape.required:
        fields["required"] = NATIVE.value(shape.required)
    return fields


def _property(shape: Shape) -> bytes:
    fields = {"description": NATIVE.string(shape.description), **_structure(shape)}
    if shape.type == "string" and shape.enum:
        fields["enum"] = NATIVE.value(shape.enum)
    if shape.items and shape.items.keywords:
        fields["items"] = _items(shape.items)
    return _braces(fields)


def _items(shape: Shape) -> bytes:
    """The template writes out every keyword of `items`, empty ones too, and quotes the keys below them."""
    given = {key: value for key, value in shape.keywords.items() if value is not None and key not in ("enum", "const")}
    if shape.enum:
        given["enum"] = shape.enum
    return _braces({key: NATIVE.value(value, quote_keys=True) for key, value in given.items()} | _structure(shape))
