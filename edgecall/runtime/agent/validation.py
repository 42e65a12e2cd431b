"""Checks a call against its tool's schema and types, before anything runs."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from edgecall.runtime.agent import patterns
from edgecall.runtime.agent.records import Objection
from edgecall.runtime.agent.tools import Tool
from edgecall.runtime.wire.records import Call
from edgecall.runtime.wire.schema import NO_DEFAULT, Shape

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

Path = tuple[str | int, ...]

FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")  # those that jsonschema checks alike on every install


def without_nulls(tool: Tool, call: Call) -> Call:
    """The call without the nulls that only say "no value", at any depth."""
    return replace(call, arguments=_without_nulls(call.arguments, tool.declaration.shape))


def with_defaults(tool: Tool, call: Call) -> dict[str, Any]:
    """The values that a call comes to."""
    properties = tool.declaration.shape.properties
    return {key: each.default for key, each in properties.items() if each.default is not NO_DEFAULT} | call.arguments


def identity(tool: Tool, call: Call) -> tuple[str, dict[str, Any]]:
    """What two spellings of one call have in common."""
    values = with_defaults(tool, call)
    return call.name, {key: v.strip().casefold() if isinstance(v, str) else v for key, v in values.items()}


def objections(tool: Tool, call: Call) -> list[Objection]:
    """Everything that is wrong with a call, in the order of the tool's arguments."""
    shape = tool.declaration.shape
    if unknown := [key for key in call.arguments if not shape.member(key)]:
        return [Objection(f"{tool.name} has no argument {unknown[0]!r}.")]
    problems = list(_unrepresentable(call.arguments, ())) or list(_against_schema(shape, call.arguments))
    if not problems and tool.signature:
        problems = tool.signature.rejected(call.arguments)
    reasons = {path[0] if path else "": reason for path, reason in reversed(problems)}
    asked = [
        Objection(f"{tool.name}({key}): {reasons.pop(key):.200}", call, key)
        for key in shape.properties
        if key in reasons
    ]
    return asked + [Objection(f"{tool.name}: {reason:.200}") for reason in reasons.values()]


def _without_nulls(value: Any, shape: Shape | None) -> Any:
    if shape and isinstance(value, list) and (form := shape.option("array")):
        return [_without_nulls(item, form.items) for item in value]
    if shape and isinstance(value, dict) and (form := shape.option("object")):
        return {
            key: _without_nulls(item, form.member(key))
            for key, item in value.items()
            if item is not None
            or key not in form.properties
            or (key in form.required and form.properties[key].nullable)
        }
    return value


def _unrepresentable(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    """NaN, which passes every bound of a schema, and numbers that would reach a tool as infinity."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unrepresentable(item, (*path, key))
    elif isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
        yield path, "the number is not finite"


def _against_schema(shape: Shape, arguments: dict[str, Any]) -> Iterator[tuple[Path, str]]:
    for error in _validator(shape).iter_errors(arguments):
        if error.validator == "required" and not error.path and isinstance(error.validator_value, list):
            yield from (((key,), "the value is missing") for key in error.validator_value if key not in arguments)
        elif not error.path and error.context and all(e.validator == "required" and not e.path for e in error.context):
            wanted: Any = error.context[0].validator_value  # any one branch will do, so the first is asked for
            yield from (((key,), "the value is missing") for key in wanted if key not in arguments)
        else:
            yield tuple(error.path), error.message


@lru_cache(maxsize=512)
def _validator(shape: Shape) -> Validator:
    from jsonschema import FormatChecker  # slow to import
    from referencing import Registry

    # With an empty registry, no reference is ever fetched.
    return _dialect()(shape.schema, registry=Registry(), format_checker=FormatChecker(FORMATS))


@cache
def _dialect() -> type[Validator]:
    """JSON Schema 2020-12 with decimal arithmetic: in binary, 0.3 is no multiple of 0.1."""
    from jsonschema import Draft202012Validator, ValidationError, validators

    def multiple_of(validator: Validator, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
        if step and validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
            yield ValidationError(f"{value} is not a multiple of {step}")

    def pattern(validator: Validator, wanted: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not patterns.found(wanted, value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    extend: Any = validators.extend
    dialect: type[Validator] = extend(Draft202012Validator, {"multipleOf": multiple_of, "pattern": pattern})
    return dialect
