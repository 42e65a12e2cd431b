"""The `edgecall` command. Each command is a thin module that makes its heavy imports only when it runs."""

from importlib import import_module
from typing import Any

import click

from edgecall.runtime.errors import Error

COMMANDS = ["demo", "export", "run", "chat", "serve", "eval", "bench", "check", "tune"]


class Commands(click.Group):
    """Finds each command in the module of its name, and prints our errors as one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"edgecall.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands)
@click.version_option(package_name="edgecall")
def main() -> None:
    """Turn a person's words into function calls, on the device."""
