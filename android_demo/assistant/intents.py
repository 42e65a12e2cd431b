"""The Android intents behind the tools, as plain data. A user's value is an extra, or is escaped into a URI."""

from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import quote

TIMER_SECONDS = "android.intent.extra.alarm.LENGTH"
TIMER_LABEL = "android.intent.extra.alarm.MESSAGE"


class Long(int):
    """Java's long. An app that reads an extra as a long finds nothing if it was put as an int."""


type Extra = str | bool | int | list[str]


@dataclass(frozen=True)
class Intent:
    app: str  # the kind of app that takes it, for people to read
    action: str
    data: str = ""
    type: str = ""
    extras: dict[str, Extra] = field(default_factory=dict)


def map_search(query: str) -> Intent:
    return Intent("Maps", "android.intent.action.VIEW", data=f"geo:0,0?q={quote(query, safe='')}")


def email(to: str, subject: str, body: str) -> Intent:
    """The URI is bare: it only limits the intent to email apps."""
    extras = {"android.intent.extra.SUBJECT": subject, "android.intent.extra.TEXT": body}
    return Intent(
        "Email",
        "android.intent.action.SENDTO",
        "mailto:",
        extras={"android.intent.extra.EMAIL": [to], **_given(extras)},
    )


def contact(name: str, phone: str, address: str) -> Intent:
    extras = _given({"name": name, "phone": phone, "email": address})
    return Intent("Contacts", "android.intent.action.INSERT", type="vnd.android.cursor.dir/contact", extras=extras)


def event(title: str, start: datetime) -> Intent:
    """An hour from `start`, which is in the phone's time zone unless it names its own."""
    begin = round(start.timestamp() * 1000)
    extras: dict[str, Extra] = {"title": title, "beginTime": Long(begin), "endTime": Long(begin + 3_600_000)}
    return Intent("Calendar", "android.intent.action.INSERT", "content://com.android.calendar/events", extras=extras)


def wifi_settings() -> Intent:
    return Intent("Wi-Fi settings", "android.settings.WIFI_SETTINGS")


def timer(seconds: int, label: str) -> Intent:
    extras = {TIMER_SECONDS: seconds, **_given({TIMER_LABEL: label}), "android.intent.extra.alarm.SKIP_UI": True}
    return Intent("Clock", "android.intent.action.SET_TIMER", extras=extras)


def _given(extras: dict[str, str]) -> dict[str, Extra]:
    return {key: value for key, value in extras.items() if value}
