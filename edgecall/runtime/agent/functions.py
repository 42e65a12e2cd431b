"""A Python function's signature and docstring as a JSON Schema, and a call's arguments as typed values."""

import ast
import inspect
import json
import re
import typing
from annotationlib import Format
from collections.abc import Callable
from typing import Any

import docstring_parser
import pydantic

from edgecall.runtime.errors import Error

_CHOICES = re.compile(r"\s*\(choices:\s*(.*)\)\W*$", re.IGNORECASE | re.DOTALL)
_PLAIN_TYPES = {kind.__name__: kind for kind in (str, int, float, bool, list, dict)}


class Signature:
    """What a function takes, for the model and for the call."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        inner = inspect.unwrap(getattr(function, "func", function))  # `func` is a functools.partial's
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise Error(f"Tool {name!r} is a generator, so calling it would do nothing. Make it return its result.")
        doc = docstring_parser.parse(inspect.getdoc(inner) or "")
        notes = {note.arg_name: note for note in doc.params}
        self.description = _one_line(doc.description)
        try:
            parameters = _parameters(function, inner, notes)
            self._adapter: pydantic.TypeAdapter[dict[str, Any]] = pydantic.TypeAdapter(_collector(parameters))
            self.schema = self._adapter.json_schema()
        except (NameError, TypeError, ValueError, pydantic.PydanticUserError) as error:
            raise Error(
                f"Tool {name!r} has a parameter that JSON cannot describe. Use str, int, float, bool, Literal, Enum, "
                f"lists, dataclasses or pydantic models, defined at the top of the module. ({_one_line(str(error))})"
            ) from error
        self._positional = [each.name for each in parameters if each.kind is each.POSITIONAL_ONLY]
        for argument, schema in self.schema["properties"].items():
            if argument in notes:
                _describe(f"{name}({argument})", schema, _one_line(notes[argument].description))

    def bind(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword values to call the function with."""
        values = self._adapter.validate_json(json.dumps(arguments))
        return [values.pop(name) for name in self._positional], values

    def rejected(self, arguments: dict[str, Any]) -> list[tuple[tuple[str | int, ...], str]]:
        """The path and the reason of each value that the types refuse, such as a date that does not exist."""
        try:
            self.bind(arguments)
        except pydantic.ValidationError as error:
            return [(each["loc"], each["msg"]) for each in error.errors()]
        return []


def _parameters(
    function: Callable[..., Any], inner: Callable[..., Any], notes: dict[str, docstring_parser.DocstringParam]
) -> list[inspect.Parameter]:
    """The parameters that the model may set, each with a type. Those that a partial has fixed stay fixed."""
    fixed = getattr(function, "keywords", {})
    parameters = [
        each
        for each in inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in fixed
    ]
    # Only these hints are evaluated: the return type may name something that is imported for type checkers alone.
    scope = vars(inspect.getmodule(inner) or typing) | getattr(inner, "__globals__", {})
    hints = typing.get_type_hints(_collector(parameters), scope, include_extras=True)
    return [each.replace(annotation=hints.get(each.name) or _guess(each, notes.get(each.name))) for each in parameters]


def _guess(parameter: inspect.Parameter, note: docstring_parser.DocstringParam | None) -> type:
    """The type of a parameter without a hint: its docstring's, else its default's, else text."""
    written = (note.type_name or "") if note else ""
    return _PLAIN_TYPES.get(written) or _PLAIN_TYPES.get(type(parameter.default).__name__, str)


def _collector(parameters: list[inspect.Parameter]) -> Any:
    """A function that only returns its arguments, so that pydantic can check a call without making it."""

    def collect(**values: Any) -> dict[str, Any]:
        return values

    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    collect.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    collect.__annotations__ = {each.name: each.annotation for each in keywords if each.annotation is not each.empty}
    return collect


def _describe(label: str, schema: dict[str, Any], note: str) -> None:
    """Adds a docstring's line about one argument to its schema."""
    if found := _CHOICES.search(note):
        note = note[: found.start()]
        plain = next((each for each in schema.get("anyOf", ()) if each.get("type") != "null"), schema)
        plain.get("items", plain)["enum"] = _choices(label, found[1])
    if note:
        schema.setdefault("description", note)


def _choices(label: str, written: str) -> list[Any]:
    try:
        choices = ast.literal_eval(written)
    except ValueError, SyntaxError:
        choices = None
    if not choices or not isinstance(choices, list):
        raise Error(f'The choices of {label} are not a list: {written}. Write them as (choices: ["on", "off"]).')
    return choices


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
