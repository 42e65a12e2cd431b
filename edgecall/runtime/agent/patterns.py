"""A schema's `pattern`, matched in time proportional to the text. Python's own engine can take years."""

import re
from collections.abc import Callable
from functools import lru_cache


@lru_cache(maxsize=32)  # one can take 10 MB
def linear(pattern: str) -> Callable[[str], bool] | None:
    """A search that never backtracks, or None if the pattern looks around, refers back or is huge."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema  # it has Rust's regex crate

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
    except SchemaError:
        return None


def found(pattern: str, text: str) -> bool:
    search = linear(pattern)
    return search(text) if search else bool(re.search(pattern, text))
