"""Rows of cells as lines of text."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is flush left and the others flush right. A row of one cell is a title, and widens nothing."""
    first, *widths = (max(len(row[at]) for row in rows if len(row) > max(at, 1)) for at in range(len(rows[0])))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=False)]).rstrip() for row in rows]
