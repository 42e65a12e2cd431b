"""Finds what in a set of tools will mislead a small model, or go unchecked."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from jsonschema import Draft202012Validator

from edgecall.runtime.agent.catalogue import grouped, likeness
from edgecall.runtime.agent.naming import Naming
from edgecall.runtime.agent.tools import Tool, check_together
from edgecall.runtime.agent.validation import FORMATS
from edgecall.runtime.contract import Decoder
from edgecall.runtime.wire.formats import TRIGGER, format_for
from edgecall.runtime.wire.records import Declaration, Message
from edgecall.runtime.wire.relevance import Relevance
from edgecall.runtime.wire.schema import Shape

_ALIKE = 0.4  # the cosine of two tools' words from which they are easy to confuse
_ANNOTATIONS = {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"}
_KNOWN = {*Draft202012Validator.VALIDATORS, *_ANNOTATIONS, "then", "else", "minContains", "maxContains"}
_UNSEEN_VALUES = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern")
_UNSEEN_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "uniqueItems")
# About one of Gemma's tokens: a word, a digit, a control, a character outside ASCII, or two marks.
_TOKEN = re.compile(rb"[A-Za-z]{1,12}|[0-9]|[\xf5-\xff]|[\x80-\xf4]{1,3}|[!-/:-@\[-`{-~]{1,2}")


class Finding(NamedTuple):
    level: Literal["warning", "note"]
    where: str  # a tool, or the path to one of its arguments
    message: str


def check(tools: Sequence[Tool], model: Decoder | None = None) -> dict[str, Any]:
    """The findings and the cost in tokens, as JSON data. Without a model, the cost is an estimate for FunctionGemma."""
    check_together(tools)
    declarations = [tool.declaration for tool in tools]
    format_for("gemma", True).grammar(declarations)  # refuses a repeated name
    findings = [*(finding for tool in tools for finding in _faults(tool)), *_confusions(tools)]
    total = _tokens(declarations, model)
    shown = ([each for each in declarations if each.name in group] for group in grouped(Naming(tools).weights))
    if model and any(_tokens(group, model) >= model.context for group in shown):
        advice = f"Those that are shown together overflow the context of {model.context:,} tokens. Shorten some."
        findings.append(Finding("warning", "all tools", advice))
    return {
        "findings": [finding._asdict() for finding in sorted(findings, key=lambda each: each.level == "note")],
        # A second copy adds the tool's own tokens, without the instructions that come with the first.
        "tokens": {each.name: _tokens([each, each], model) - _tokens([each], model) for each in declarations},
        "total_tokens": total,
        "estimated": model is None,
    }


def _tokens(declarations: Sequence[Declaration], model: Decoder | None) -> int:
    """The size of the prefix that shows these tools."""
    layout, native = (model.layout, model.native) if model else ("gemma", True)
    system = [Message("system", TRIGGER)] if native else []
    prefix = format_for(layout, native).render([*system, Message("user", "?")], declarations).prefix
    return len(model.encode(prefix) if model else _TOKEN.findall(prefix))


def _faults(tool: Tool) -> Iterator[Finding]:
    if not (tool.description or (tool.signature.description if tool.signature else "")).strip():
        yield Finding("warning", tool.name, "It has no description. Say what it does, in the words that users use.")
    for where, shape in _parts(tool.name, tool.declaration.shape):
        declared = shape.keywords.get("properties", {})
        for key, member in shape.properties.items():
            if key not in declared:
                yield Finding("warning", where, f"{key!r} is required but not declared. Correct it or declare it.")
            elif not member.description.strip():
                yield Finding("warning", f"{where}.{key}", "It has no description. Say what value it takes.")
        yield from _unenforced(where, shape)
        yield from _unseen(where, shape)


def _parts(where: str, shape: Shape) -> Iterator[tuple[str, Shape]]:
    """Every value in a shape. A union stands for its first type, and the others follow it."""
    for form in (shape, *shape.options[1:]):
        yield where, form
        for key, member in form.properties.items():
            yield from _parts(f"{where}.{key}", member)
        if inner := form.items or form.extra:
            yield from _parts(f"{where}[]", inner)


def _unenforced(where: str, shape: Shape) -> Iterator[Finding]:
    for key in shape.keywords:
        if key not in _KNOWN and not key.startswith("x-"):
            yield Finding("warning", where, f"Nothing enforces {key!r}. Correct its spelling, or check it in the tool.")
    if (name := shape.keywords.get("format")) and name not in FORMATS:
        yield Finding(
            "warning", where, f"Nothing enforces the format {name!r}. Add a pattern, or check it in the tool."
        )


def _unseen(where: str, shape: Shape) -> Iterator[Finding]:
    """Rules that FunctionGemma's declarations have no place for."""
    if shape.options:
        yield Finding("note", where, f"The model is shown only its first type, {shape.type}. Describe the others.")
    rules = [key for key in (*_UNSEEN_VALUES, *_UNSEEN_COUNTS) if key in shape.keywords]
    rules += ["enum"] if shape.enum and shape.type != "string" else []
    numbers = set(re.findall(r"-?\d+(?:\.\d+)?", shape.description))
    if rules := [key for key in rules if not _stated(shape.keywords.get(key), numbers)]:
        advice = f"Checked only after the call, and not shown to the model: {', '.join(rules)}. Describe what fits."
        yield Finding("note", where, advice)


def _stated(rule: Any, numbers: set[str]) -> bool:
    values = rule if isinstance(rule, list) else [rule]
    return all(str(value).removesuffix(".0") in numbers for value in values)


def _confusions(tools: Sequence[Tool]) -> Iterator[Finding]:
    index = Relevance([tool.declaration for tool in tools])
    for (one, first), (other, second) in itertools.combinations(zip(tools, index.weights, strict=True), 2):
        if (alike := likeness(first, second)) >= _ALIKE:
            advice = f"It is easy to confuse with {other.name} ({alike:.0%} alike). Merge them, or say what differs."
            yield Finding("warning", one.name, advice)
