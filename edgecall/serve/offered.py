"""The tools that a client sends. Unlike the application's own, they are not trusted with our time or memory."""

import json
import string
from collections.abc import Iterator
from typing import Any

from edgecall.runtime.agent.patterns import linear
from edgecall.runtime.agent.tools import Tool, as_tools
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.dialects import levels
from edgecall.serve import limits

_LEVEL = 20  # characters that even an empty schema counts for


def read_tools(entries: list[dict[str, Any]]) -> list[Tool]:
    if sum(map(len, set(_written_patterns(entries)))) > limits.PATTERN_CHARACTERS:
        raise Error(f"The patterns have over {limits.PATTERN_CHARACTERS:,} characters. Check values in the tools.")
    tools = as_tools(entries)
    size, patterns = 0, dict[str, str]()
    for tool in tools:
        _check_templates(tool)
        for level in [{"description": tool.declaration.description}, *levels(tool.declaration.shape.schema)]:
            size += _LEVEL + len(json.dumps(level, ensure_ascii=False))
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
    """They are counted before any schema is read, since reading compiles them, which can take minutes."""
    if isinstance(node, dict):
        if isinstance(pattern := node.get("pattern"), str):
            yield pattern
        if isinstance(by_pattern := node.get("patternProperties"), dict):
            yield from by_pattern
        node = list(node.values())
    for part in node if isinstance(node, list) else ():
        yield from _written_patterns(part)


def _check_templates(tool: Tool) -> None:
    tool.check_wording()
    for template in (tool.reply, str(tool.confirm)):
        if any(spec for _, _, spec, _ in string.Formatter().parse(template)):  # "{x:9999999999}" is 10 GB
            raise Error(f"Tool {tool.name!r}: a template in a request cannot format its values. Use a plain {{name}}.")


def _check_patterns(patterns: dict[str, str]) -> None:
    """`patterns` gives the tool that has each."""
    joined = "|".join(f"(?:{pattern})" for pattern in patterns)  # so that the engine's limit of size covers them all
    if patterns and not (linear(joined) and all(map(linear, patterns))):
        raise Error(
            f"The patterns of {', '.join(dict.fromkeys(patterns.values())):.200} could take too long to match. "
            "Write them without look-arounds, back-references or huge counts, or remove them."
        )
