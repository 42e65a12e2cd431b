"""A schema's `pattern`, matched in time proportional to the text. Python's own engine can take years."""

import re
from collections.abc import Callable
from functools import lru_cache

_TOKEN = re.compile(r"\\.|\[\^?+\]?+(?:\\.|[^]\\])*+\]?|.", re.DOTALL)  # an escape, a class or a character


@lru_cache(maxsize=32)  # one can take 10 MB
def linear(pattern: str) -> Callable[[str], bool] | None:
    """A search that never backtracks, or None if the pattern looks around, refers back or is huge."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema  # it has Rust's regex crate

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
    except SchemaError:
        return None


def conditions(pattern: str) -> list[tuple[str, bool]]:
    """Patterns, and whether each must be found, that together equal this one.

    Look-aheads at the start, as zod and pydantic write them, are split off: `^(?!a)b` is `^b`, and not `^a`.
    """
    if not pattern.startswith(("^(?=", "^(?!")):
        return [(pattern, True)]
    split, start, depth = [], 1, 0
    for token in _TOKEN.finditer(pattern, start):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth and (token[0] == "|" or (token.start() == start and token[0] in "?*+{")):
            return [(pattern, True)]  # the look-aheads may not apply
        if not depth and pattern.startswith(("(?=", "(?!"), start):
            split.append((f"^(?:{pattern[start + 3 : token.end()]}", pattern[start + 2] == "="))
            start = token.end()
    return [*split, (f"^{pattern[start:]}", True)]


def found(pattern: str, text: str) -> bool:
    for part, wanted in conditions(pattern):
        if not (search := linear(part)):
            return bool(re.search(pattern, text))
        if search(text) != wanted:
            return False
    return True
