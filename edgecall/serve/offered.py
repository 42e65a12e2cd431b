"""The tools that a client sends. Unlike the application's own, they are not trusted with our time or memory."""

import json
import string
from typing import Any

from edgecall.runtime.agent import patterns
from edgecall.runtime.agent.tools import Tool, as_tools
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.dialects import Schema, levels
from edgecall.serve import limits

_LEVEL = 20  # characters that even an empty schema counts for


def read_tools(entries: list[dict[str, Any]]) -> list[Tool]:
    tools = as_tools(entries)
    size, seen = 0, set[str]()
    for tool in tools:
        tool.check_wording()
        _check_templates(tool)
        for level in levels(tool.declaration.shape.schema):
            size += _LEVEL + len(json.dumps(level, ensure_ascii=False))
            if size > limits.SCHEMA_CHARACTERS:
                raise Error(
                    f"With their references written out, the tools' schemas have over {limits.SCHEMA_CHARACTERS:,} "
                    "characters. Send fewer or simpler tools."
                )
            _check_patterns(tool.name, level, seen)
    return tools


def _check_templates(tool: Tool) -> None:
    for template in (tool.reply, str(tool.confirm)):
        if any(spec for _, _, spec, _ in string.Formatter().parse(template)):  # "{x:9999999999}" is 10 GB
            raise Error(f"Tool {tool.name!r}: a template in a request cannot format its values. Use a plain {{name}}.")


def _check_patterns(name: str, level: Schema, seen: set[str]) -> None:
    if level.get("patternProperties"):
        raise Error(f"Tool {name!r}: patternProperties is not allowed in a request. Use propertyNames with a pattern.")
    if (pattern := level.get("pattern")) is None:
        return
    seen.add(pattern)
    if len(seen) > limits.PATTERNS:
        raise Error(f"The tools have over {limits.PATTERNS} different patterns. Check some values in the tools.")
    if len(pattern) > limits.PATTERN_CHARACTERS or not patterns.linear(pattern):
        raise Error(
            f"Tool {name!r}: the pattern {pattern!r:.60} could take too long to match. Write it in "
            f"{limits.PATTERN_CHARACTERS} characters without look-arounds, back-references or huge counts."
        )
