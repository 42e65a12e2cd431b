"""Reads tools from a Python, JSON or JSON Lines file."""

import inspect
import io
import json
import os
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgecall.runtime.agent import limits
from edgecall.runtime.agent.tools import Tool, as_tools, folded
from edgecall.runtime.errors import Error


def load_tools(path: str | os.PathLike[str]) -> list[Tool]:
    """The tools of a .json or .jsonl file, or of a .py file, which is run: its `TOOLS`, else its public functions."""
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on a name such as "~old.json")
    read = {".py": _from_python, ".json": _from_json, ".jsonl": _from_lines}.get(file.suffix.lower())
    if read is None:
        raise Error(f"{file} is not a .py, .json or .jsonl file. Tools are Python functions or JSON declarations.")
    with reading(file) as source:
        tools = as_tools(read(file, source))
    if not tools:
        raise Error(f"{file} has no tools. Define public functions or a TOOLS list in a .py file, or a list in JSON.")
    return tools


@contextmanager
def reading(file: Path) -> Iterator[bytes]:
    """The bytes of a file that gives tools. Errors about them get the file's name."""
    try:
        with file.open("rb") as stream:
            source = stream.read(limits.TOOL_FILE_BYTES + 1)
        if len(source) > limits.TOOL_FILE_BYTES:
            raise Error(f"It is over the limit of {limits.TOOL_FILE_BYTES:,} bytes. Keep only the tools that you use.")
        yield source
    except OSError as error:
        raise Error(f"Cannot read the tools in {file}: {error.strerror}.") from error
    except Error as error:
        raise Error(f"{file}: {error}") from error


def parse_json(source: bytes) -> Any:
    return _parse(_decode(source))


def _decode(source: bytes) -> str:
    try:
        return source.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Error("It is not UTF-8 text. Save it as UTF-8.") from error


def _parse(text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        found = repr(rest) if (rest := text[error.pos : error.pos + 20]) else "where the text ends"
        place = f"line {first_line + error.lineno - 1} column {error.colno}"
        raise Error(f"It is not valid JSON at {place}, {found}: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise Error("It is not valid JSON: it is nested too deeply, or a number has too many digits.") from error


def _from_json(file: Path, source: bytes) -> list[Any]:
    return _declarations(parse_json(source))


def _from_lines(file: Path, source: bytes) -> Iterator[Any]:
    for number, line in enumerate(io.StringIO(_decode(source), newline=None), 1):
        if line.strip():
            yield from _declarations(_parse(line.rstrip(), number))


def _declarations(document: Any) -> list[Any]:
    for wrapper in ("result", "tools", "functions"):  # an MCP response, or a request's body
        if isinstance(document, dict):
            document = folded(document).get(wrapper, document)
    return document if isinstance(document, list) else [document]


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for key, value in pairs:
        if key in entry:
            raise Error(f"An object has the key {key!r} twice. Remove one.")
        entry[key] = value
    return entry


def _from_python(file: Path, source: bytes) -> Any:
    module = _run_module(file.resolve(), source)
    if hasattr(module, "TOOLS"):
        return module.TOOLS
    public = [value for name, value in vars(module).items() if not name.startswith("_")]
    # A function that was also wrapped is offered only with its options, such as `confirm`.
    wrapped = [value.function for value in public if isinstance(value, Tool)]
    return dict.fromkeys(
        value
        for value in public
        if isinstance(value, Tool)
        or (_is_function(value) and value.__module__ == module.__name__ and value not in wrapped)
    ).keys()


def _is_function(value: Any) -> bool:
    """Whether it is a function, perhaps under a decorator such as `functools.cache`."""
    return callable(value) and inspect.isfunction(inspect.unwrap(value))


def _run_module(file: Path, source: bytes) -> types.ModuleType:
    module = types.ModuleType(f"edgecall_tools_{abs(hash(file)):x}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses and pydantic look types up there
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # so that it can import its neighbours, without hiding installed packages
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f" on line {lines[-1]}" if lines else ""
        raise Error(f"Running it failed{where} with {type(error).__name__}: {error}") from error
    return module
