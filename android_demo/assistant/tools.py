"""What the assistant can do: the seven tools of Google's Mobile Actions, by their names and arguments, and a timer."""

import datetime as dt
from typing import Annotated, Protocol

from pydantic import Field

import edgecall
from assistant import intents
from edgecall.runtime.agent.language.times import WHEN

type Status = dict[str, str | int]
# One address: an email app would read a comma or a bracket as the start of another.
Address = Annotated[str, Field(pattern=r'^[^\s@,;:<>"()]+@[^\s@,;:<>"()]+\.[^\s@,;:<>"()]+$')]
Minutes = Annotated[int, Field(ge=1, le=24 * 60)]  # Android's longest timer is a day
Moment = Annotated[dt.datetime, Field(strict=True)]  # strict, so that a date alone does not pass for midnight


class Phone(Protocol):
    async def set_flashlight(self, on: bool) -> None: ...

    async def start(self, intent: intents.Intent) -> None: ...


class Actions:
    """Each method is a tool. The model sees its name, its docstring and its types."""

    def __init__(self, phone: Phone) -> None:
        self._phone = phone

    async def turn_on_flashlight(self) -> Status:
        """Turns the flashlight on."""
        await self._phone.set_flashlight(True)
        return {"flashlight": "on"}

    async def turn_off_flashlight(self) -> Status:
        """Turns the flashlight off."""
        await self._phone.set_flashlight(False)
        return {"flashlight": "off"}

    async def show_map(self, query: str) -> Status:
        """Shows a place on the map.

        Args:
            query: The place: a name, a business or an address.
        """
        await self._phone.start(intents.map_search(query))
        return {"showing": query}

    async def send_email(self, to: Address, subject: str, body: str = "") -> Status:
        """Sends an email.

        Args:
            to: The recipient's email address.
            subject: The subject line.
            body: The text of the email.
        """
        await self._phone.start(intents.email(to, subject, body))
        return {"draft": "opened"}

    async def create_contact(self, first_name: str, last_name: str, phone_number: str = "", email: str = "") -> Status:
        """Creates a contact in the phone's address book.

        Args:
            first_name: The first name.
            last_name: The last name.
            phone_number: The phone number.
            email: The email address.
        """
        await self._phone.start(intents.contact(f"{first_name} {last_name}", phone_number, email))
        return {"draft": "opened"}

    async def create_calendar_event(self, title: str, datetime: Moment) -> Status:
        """Creates a calendar event.

        Args:
            title: The event's title.
            datetime: When it starts, as YYYY-MM-DDTHH:MM:SS.
        """
        await self._phone.start(intents.event(title, datetime))
        return {"draft": "opened"}

    async def open_wifi_settings(self) -> Status:
        """Opens the Wi-Fi settings."""
        await self._phone.start(intents.wifi_settings())
        return {"settings": "opened"}

    async def set_timer(self, minutes: Minutes, label: str = "") -> Status:
        """Starts a countdown timer.

        Args:
            minutes: How long it runs, in minutes.
            label: What it is for.
        """
        await self._phone.start(intents.timer(minutes * 60, label))
        return {"timer": "started", "minutes": minutes}


def make_agent(model: edgecall.Model, phone: Phone) -> edgecall.Agent:
    actions = Actions(phone)
    # The last three open a draft. They have a fixed reply, since the model would claim that it was sent or saved.
    tools = [
        edgecall.tool(actions.turn_on_flashlight, timeout=5),
        edgecall.tool(actions.turn_off_flashlight, timeout=5),
        edgecall.tool(actions.show_map, questions={"query": "Which place?"}),
        edgecall.tool(actions.open_wifi_settings),
        edgecall.tool(actions.set_timer, questions={"minutes": "For how many minutes?"}),
        edgecall.tool(
            actions.send_email,
            confirm="Write this email to {to}?",
            questions={"to": "To which email address?", "subject": "What is the subject?"},
            reply="The email to {to} is open, ready for you to send.",
        ),
        edgecall.tool(
            actions.create_contact,
            questions={"first_name": "What is the first name?", "last_name": "What is the last name?"},
            reply="The contact for {first_name} {last_name} is open, ready for you to save.",
        ),
        edgecall.tool(
            actions.create_calendar_event,
            questions={"title": "What is the event called?", "datetime": "When? Write it as 2031-05-03 15:00."},
            reply="The event “{title}” is open, ready for you to save.",
        ),
    ]
    return edgecall.Agent(model, tools)


def facts_for(request: str) -> str:
    """The date, if a request names a time of day. Others are quicker without it, and a small model copies it."""
    return f"Today is {dt.date.today():%A, %Y-%m-%d}." if WHEN.search(request) else ""
