"""`edgecall demo`: exports a model once, and takes a few requests through call, result and answer."""

import random
import shlex
from pathlib import Path
from typing import Any, Literal

import click

import edgecall
from edgecall.cli import options, terminal
from edgecall.cli.export import run_export
from edgecall.export.source import Refused

MODEL = "google/functiongemma-270m-it"
OPEN_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
REQUESTS = [
    "What's the weather in Tokyo?",
    "Turn on the light in the kitchen.",
    "Roll a 20-sided die.",
]


def get_current_weather(location: str, unit: Literal["celsius", "fahrenheit"] = "celsius") -> dict[str, Any]:
    """Gets the current weather in a location.

    Args:
        location: The city.
        unit: The unit of the temperature.
    """
    return {"temperature": 15 if unit == "celsius" else 59, "unit": unit, "weather": "sunny"}


@edgecall.tool(reply="The light in the {room} is {light}.")
def set_light(room: str, on: bool) -> dict[str, Any]:
    """Turns the light in a room on or off.

    Args:
        room: The room's name.
        on: True for on, false for off.
    """
    return {"room": room, "light": "on" if on else "off"}


def roll_die(sides: int) -> dict[str, Any]:
    """Rolls a die.

    Args:
        sides: How many sides the die has.
    """
    return {"rolled": random.randint(1, sides)}


@click.command()
@click.argument("bundle", required=False, type=options.PATH)
@click.option("--folder", default="bundles", show_default=True, type=options.PATH, help="Where exports are kept.")
@options.threads
@options.provider
def command(bundle: Path | None, folder: Path, threads: int | None, provider: str | None) -> None:
    """Show a few requests from call to answer, on FunctionGemma or BUNDLE."""
    name, bundle = (str(bundle), bundle) if bundle else _choose_model(folder)
    model = options.load(bundle, threads, provider)
    agent = edgecall.Agent(model, [get_current_weather, set_light, roll_die])
    click.echo(f"\nModel: {name}. The weather and the light are simulated.")
    for number, request in enumerate(REQUESTS):
        click.secho(f"\n> {request}", bold=True)
        reply = terminal.narrate(agent.run, request)
        terminal.raise_if_failed(reply)
        usage = reply.usage
        timing = f"decided in {usage.decision_seconds * 1000:.0f} ms, done in {usage.seconds * 1000:.0f} ms"
        note = "" if number else " (the first request also loads the tools)"
        click.secho(f"{'time':{terminal.LABEL_WIDTH}}{timing}, {usage.output_tokens} tokens{note}", dim=True)
    click.echo(f"\nNext, with a file of your own functions: edgecall chat {shlex.quote(str(bundle))} --tools FILE")


def _choose_model(folder: Path) -> tuple[str, Path]:
    """FunctionGemma if the hub allows it, else the open model."""
    try:
        return MODEL, _export_once(MODEL, folder)
    except edgecall.Error as error:
        if not isinstance(error, Refused) and not _bundle_of(OPEN_MODEL, folder).exists():
            raise
        click.echo(f"{error}\n\nGoing on with {OPEN_MODEL}, an open model that is larger and slower.")
    return f"{OPEN_MODEL} (not FunctionGemma)", _export_once(OPEN_MODEL, folder)


def _export_once(source: str, folder: Path) -> Path:
    bundle = _bundle_of(source, folder)
    if not bundle.exists():
        click.echo(f"Exporting {source} to {bundle}. This happens once.")
        run_export(source, bundle)
    return bundle


def _bundle_of(source: str, folder: Path) -> Path:
    return folder / f"{source.partition('/')[2].lower()}-int8"
