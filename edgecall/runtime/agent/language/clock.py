"""Finds the sentences that tell the date and the time. They spoil a cached prefix, and are no evidence for a value.

The split depends on the text alone. Comparing it with earlier ones would make a reply depend on earlier requests.
"""

import re

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:uary|ch|il|e|y|ust|ber))?"
_WHEN = re.compile(
    rf"""
    (?<![\d:])[0-2]?\d[:h][0-5]\d(?!\d) | \b1?\d\s?[ap]\.?m\b | \d\s?(?:[時时点點시]|uhr\b)  # a time of day
    | (?<![\da-z])20[2-9]\d(?![\da-z]) | \b(?:\d\d?/\d\d?/|[0-3]\d\.[01]\d\.)[2-9]\d\b  # a date, by its year
    | \b{_MONTH}\.?\s\d\d?(?!\d) | \b\d\d?(?:st|nd|rd|th)?\s(?:of\s)?{_MONTH}\b
    | \b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b
    | \b[12]\d{{9}}(?:\d{{3}})?\b  # Unix time
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NOW = re.compile(r"\b(?:current|currently|now|today|date|time)\b|(?<!\d)20[2-9]\d(?!\d)", re.IGNORECASE)
# After a line or a sentence. The full stops of "6. Januar", "Jan. 6" and "3 p.m. on" end neither.
_END = re.compile(r"(?<=[\n。])|(?<=[.!?] )(?<!\s\d\. )(?<!\s\d\d\. )(?![a-z\d])")
_FEW = 200  # characters. More than this is a timetable, which had better stay in the cache.


def split(text: str) -> tuple[str, str]:
    """The sentences that stay the same, and those that tell a date or a time."""
    sentences = _END.split(text)
    dated = [sentence for sentence in sentences if _WHEN.search(sentence)]
    if sum(map(len, dated)) > _FEW:
        dated = [sentence for sentence in dated if _NOW.search(sentence)]
    moved = set(dated)
    return "".join(sentence for sentence in sentences if sentence not in moved).strip(), "".join(dated).strip()
