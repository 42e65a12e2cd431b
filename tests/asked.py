"""Tools, and a model that keeps to one wish, for testing what the guards make of it."""

from scripted import Prefers, Scripted, Unsure

from edgecall import Agent


def parameters(properties, required):
    """An object's schema. Its properties are schemas, or just type names."""
    properties = {key: {"type": part} if isinstance(part, str) else part for key, part in properties.items()}
    return {"type": "object", "properties": properties, "required": list(required)}


def declare(name="f", description="Does a thing.", required=(), **properties):
    return {"name": name, "description": description, "parameters": parameters(properties, required)}


def text(description="", **keywords):
    return {"type": "string", "description": description, **keywords}


def number(description="", **keywords):
    return {"type": "number", "description": description, **keywords}


TOOLS = [
    declare(
        "set_gate",
        "Locks or unlocks a gate.",
        ["gate", "locked"],
        gate=text(enum=["front", "back", "side"]),
        locked={"type": "boolean", "description": "True to lock, false to unlock."},
    ),
    declare("hatch", "Controls the hatch.", ["action"], action=text(enum=["lock", "unlock"])),
    declare("open_safe", "Opens the safe."),
    declare(
        "start_fan", "Starts a fan.", ["place", "minutes"], place=text(), minutes=number(), speed=number(maximum=9)
    ),
    declare("set_dimmer", "Sets the dimmer.", ["level"], level=number("From 0 to 100.", maximum=100)),
    declare("get_quote", "Gets a company's share value.", ["symbol"], symbol=text("The ticker.")),
    declare("get_forecast", "Gets the forecast.", ["city"], city=text()),
    declare("send_note", "Sends a note.", ["person", "body"], person=text(), body=text()),
    declare("order_soup", "Orders a soup.", ["kind"], kind=text(), size=text(enum=["small", "large"]), count=number()),
    declare("book_court", "Books a court.", ["players", "time"], players=number(), time=text()),
    declare("plan_visit", "Plans a visit.", ["when"], when=text("As YYYY-MM-DD or YYYY-MM-DDTHH:MM.")),
    declare("transfer", "Moves money.", ["source", "target"], source=text(), target=text()),
]


def insisting(*wishes, chance=1.0, tools=TOOLS, **settings):
    """An agent whose model writes the first of these that it is allowed to, however often it is asked."""
    return Agent(Scripted(Unsure(Prefers(*wishes, "No."), chance), repeat=True), tools, **settings)


def made(reply):
    return [(call.name, call.arguments) for call in reply.calls]
