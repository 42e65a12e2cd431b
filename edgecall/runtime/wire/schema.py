"""A tool's JSON Schema, resolved once into the plain tree that prompts, grammars and guards read."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from edgecall.runtime.errors import Error
from edgecall.runtime.text import to_wire
from edgecall.runtime.wire.dialects import KEYWORDS, PART, TYPES, Budget, Schema, standardize, types_of

NO_DEFAULT: Any = object()

_WRAPPER = "{'type': 'object', 'properties': {...}}"
_TYPE_OF = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_IMPLIED = {"properties": "object", "additionalProperties": "object", "items": "array", "prefixItems": "array"}


@dataclass(frozen=True, eq=False)
class Shape:
    """The outline of a value. It can be looser than its schema, so validate with `schema`.

    A union of several types has one entry per type in `options`, and otherwise reads as the first of them.
    """

    type: str = "any"  # a JSON Schema type, or "any"
    description: str = ""
    enum: tuple[Any, ...] = ()  # without null
    nullable: bool = False
    default: Any = NO_DEFAULT
    properties: Mapping[str, Shape] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    extra: Shape | None = None  # the values of a free-form object, which has no `properties`
    items: Shape | None = None  # set for every array
    options: tuple[Shape, ...] = ()
    keywords: Schema = field(default_factory=dict, repr=False)  # `schema` with allOf and unions folded in
    schema: Schema = field(default_factory=dict, repr=False)  # standard JSON Schema 2020-12, free of references
    size: int = 0  # of a tool's arguments: the schema's characters, written out in full

    def option(self, *types: str) -> Shape | None:
        """The form that this value takes as one of `types`, if it can be one."""
        return next((shape for shape in self.options or (self,) if shape.type in (*types, "any")), None)

    def member(self, key: str) -> Shape | None:
        """The shape of an object's value under `key`, if it can have one."""
        return self if self.type == "any" else self.properties.get(key, self.extra)


ANY = Shape(nullable=True)


def resolve(parameters: Schema | None) -> Shape:
    """The shape of a tool's arguments. Equal schemas share one, and so share rendered text and grammar states."""
    if not isinstance(parameters, dict | None):
        raise Error(f"the parameters are a {type(parameters).__name__}. Give a JSON Schema object.")
    try:
        return _resolve(to_wire(json.dumps(parameters or {}, ensure_ascii=False)))
    except RecursionError:
        raise Error("the schema is nested too deeply. Flatten it.") from None
    except (TypeError, ValueError) as error:
        raise Error(f"the schema is not JSON ({error}). Use only dicts, lists, text, numbers and None.") from None


@lru_cache(maxsize=512)
def _resolve(text: bytes) -> Shape:
    references, unions = Budget(), Budget()
    schema = {"type": "object"} | standardize(json.loads(text), references)
    shape = _shape(schema, unions).option("object")
    if shape is None:
        raise Error(f"the parameters are not an object. Wrap them: {_WRAPPER}.")
    if not shape.properties and (stray := [key for key, value in schema.items() if _is_argument(key, value)]):
        raise Error(f"the parameters have {stray[0]!r:.40} but no properties. Write them as {_WRAPPER}.")
    # A tool that lists no parameters takes none, unless it says otherwise.
    extra = shape.extra if shape.keywords.get("additionalProperties") else None
    return replace(shape, extra=extra, schema=schema, size=max(references.spent, unions.spent))


def _is_argument(key: str, value: Any) -> bool:
    """Whether an entry at the top of a schema is no keyword, and looks meant to declare arguments."""
    known = key in KEYWORDS.values() or key.startswith(("$", "x-", "example"))
    return not known and (isinstance(value, dict) or value in TYPES)


def _shape(schema: Schema | bool, budget: Budget) -> Shape:
    flat = _fold([schema], budget)
    if isinstance(schema, bool):
        return ANY
    budget.spend(len(flat.get("enum", ())))
    if union := next((key for key in ("anyOf", "oneOf") if key in flat), None):
        rest = {key: value for key, value in flat.items() if key != union}
        forms = [_shape(_fold([option, rest], budget), budget) for option in flat[union]]
    else:
        forms = [_typed(flat, name, budget) for name in _types(flat)]
    return replace(_unite(forms), schema=schema)


def _fold(schemas: Iterable[Schema | bool], budget: Budget) -> Schema:
    """The keywords of schemas that all apply. Where they disagree, the later one is kept."""
    flat: Schema = {}
    for schema in schemas:
        budget.spend(PART + len(flat.get("required", ())) + len(flat.get("properties", ())))  # which are copied
        if isinstance(schema, bool):
            continue
        if "allOf" in schema:
            schema = _fold([*schema["allOf"], {key: value for key, value in schema.items() if key != "allOf"}], budget)
        for key, value in schema.items():
            if key == "required":
                value = list(dict.fromkeys([*flat.get(key, ()), *value]))
            elif key == "properties" and key in flat:
                both = value.keys() & flat[key].keys()
                value = flat[key] | value | {name: {"allOf": [flat[key][name], value[name]]} for name in both}
            flat[key] = value
    return flat


def _choices(flat: Schema) -> list[Any]:
    return [flat["const"]] if "const" in flat else flat.get("enum", [])


def _types(flat: Schema) -> list[str]:
    """The types that a schema names or implies, less those that its enum rules out."""
    named = types_of(flat)
    listed = list(dict.fromkeys(_TYPE_OF.get(type(value), "null") for value in _choices(flat)))
    if named:
        numeric = ["integer", "number"] if {"integer", "number"} & {*listed} else []
        return [name for name in named if name in listed + numeric] or named
    return listed or [name for key, name in _IMPLIED.items() if key in flat][:1] or ["any"]


def _typed(flat: Schema, name: str, budget: Budget) -> Shape:
    """A schema read as one type."""
    kinds = ("integer", "number") if name in ("integer", "number") else (name,)
    shape = Shape(
        type=name,
        description=flat.get("description", ""),
        enum=tuple(value for value in _choices(flat) if _TYPE_OF.get(type(value)) in kinds),
        nullable=name in ("null", "any"),
        default=flat.get("default", NO_DEFAULT),
        keywords=flat,
        schema=flat,
    )
    if name == "array":
        parts = [*flat.get("prefixItems", ()), *([flat["items"]] if flat.get("items") else [])]
        return replace(shape, items=_unite([_shape(part, budget) for part in parts] or [ANY]))
    if name == "object":
        required = tuple(flat.get("required", ()))
        others = flat.get("additionalProperties", True)
        given = {key: part for key, part in flat.get("properties", {}).items() if part is not False}
        if undeclared := [key for key in required if key not in given]:
            budget.spend(len(undeclared) * len(str(others)))
            given |= dict.fromkeys(undeclared, others)
        free = not given and (others is not False or "patternProperties" in flat)
        properties = {key: _shape(part, budget) for key, part in given.items()}
        return replace(shape, properties=properties, required=required, extra=_shape(others, budget) if free else None)
    return shape


def _unite(shapes: Sequence[Shape]) -> Shape:
    """One shape that covers all of `shapes`."""
    if len(shapes) == 1:
        return shapes[0]
    by_type: dict[str, list[Shape]] = {}
    for shape in shapes:
        for form in shape.options or (shape,):
            if form.type != "null":
                by_type.setdefault(form.type, []).append(form)
    if "integer" in by_type and "number" in by_type:
        by_type["number"] += by_type.pop("integer")
    forms = by_type.get("any", [])[:1] or [_merge(same) for same in by_type.values()] or [shapes[0]]
    return replace(
        forms[0],
        nullable=any(shape.nullable for shape in shapes),
        options=tuple(forms) if len(forms) > 1 else (),
        schema={"anyOf": [shape.schema for shape in shapes]},
    )


def _merge(same: Sequence[Shape]) -> Shape:
    """The loosest of several shapes of one type."""
    if len(same) == 1:
        return same[0]
    members: dict[str, list[Shape]] = {}
    for shape in same:
        for key, member in shape.properties.items():
            members.setdefault(key, []).append(member)
    items = [shape.items for shape in same if shape.items]
    extras = [shape.extra for shape in same if shape.extra]
    values = {repr(value): value for shape in same for value in shape.enum}
    return replace(
        same[0],
        enum=tuple(values.values()) if all(shape.enum for shape in same) else (),
        properties={key: _unite(forms) for key, forms in members.items()},
        required=tuple(key for key in same[0].required if all(key in shape.required for shape in same)),
        extra=_unite(extras) if extras and not members else None,
        items=_unite(items) if items else None,
    )
