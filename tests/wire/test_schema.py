import pytest
from jsonschema import Draft202012Validator
from wire.spelling import declare

from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Declaration
from edgecall.runtime.wire.schema import NO_DEFAULT

DEFS = {
    "Unit": {"type": "string", "enum": ["c", "f"], "description": "theirs"},
    "Low": {"type": "integer", "maximum": 5},
}


def resolved(schema):
    return Declaration("f", "", {"properties": {"x": schema}, "$defs": DEFS}).shape


@pytest.mark.parametrize(
    ("schema", "type_", "good", "bad"),
    [
        ({"type": "integer", "enum": [1, 2]}, "integer", [1], [3]),
        ({"type": "integer", "minimum": 0, "maximum": 100}, "integer", [0, 100], [-1, 150]),
        ({"type": "STRING", "enum": ["a"], "nullable": True, "format": None}, "string", ["a", None], ["b"]),
        ({"type": "ARRAY", "items": {"type": "INTEGER"}, "minItems": "1"}, "array", [[1]], [[], ["a"]]),
        ({"type": "float", "minimum": 0, "exclusiveMinimum": True}, "number", [0.5], [0]),
        ({"type": "tuple", "items": [{"type": "float"}, {"type": "string"}]}, "array", [[1, "a"]], [["a", 1]]),
        ({"type": "dict"}, "object", [{"k": 1}], [[]]),
        ({"type": "INTEGER", "format": "enum", "enum": ["101", "201"]}, "integer", [101], ["101", 1]),
        ({"Type": "Array", "min_items": 1, "items": {"any_of": [{"TYPE": "int"}]}}, "array", [[1]], [[], ["a"]]),
        ({"items": [{}], "additionalItems": False, "type": "array"}, "array", [[1]], [[1, 2]]),
        ({"type": "dict", "dependencies": {"a": ["b"]}}, "object", [{"a": 1, "b": 2}], [{"a": 1}]),
        ({"type": "any"}, "any", [1, "a", None], []),
        ({"const": "a"}, "string", ["a"], ["b"]),
        ({"enum": [None, 1, "a"]}, "integer", [None, 1, "a"], [2]),
        ({"$ref": "#/$defs/Unit", "nullable": True}, "string", ["c", None], ["k"]),
        ({"$ref": "#/$defs/Low", "maximum": 9, "minimum": 2}, "integer", [2, 5], [1, 7]),
        ({"oneOf": [{"type": "integer"}, {"$ref": "#/$defs/Unit"}]}, "integer", [1, "c"], ["k", None]),
    ],
)
def test_dialects_become_a_plain_type_and_a_schema_that_enforces_them(schema, type_, good, bad):
    shape = resolved(schema)
    Draft202012Validator.check_schema(shape.schema)
    validator = Draft202012Validator(shape.schema)
    assert shape.properties["x"].type == type_
    assert shape.properties["x"].nullable == (None in good)
    assert [value for value in good + bad if validator.is_valid({"x": value})] == good


def test_annotations_beside_a_reference_win():
    optional = {"anyOf": [{"$ref": "#/$defs/Unit"}, {"type": "null"}], "description": "ours", "default": None}
    x = resolved(optional).properties["x"]
    assert (x.description, x.enum, x.default) == ("ours", ("c", "f"), None)
    assert resolved({"$ref": "#/$defs/Unit"}).properties["x"].default is NO_DEFAULT


def test_a_union_of_objects_offers_every_property():
    cat = declare(required=["kind", "lives"], kind={"const": "cat"}, lives="integer").parameters
    dog = declare(required=["kind"], kind={"const": "dog"}, breed="string").parameters
    x = resolved({"oneOf": [cat, dog]}).properties["x"]
    assert (list(x.properties), x.required) == (["kind", "lives", "breed"], ("kind",))
    assert x.properties["kind"].enum == ("cat", "dog")
    assert resolved({"allOf": [dog, cat]}).properties["x"].required == ("kind", "lives")


def test_only_an_object_without_properties_is_free_form():
    assert resolved({"type": "object", "additionalProperties": {"type": "integer"}}).member("x").extra.type == "integer"
    assert resolved({"type": "object", "additionalProperties": False}).member("x").extra is None
    assert declare().shape.extra is Declaration("f").shape.extra is None


def nested(levels):
    schema = {"type": "string"}
    for _ in range(levels):
        schema = {"type": "array", "items": schema}
    return schema


def doubling(levels, leaf=True):
    defs = {
        str(level): {"properties": {key: {"$ref": f"#/$defs/{level + 1}"} for key in "ab"}} for level in range(levels)
    }
    return {"$ref": "#/$defs/0", "$defs": defs | {str(levels): leaf}}


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"properties": {"x": {"$ref": "#"}}}, "recursive"),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"properties": {"x": {"$ref": "#/$defs/A"}}}}}, "recursive"),
        ({"properties": {"x": {"$ref": "other.json"}}}, "not a path inside"),
        ({"properties": {"x": {"$ref": "#/$defs/B"}}}, "points at nothing"),
        ({"properties": {"x": nested(40)}}, "nested"),
        ({"properties": {"x": nested(5000)}}, "nested"),
        (doubling(25), "400,000 characters"),
        (doubling(8, {"description": "x" * 2000}), "400,000 characters"),
        ({"required": list(map(str, range(300))), "additionalProperties": {"title": "x" * 2000}}, "400,000"),
        ({"allOf": [{"required": [str(number)]} for number in range(2000)]}, "400,000"),
        ({"allOf": [{"anyOf": [{}] * 200}], "oneOf": [{}] * 200}, "400,000"),
        ({"properties": {"x": {"enum": list(range(2001))}}}, "2,000 values"),
        ({"properties": {"x": {"enum": []}}}, "empty"),
        ({"properties": {"x": {"type": "text"}}}, "x has the unknown type"),
        ({"properties": {"x": "string"}}, "Write a schema"),
        ({"properties": {"x": {"required": True}}}, "a list"),
        ({"properties": {"x": {"pattern": "("}}}, "pattern"),
        ({"properties": {"x": {"default": {1}}}}, "not JSON"),
        ({"type": "string"}, "not an object"),
        ({"city": {"type": "string"}}, "'city' but no properties"),
        ({"type": "object", "city": "string"}, "'city' but no properties"),
        ({"properties": {"x": {"maximum": float("nan")}}}, "NaN or infinite"),
        ({"properties": {"x": {"multipleOf": float("inf")}}}, "NaN or infinite"),
        ({"properties": {"x": {"format": []}}}, "a string"),
        ({"dependentRequired": {"x": 3}}, "List the names"),
        ({"properties": {"x": {"$dynamicRef": "#x"}}}, "recursive"),
        ({"description": "\ud800"}, "surrogate"),
    ],
)
def test_a_schema_that_we_cannot_use_is_refused_by_name(parameters, complaint):
    with pytest.raises(Error, match=f"Tool 'f': .*{complaint}"):
        _ = Declaration("f", "", parameters).shape


@pytest.mark.parametrize("name", ["", "a b", "a{b", 'a"', "a\n", "x" * 129, None])
def test_a_name_that_cannot_be_spelled_is_refused(name):
    with pytest.raises(Error, match="cannot be a tool's name"):
        Declaration(name)
