from typing import Annotated, Literal

import pytest
from pydantic import Field
from scripted import FORMATS


class Home:
    """Tools that record what was done."""

    def __init__(self):
        self.done = []
        self.tools = [self.weather, self.light, self.unlock, self.roll]

    def weather(self, city: str, unit: Literal["celsius", "fahrenheit"] = "celsius"):
        """Gets the weather.

        Args:
            city: The city.
        """
        self.done.append(("weather", city, unit))
        return {"temperature": 15}

    def light(self, room: str, brightness: Annotated[int, Field(ge=0, le=100)] = 100):
        """Sets a light."""
        self.done.append(("light", room, brightness))

    def unlock(self, door: str):
        """Unlocks a door."""
        self.done.append(("unlock", door))
        return "open"

    def roll(self, sides: int):
        """Rolls a die."""
        self.done.append(("roll", sides))
        return 17


@pytest.fixture
def home():
    return Home()


@pytest.fixture(params=FORMATS)
def format(request):
    return request.param
