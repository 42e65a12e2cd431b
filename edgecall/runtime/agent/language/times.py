"""Times and dates in a person's words, and whether a written one such as 2031-05-03T19:30 says the same."""

import re
import unicodedata
from datetime import date, timedelta

from edgecall.runtime.wire.numbers import numbers

_SHORT = 400  # characters of a text that is tried against each day of a year
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH = r"(?:jan|febr?)(?:uary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|(?:sept?|oct|nov|dec)(?:[a-z]*ber)?"
_HOUR = r"(?:\d\d?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
_MINUTE = r"(?:fifteen|ten|oh five|(?:twenty|thirty|forty|fifty)(?:[ -]five)?)"
_HALF_DAY = r"(?: ?[ap]\.?m\b| o['’]? ?clock| in the (?:morning|afternoon|evening)| at night)"
_TIME = (
    rf"(?:half|quarter|five|ten|twenty) (?:past|to) {_HOUR}{_HALF_DAY}?|noon|midday|midnight"
    rf"|(?:\d\d?:\d\d|{_HOUR} {_MINUTE}){_HALF_DAY}?|{_HOUR}(?:\.\d\d)?{_HALF_DAY}|(?<=\bat ){_HOUR}(?! ?[\w%°.])"
    rf"|(?<![\d:]){_HOUR}(?= ?(?:[-–]|to|until|till|and) ?{_HOUR}(?::\d\d)?{_HALF_DAY})"  # the start of "2 to 3 pm"
)
_DAY = rf"today|tonight|tomorrow|(?:(?:next|this) )?(?:{'|'.join(_WEEKDAYS)})"
DAY = re.compile(rf"\b(?:{_DAY})\b", re.I)
TIME = re.compile(rf"\b(?:{_TIME})\b", re.I)
WHEN = re.compile(rf"\b(?:(?:{_DAY}) (?:at )?)?(?:{_TIME})(?: (?:on )?(?:{_DAY}))?\b", re.I)
_TIMELY = re.compile(
    rf"\d|\b(?:{_HOUR}|{_DAY}|{_MONTH}|noon|midday|midnight|now|asap|yesterday|morning|afternoon|evening|night|week\w*"
    r"|months?|years?|days?|hours?|minutes?|(?:lunch|dinner|bed) ?time|sun(?:set|rise)|after|before|when)\b",
    re.I,
)
_WRITTEN = re.compile(
    r"(?:(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?))?[T ]?"
    r"(?:(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)?|(?= ?[ap]m)) ?(?P<half>[ap]m)?(?:Z|[-+][\d:]+)?)?",
    re.I,
)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")
_ISO = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)")
_NAMED = re.compile(
    rf"\b(?:(\d\d?)(?:st|nd|rd|th)?(?: of)? ({_MONTH})|({_MONTH})\.? (?:the )?(\d\d?)(?:st|nd|rd|th)?)\b", re.I
)
DATES = (DAY, _ISO, _NAMED)
_SLASHED = re.compile(r"(?<![\d/.])(\d\d?)[/.月](\d\d?)(?!\d)")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_IN = re.compile(r"\b\w+ (?:days?|weeks?)\b", re.I)
_WEEK = {"week ?days|every weekday": slice(5), "weekend": slice(5, 7), "every ?day|daily": slice(7)}
_SHORT_DAY = r"\b(mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|[a-z]*days?)?\b"
_DAY_TO_DAY = re.compile(rf"{_SHORT_DAY}(?: ?(?:[-–]|to|through|thru) ?{_SHORT_DAY})?")
_AHEAD = {"day after tomorrow": 2, "tomorrow": 1, "yesterday": -1, "today": 0, "tonight": 0}
_RELATIVE = re.compile("|".join([*_AHEAD, *_WEEKDAYS]))


def is_timely(text: str, *, of_day: bool = False) -> bool:
    """Whether words tell when; with `of_day`, more closely than "tonight" does."""
    return bool(_TIMELY.search(re.sub(f"{_DAY}|morning|afternoon|evening|night", "", text.lower()) if of_day else text))


def spans(text: str) -> list[tuple[int, int]]:
    """Where a text gives times and dates."""
    patterns = (WHEN, _ISO, _NAMED, _SLASHED, _YEAR) if _days(text) else (WHEN, _YEAR, _IN)  # "3 days from May 2" lasts
    return [match.span() for pattern in patterns for match in pattern.finditer(text)]


def is_written(value: str) -> bool:
    return bool(value.strip() and (_WRITTEN.fullmatch(value) or _YEAR_LAST.match(value)))


def says(text: str, value: str, facts: str, *, whole: bool) -> bool:
    """Whether `text` gives the date and the time that `value` spells. `facts` may tell today's date.

    If `whole`, a date alone will not do for a text that has a time too.
    """
    if other := _YEAR_LAST.match(value):  # the day may stand before the month or after it
        orders = (r"\3-\1-\2", r"\3-\2-\1")
        return any(says(text, other.expand(order) + value[other.end() :], facts, whole=whole) for order in orders)
    if not (parts := _WRITTEN.fullmatch(value)):
        return False
    text, hour, minute = text.lower(), int(parts["hour"] or 0), int(parts["minute"] or 0)
    hour = hour % 12 + 12 * (parts["half"].lower() == "pm") if parts["half"] else hour
    timed = bool(parts["hour"]) and _says_time(text, hour, minute)
    if not parts["year"]:
        return timed
    try:
        day = date(int(parts["year"]), int(parts["month"]), int(parts["day"]))
    except ValueError:
        return False
    untimed = hour == minute == 0 and not (WHEN.search(text) and (whole or parts["hour"]))
    return _says_date(text, day, _today(facts), timed) and (timed or untimed)


def moments(text: str) -> list[tuple[int, int]]:
    """The hours and minutes that a text's times of day can be."""
    text = unicodedata.normalize("NFKC", text).lower()
    halves = [12] if re.search("afternoon|evening|tonight", text) else [0] if "morning" in text else [0, 12]
    return [each for match in TIME.finditer(text) for each in _readings(match[0], halves)]


def weekdays(text: str) -> set[str]:
    """The days that "weekdays", "every day" or "Mon to Wed" take in, by their first three letters."""
    text, days = text.lower(), [name[:3] for name in _WEEKDAYS]
    found = {day for pattern, span in _WEEK.items() if re.search(pattern, text) for day in days[span]}
    for first, last in _DAY_TO_DAY.findall(text):
        start = days.index(first)
        found.update((days * 2)[start : start + (days.index(last or first) - start) % 7 + 1])
    return found


def written(text: str, form: str, facts: str) -> str | None:
    """A short text as an ISO "date", "time" or "date-time", if it has only one reading."""
    text, clock = text.lower(), {each for each in moments(text) if each[0] < 24}
    time = "{:02}:{:02}".format(*clock.pop()) if len(clock) == 1 else None
    if form == "time":
        return time
    today, year = _today(facts), _YEAR.search(text)
    first = date(int(year[0]), 1, 1) if year else today
    if not first or len(text) > _SHORT or "next" in text or len(set(_days(text))) > 1:
        return None
    weekday = not _days(text) and any(name in text for name in _WEEKDAYS)
    ahead = (first + timedelta(count) for count in range(8 if weekday else 366))
    days = [day for day in ahead if _says_date(text, day, today, timed=False)]
    if len(days) != 1:  # as for "Friday", said on a Friday
        return None
    return str(days[0]) if form == "date" else time and f"{days[0]}T{time}:00"


def _says_time(text: str, hour: int, minute: int) -> bool:
    if not (spoken := moments(text)):  # "um 19 Uhr", "7点"
        return minute == 0 and any(number.value in (hour, hour - 12) for number in numbers(text))
    return (hour, minute) in spoken


def _readings(phrase: str, halves: list[int]) -> list[tuple[int, int]]:
    """`halves` has the hour at which each half of the day begins that the rest of the text allows."""
    if not phrase.replace("’", "").isascii():  # digits of another script, which `numbers` does not read
        return []
    if named := re.search("noon|midday|midnight", phrase.replace("afternoon", "")):
        return [(0 if named[0] == "midnight" else 12, 0)]
    spelled = phrase.replace("half", "30").replace("quarter", "15").replace(".", ":")
    first, second, *_ = [int(number.value) for number in numbers(spelled)] + [0]
    minutes = 60 * second + first if " past " in phrase else 60 * second - first if " to " in phrase else None
    hour, minute = divmod(60 * first + second if minutes is None else minutes, 60)
    if re.search(r"a\.?m\b|morning", phrase) or ("night" in phrase and hour % 12 < 5):
        halves = [0]
    elif re.search(r"p\.?m\b|afternoon|evening|night", phrase):
        halves = [12]
    return [(hour, minute)] if hour > 12 else [(hour % 12 + half, minute) for half in halves]


def _says_date(text: str, day: date, today: date | None, timed: bool) -> bool:
    if named := _days(text):
        years = [int(year) for year in _YEAR.findall(text)] or ([today.year, today.year + 1] if today else [day.year])
        return (day.month, day.day) in named and day.year in years
    if today is None:
        return False
    ahead = (day - today).days
    if told := _RELATIVE.findall(text):
        return any(
            ahead == _AHEAD.get(each) or (each == _WEEKDAYS[day.weekday()] and 0 <= ahead <= 14) for each in told
        )
    if "this " in text:
        return ahead == 0
    for number in numbers(text):
        if unit := re.match(r" (day|week)", text[number.end : number.end + 5]):
            return ahead == number.value * (7 if unit[1] == "week" else 1)
    return timed and ahead in (0, 1)


def _days(text: str) -> list[tuple[int, int]]:
    """The months and days that a text names. 3/5 is read both ways."""
    found = [(int(month), int(day)) for _, month, day in _ISO.findall(text)]
    found += [(_MONTHS.index((a or b).lower()[:3]) + 1, int(c or d)) for c, a, b, d in _NAMED.findall(text)]
    return found or [(int(m), int(d)) for pair in _SLASHED.findall(text) for m, d in (pair, pair[::-1])]


def _today(facts: str) -> date | None:
    try:
        return date(int(_YEAR.findall(facts)[0]), *_days(facts)[0])
    except IndexError, ValueError:
        return None
