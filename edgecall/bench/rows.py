"""The rows of a JSON, JSON Lines or CSV file of cases, each with its line."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgecall.runtime.agent.files import without_repeats
from edgecall.runtime.errors import Error

MAX_BYTES = 100_000_000
Rows = Iterator[tuple[int, Any]]

_HEADINGS = {
    "request": ("request", "utterance", "phrase", "prompt", "query", "input", "text"),
    "tool": ("tool", "toolname", "function", "functionname"),
    "arguments": ("arguments", "args", "parameters"),
    "calls": ("calls",),
    "kind": ("kind", "category"),
    "id": ("id",),
    "system": ("system",),
}
_COLUMN = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_TITLE_ROWS = 20  # how far down the header may stand
_NOTHING = ("", "none", "null", "-", "n/a")
_BETWEEN_ROWS = re.compile(r"[\s,\[\]\ufeff]*")  # so that a JSON list of rows reads as JSON Lines do
_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats)


def read_rows(file: Path) -> Rows:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise Error(f"it is over the limit of {MAX_BYTES:,} bytes. Split it.")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise Error(f"it cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise Error('it is not UTF-8 text. Save it as UTF-8; a spreadsheet calls that "CSV UTF-8".') from error
    return _csv_rows(text) if file.suffix.lower() in (".csv", ".tsv") and text.strip() else _json_rows(text)


def _json_rows(text: str) -> Rows:
    start, end, line = 0, 0, 1
    while (gap := _BETWEEN_ROWS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if text[start] != "{":
            advice = "Remove titles and notes, or end the file's name in .csv if it is a table."
            raise Error(f"line {line}: a case starts with {{, not with {text[start : start + 20]!r}. {advice}")
        try:
            row, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise Error(f"line {line}: it is not valid JSON ({error}). Mend it.") from None
        except Error as error:
            raise Error(f"line {line}: {error}") from None
        yield line, row


def _csv_rows(text: str) -> Rows:
    """Rows in the shape of our JSON Lines. A row without a request adds a call to the one above it."""
    columns, table = _table(text)
    rows: list[tuple[int, dict[str, Any]]] = []
    for line, cells in table:
        if not any(cells) or _columns(cells) == columns:
            continue
        try:
            if any(cells[len(columns) :]):
                raise Error("it has more cells than the header. Put quotes around a cell that holds the separator.")
            if len(cells) == 1:
                raise Error("it has one cell. Remove it if it is a note; if it is a case, add its empty cells.")
            row: dict[str, Any] = {column: cell for column, cell in zip(columns, cells, strict=False) if cell}
            calls = _calls(row)
            if "request" in row:
                rows.append((line, row | {"calls": calls}))
            elif calls and rows and rows[-1][1]["calls"]:
                rows[-1][1]["calls"] += calls
            else:
                raise Error("its request is empty. Only a further call of the case above may leave it so.")
        except Error as error:
            raise Error(f"line {line}: {error}") from None
    return iter(rows)


def _table(text: str) -> tuple[list[str], Rows]:
    """The columns and the rows under them. The separator is the one that splits a header out of the first rows."""
    for separator in ",;\t|":
        for (place, cells), _ in zip(_cells(text, separator, strict=False), range(_TITLE_ROWS), strict=False):
            columns = _columns(cells)
            if "request" in columns and ("calls" in columns) != ({"tool", "arguments"} <= {*columns}):
                if twice := [name for name in _HEADINGS if columns.count(name) > 1]:
                    raise Error(f"line {place}: two columns could be the {twice[0]}. Rename or remove one.")
                return columns, (row for row in _cells(text, separator, strict=True) if row[0] > place)
    raise Error("it has no header with the columns request, tool and arguments, or with request and calls. Add one.")


def _cells(text: str, separator: str, strict: bool) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise Error(f"line {line}: {error}. Close each quoted cell, and double the quotes inside it.") from None


def _columns(cells: list[str]) -> list[str]:
    """What each heading means, or "" for a column of the user's own."""
    return [_COLUMN.get(re.sub(r"[\W_]|expected", "", cell.lower()), "") for cell in cells]


def _calls(row: dict[str, Any]) -> list[Any]:
    if "calls" in row:
        calls = _json_cell(row["calls"], "[]")
        return calls if isinstance(calls, list) else [calls]
    name, arguments = row.get("tool", ""), _json_cell(row.get("arguments", ""), "{}")
    if name.lower() not in _NOTHING:
        return [{"name": name, "arguments": arguments}]
    if arguments:
        raise Error("it has arguments but no tool. Name the tool.")
    return []


def _json_cell(cell: str, empty: str) -> Any:
    try:
        return _DECODER.decode(empty if cell.lower() in _NOTHING else cell)
    except ValueError, RecursionError:
        raise Error(
            f'{cell!r:.80} is not JSON. Write it as {{"room": "den", "on": true}}, in straight quotes.'
        ) from None
