"""The tools that a client sends. Unlike the application's own, they are not trusted with our time or memory."""

import json
import re
import string
from collections.abc import Iterator
from typing import Any

from edgecall.runtime.agent import wording
from edgecall.runtime.agent.patterns import conditions, linear
from edgecall.runtime.agent.tools import Tool, as_tools
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.dialects import keyword, levels
from edgecall.serve import limits

_LEVEL = 20  # characters that even an empty schema counts for
_WIDE = re.compile(r"\(\?[a-zA-Z]*i|\\[uUN]|[^\x00-\xff]")  # a pattern that ignores case, or goes beyond Latin-1


def read_tools(entries: list[dict[str, Any]]) -> list[Tool]:
    _check_written(set(_written_patterns(entries)))
    tools = as_tools(entries)
    size, patterns = 0, dict[str, str]()
    for tool in tools:
        _check_templates(tool)
        copies = max(1, len(wording.fields(tool.reply)))  # each field can spell out a default
        for level in [{"description": tool.declaration.description}, *levels(tool.declaration.shape.schema)]:
            size += _LEVEL + len(json.dumps(level, ensure_ascii=False)) * (copies if "default" in level else 1)
            if size > limits.TOOL_CHARACTERS:
                raise Error(
                    f"With their references written out, the tools have over {limits.TOOL_CHARACTERS:,} characters. "
                    "Send fewer or simpler tools."
                )
            if level.get("patternProperties"):
                raise Error(f"Tool {tool.name!r}: a request cannot have patternProperties. Use propertyNames.")
            if "pattern" in level:
                patterns[level["pattern"]] = tool.name
    _check_patterns(patterns)
    return tools


def _written_patterns(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            if keyword(key) == "pattern" and isinstance(value, str):
                yield value
            elif keyword(key) == "patternProperties" and isinstance(value, dict):
                yield from value
        node = list(node.values())
    for part in node if isinstance(node, list) else ():
        yield from _written_patterns(part)


def _check_written(patterns: set[str]) -> None:
    """This comes before any schema is read, since reading compiles its patterns, which can take minutes."""
    if sum(map(len, patterns)) > limits.PATTERN_CHARACTERS:
        raise Error(f"The patterns have over {limits.PATTERN_CHARACTERS:,} characters. Check values in the tools.")
    if sum(each.count("[") + each.count("-") for each in patterns if _WIDE.search(each)) > limits.PATTERN_RANGES:
        raise Error(
            f"The patterns that ignore case or go beyond Latin-1 have over {limits.PATTERN_RANGES} classes and ranges. "
            "Check values in the tools."
        )


def _check_templates(tool: Tool) -> None:
    for template in (tool.reply, str(tool.confirm)):
        if len(template) > limits.TEMPLATE_CHARACTERS or len(wording.fields(template)) > limits.TEMPLATE_FIELDS:
            raise Error(
                f"Tool {tool.name!r}: a template in a request can have {limits.TEMPLATE_CHARACTERS} characters "
                f"and {limits.TEMPLATE_FIELDS} fields. Shorten it."
            )
        if any(spec for _, _, spec, _ in string.Formatter().parse(template)):  # "{x:9999999999}" is 10 GB
            raise Error(f"Tool {tool.name!r}: a template in a request cannot format its values. Use a plain {{name}}.")


def _check_patterns(patterns: dict[str, str]) -> None:
    """`patterns` gives the tool that has each."""
    parts = [part for pattern in patterns for part, _ in conditions(pattern)]
    joined = "|".join(f"(?:{part})" for part in parts)  # so that the engine's limit of size covers them all
    if parts and not (linear(re.sub(r"\(\?P<\w+>", "(", joined)) and all(map(linear, parts))):  # names may clash
        raise Error(
            f"The patterns of {', '.join(dict.fromkeys(patterns.values())):.200} could take too long to match. "
            "Look ahead only at the start, do not look behind or refer back, and use maxLength for a long count."
        )
