"""The dialects that tool schemas come in, rewritten as standard JSON Schema (2020-12) without references."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from edgecall.runtime.errors import Error

Schema = dict[str, Any]

MAX_DEPTH = 32  # levels of a schema, and of the arguments of a call
MAX_SIZE = 400_000  # characters of one tool's schema, with every reference written out
PART = 20  # characters that even an empty subschema counts for
MAX_ENUM = 2_000

TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_ALIASES = {"str": "string", "int": "integer", "float": "number", "double": "number", "bool": "boolean"}
_ALIASES |= {"list": "array", "tuple": "array", "dict": "object"}
_ONE_SCHEMA = {"items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"}
_ONE_SCHEMA |= {"unevaluatedItems", "unevaluatedProperties"}
_SCHEMA_LIST = {"anyOf", "oneOf", "allOf", "prefixItems"}
_SCHEMA_MAP = {"properties", "patternProperties", "dependentSchemas"}
_NESTING = _ONE_SCHEMA | _SCHEMA_LIST | _SCHEMA_MAP
_DROPPED = {"$schema", "$id", "$defs", "definitions", "$ref", "nullable"}
_ANNOTATIONS = {"description", "title", "default", "examples"}
_COUNTS: tuple[str, ...] = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_COUNTS += ("minContains", "maxContains")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_EXPECTED: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys((*_SCHEMA_LIST, "enum", "required"), (list, "a list")),
    **dict.fromkeys((*_SCHEMA_MAP, "dependentRequired", "dependencies"), (dict, "an object")),
    **dict.fromkeys(("description", "format", "pattern", "$ref"), (str, "a string")),
    **dict.fromkeys((*_COUNTS, *_BOUNDS), ((int, float), "a number")),
}
_OTHERS = ("type", "const", "nullable", "uniqueItems", "additionalItems")
KEYWORDS = {word.lower(): word for word in (*_EXPECTED, *_ONE_SCHEMA, *_ANNOTATIONS, *_OTHERS)}
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


class Budget:
    """Counts the characters of a schema, since references and unions can multiply them."""

    def __init__(self) -> None:
        self.spent = 0

    def spend(self, characters: int) -> None:
        self.spent += characters
        if self.spent > MAX_SIZE:
            raise Error(f"the schema has over {MAX_SIZE:,} characters once it is written out in full. Simplify it.")


def keyword(key: str) -> str:
    """A keyword in its standard spelling. SDKs also write `minItems` as `min_items` and `MinItems`."""
    return KEYWORDS.get(key.strip().replace("_", "").lower(), key)


def standardize(root: Schema, budget: Budget) -> Schema:
    """An equivalent schema that jsonschema can validate with, and that refers to nothing."""

    def visit(node: Any, path: tuple[str, ...], open_refs: tuple[str, ...]) -> Any:
        budget.spend(PART)
        if isinstance(node, bool):
            return node
        where = "/".join(path) or "parameters"
        if not isinstance(node, dict):
            raise Error(f"{where} is {node!r:.40}. Write a schema there, such as {{'type': 'string'}}.")
        if len(path) >= MAX_DEPTH or len(open_refs) >= MAX_DEPTH:
            raise Error(f"the schema is nested over {MAX_DEPTH} levels deep. Flatten it.")
        node = _modernize(node, where)
        schema = {key: value for key, value in node.items() if key not in _DROPPED}
        for key, value in schema.items():
            if key in _ONE_SCHEMA:
                schema[key] = visit(value, (*path, key), open_refs)
            elif key in _SCHEMA_LIST:
                schema[key] = [visit(part, (*path, key), open_refs) for part in value]
            elif key in _SCHEMA_MAP:
                budget.spend(sum(map(len, value)))
                schema[key] = {name: visit(part, (*path, name), open_refs) for name, part in value.items()}
            else:
                budget.spend(len(key) + len(str(value)))
        if ref := node.get("$ref"):
            if ref in open_refs:
                raise Error(f"{where} refers back to {ref!r}, and schemas cannot be recursive. Write out a few levels.")
            schema = _inline(visit(_follow(root, ref), path, (*open_refs, ref)), schema)
        return _or_null(schema) if node.get("nullable") is True else schema

    standard: Schema = visit(root, (), ("#",))
    return standard


def levels(schema: Schema | bool) -> Iterator[Schema]:
    """The keywords of a standard schema and of each one inside it, with None in the place of inner schemas."""
    if isinstance(schema, bool):
        return
    level = dict(schema)
    for key, value in schema.items():
        if key in _NESTING:
            level[key] = dict.fromkeys(value) if key in _SCHEMA_MAP else None
            for part in value.values() if key in _SCHEMA_MAP else value if key in _SCHEMA_LIST else [value]:
                yield from levels(part)
    yield level


def _modernize(node: Schema, where: str) -> Schema:
    """One level of a schema in today's spelling, checked so that later code can rely on its keywords."""
    node = {key if keyword(key) in node else keyword(key): value for key, value in node.items()}
    node = {key: value for key, value in node.items() if value is not None or key in ("const", "default")}
    if isinstance(node.get("items"), list):  # draft 7's tuples
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:  # draft 4's flags
            node[exclusive] = node.pop(bound)
    node |= {key: _unquoted(node[key]) for key in (*_COUNTS, *_BOUNDS) if key in node}
    if isinstance(node.get("dependencies"), dict):  # draft 7's name for both of these
        rules = node.pop("dependencies").items()
        node["dependentRequired"] = {name: rule for name, rule in rules if isinstance(rule, list)}
        node["dependentSchemas"] = {name: rule for name, rule in rules if not isinstance(rule, list)}
    _check(node, where)
    if "type" in node:
        given = node.pop("type")
        types = [_type(name, where) for name in (given if isinstance(given, list) else [given])]
        if types and "any" not in types:
            node["type"] = types if len(types) > 1 else types[0]
    if "enum" in node and node.get("type") in ("integer", "number"):
        node["enum"] = [_unquoted(value) for value in node["enum"]]
    return node


def _unquoted(value: Any) -> Any:
    """Gemini quotes its counts, and the values of a numeric enum."""
    return json.loads(value) if isinstance(value, str) and _NUMERAL.fullmatch(value) else value


def _check(node: Schema, where: str) -> None:
    for key, value in node.items():
        if key in _EXPECTED and not isinstance(value, _EXPECTED[key][0]):
            raise Error(f"{key!r} of {where} is {value!r:.40}. Make it {_EXPECTED[key][1]}.")
    if "$dynamicRef" in node:
        raise Error(f"{where} has a '$dynamicRef', and schemas cannot be recursive. Write out a few levels.")
    numbers = [node.get(key) for key in (*_COUNTS, *_BOUNDS, "const")] + node.get("enum", [])
    if any(isinstance(number, float) and not math.isfinite(number) for number in numbers):
        raise Error(f"{where} has a bound or a choice that is NaN or infinite, which JSON lacks. Remove it.")
    for names in (node.get("required", []), *node.get("dependentRequired", {}).values()):
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise Error(f"{where} requires {names!r:.40}. List the names of properties.")
    for key in ("enum", "anyOf", "oneOf"):
        if node.get(key) == []:
            raise Error(f"{key!r} of {where} is empty, so no value fits. Fill it or remove it.")
    if len(node.get("enum", ())) > MAX_ENUM:
        raise Error(f"'enum' of {where} has over {MAX_ENUM:,} values. Take a string and look it up in the tool.")
    for pattern in (node.get("pattern", ""), *node.get("patternProperties", ())):
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise Error(
                f"the pattern {pattern!r:.60} of {where} is not valid ({error}). Use Python's syntax."
            ) from None


def _type(given: Any, where: str) -> str:
    name = "null" if given is None else str(given).lower()
    name = _ALIASES.get(name, name)
    if name not in (*TYPES, "any"):
        raise Error(f"{where} has the unknown type {given!r:.40}. Use one of: {', '.join(TYPES)}.")
    return name


def _follow(root: Schema, ref: str) -> Any:
    if not ref.startswith("#/"):
        raise Error(f"the reference {ref!r:.80} is not a path inside the schema. Put its target under '$defs'.")
    node: Any = root
    try:
        for step in unquote(ref).split("/")[1:]:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
    except LookupError, TypeError, ValueError:
        raise Error(f"the reference {ref!r:.80} points at nothing. Define it or correct it.") from None
    return node


def _inline(target: Schema | bool, siblings: Schema) -> Schema:
    """A reference's target joined with the keywords beside the reference; the rules of both still hold."""
    if isinstance(target, dict) and siblings.keys() <= _ANNOTATIONS:
        return target | siblings
    return siblings | {"allOf": [target, *siblings.get("allOf", ())]}


def _or_null(schema: Schema) -> Schema:
    """OpenAPI's `nullable`."""
    if schema.keys() & {"anyOf", "oneOf", "allOf", "const"}:
        return {"anyOf": [schema, {"type": "null"}]}
    widened = dict(schema)
    if "type" in schema and "null" not in types_of(schema):
        widened["type"] = [*types_of(schema), "null"]
    if "enum" in schema and None not in schema["enum"]:
        widened["enum"] = [*schema["enum"], None]
    return widened


def types_of(schema: Schema) -> list[str]:
    """The types that a standard schema names."""
    given = schema.get("type", [])
    return [given] if isinstance(given, str) else given
