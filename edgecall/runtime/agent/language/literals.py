"""Text in which every character counts: addresses, file names, codes and phone numbers."""

import re

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.A)
PHONE = re.compile(r"(?<![\w.:/-])(?!\d{4}-\d\d-\d\d\b)\+?\(?\d(?:[ ()-]{0,2}\d){6,14}(?![\w:])", re.A)

_TOKEN = re.compile(r"(?:[a-z]{2,20}[:=](?!//))?([\w~./\\*+@%:?=&#-]+)", re.A | re.I)  # after any "label:"
# An extension or a host, the start of a path, or letters run together with digits.
_TELLING = re.compile(r"\.[a-z]{2}|^[~.]*/|:\\|[a-z]\d+[a-z]", re.I)


def spans(text: str) -> list[tuple[int, int]]:
    """Where a text has e-mail addresses, URLs, paths, file names and codes."""
    tokens = ((match.start(1), match[1].rstrip(".:?-\\")) for match in _TOKEN.finditer(text))
    return [(start, start + len(token)) for start, token in tokens if _TELLING.search(token) and "..." not in token]


def spoken_forms(value: str) -> list[str]:
    """How people say a value: a URL without its start, and words in the place of signs."""
    if EMAIL.fullmatch(value):
        return [value.replace("@", " at ").replace(".", " dot ")]
    if url := re.match("(?i)https?://(.+)", value):
        return [url[1], url[1].removeprefix("www.")]
    return [value.replace("&", " and ")] if "&" in value else []


def is_same_code(one: str, other: str) -> bool:
    """Whether two numbers or codes differ only in case and grouping."""
    first, second = (re.sub("[ ()-]", "", each).casefold() for each in (one, other))
    return first == second and first.lstrip("+").isalnum()
