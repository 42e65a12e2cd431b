"""The Berkeley Function Calling Leaderboard's answers, and its rules for matching a call to one.

An answer is a `Call` in which each argument, and each key of a nested object, lists the values that it may have.
"" among them means that it may be left out.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edgecall.bench.rows import read_rows
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call

_TYPES = {"integer": int, "float": float, "boolean": bool, "array": list, "tuple": list, "dict": dict}  # else str
_SPELLING = str.maketrans("'", '"', " ,./-_*^")


def ground_truths(questions: Path) -> dict[str, Any]:
    """The labels by id, from where BFCL keeps them beside a file of questions."""
    file = questions.parent / "possible_answer" / questions.name
    try:
        return {str(row.get("id")): row.get("ground_truth") for _, row in read_rows(file)}
    except Error as error:
        raise Error(f"its answers belong in {file}, but {error}") from None


def answers(truth: Any) -> tuple[Call, ...]:
    try:
        found = tuple(Call(name, dict(choices)) for entry in truth for name, choices in entry.items())
    except AttributeError, TypeError, ValueError:
        found = ()
    if not found or not all(isinstance(each, list) for call in found for each in call.arguments.values()):
        raise Error("it has no usable ground_truth. Take the questions and the answers from one release of BFCL.")
    return found


def example(value: Any) -> Any:
    """One value that an answer's arguments accept."""
    if isinstance(value, list):
        return [example(item) for item in value]
    if isinstance(value, dict) and all(isinstance(choices, list) for choices in value.values()):
        return {key: example(choices[0]) for key, choices in value.items() if choices and choices[0] != ""}
    return value


def matches(calls: Sequence[Call], expected: Sequence[Call], tools: Sequence[Mapping[str, Any]]) -> bool:
    """Each answer in turn takes the first free call that fits it."""
    schemas = {tool.get("name"): tool.get("parameters") or {} for tool in tools}
    free = list(calls)
    for answer in expected:
        fitting = [at for at, call in enumerate(free) if _call_fits(call, answer, schemas.get(answer.name, {}))]
        if not fitting:
            return False
        del free[fitting[0]]
    return not free


def _call_fits(call: Call, answer: Call, schema: Mapping[str, Any]) -> bool:
    declared = schema.get("properties", {})
    return (
        call.name == answer.name
        and {*schema.get("required", ())} <= call.arguments.keys() <= declared.keys()
        and _keys_fit(call.arguments, answer.arguments)
        and all(_value_fits(value, answer.arguments[key], declared[key]) for key, value in call.arguments.items())
    )


def _keys_fit(given: Mapping[str, Any], choices: Mapping[str, Any]) -> bool:
    return given.keys() <= choices.keys() and all("" in choices[key] for key in choices.keys() - given.keys())


def _value_fits(value: Any, choices: list[Any], schema: Mapping[str, Any]) -> bool:
    declared, labelled = _declared(schema), _labelled(choices)
    if declared is float and type(value) is int:
        value = float(value)
    if type(value) not in (declared, labelled):
        return False
    item = _declared(schema.get("items", {}))
    if declared is list and type(value) is list and not any(_items_fit(value, item, each) for each in choices):
        return False
    if labelled not in (declared, None):  # the label names a variable, which must be spelled exactly
        return value in choices
    if declared is dict:
        return any(_object_fits(value, choice) for choice in choices)
    if declared is list:
        same = _object_fits if item is dict else _same
        lists = [each or [] for each in choices if each == "" or isinstance(each, list)]
        return any(len(each) == len(value) and all(map(same, value, each, strict=True)) for each in lists)
    return any(_same(value, choice) for choice in choices)


def _declared(schema: Mapping[str, Any]) -> type:
    return _TYPES.get(str(schema.get("type")), str)


def _labelled(choices: list[Any]) -> type | None:
    return next((type(choice) for choice in choices if choice != ""), None)


def _items_fit(items: list[Any], declared: type, choice: Any) -> bool:
    return not isinstance(choice, list) or {*map(type, items)} <= {declared, _labelled(choice)}


def _object_fits(value: Any, choices: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(choices, dict)
        and all(isinstance(each, list) for each in choices.values())
        and _keys_fit(value, choices)
        and all(any(_same(item, choice) for choice in choices[key]) for key, item in value.items())
    )


def _same(value: Any, choice: Any) -> bool:
    if isinstance(value, str) and isinstance(choice, str):
        return value.translate(_SPELLING).lower() == choice.translate(_SPELLING).lower()
    return bool(value == choice)
