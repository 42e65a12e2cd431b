"""Tools for a small, simulated home. Try: edgecall chat BUNDLE --tools examples/tools.py"""

from typing import Annotated, Literal

from pydantic import Field

import edgecall

_home = {"lights": {}, "doors": {"front": "locked", "back": "locked"}, "shopping": []}


@edgecall.tool(questions={"room": "Which room?"}, keywords=["lamp", "dark"])
def set_light(room: str, on: bool, brightness: Annotated[int, Field(ge=0, le=100)] = 100) -> dict:
    """Turns the light in a room on or off.

    Args:
        room: The room's name.
        on: True for on, false for off.
        brightness: In percent.
    """
    _home["lights"][room] = brightness if on else 0
    return {"room": room, "brightness": _home["lights"][room]}


@edgecall.tool(confirm="Unlock the {door} door?", reply="The {door} door is unlocked.", timeout=5)
def unlock_door(door: Literal["front", "back"]) -> None:
    """Unlocks a door.

    Args:
        door: Which door.
    """
    _home["doors"][door] = "unlocked"


def add_to_shopping_list(items: list[str]) -> dict:
    """Adds items to the shopping list.

    Args:
        items: The things to buy.
    """
    _home["shopping"] += items
    return {"list": _home["shopping"]}
