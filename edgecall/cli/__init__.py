"""The `edgecall` command. Each command is a thin module that makes its heavy imports only when it runs."""

from importlib import import_module
from typing import Any

import click

from edgecall.cli import terminal
from edgecall.runtime.errors import Error
from edgecall.runtime.version import VERSION

COMMANDS = ["demo", "export", "run", "chat", "serve", "eval", "bench", "check", "verify", "tune"]
INTERRUPTED = 130  # the status that shells give to Ctrl-C


class Commands(click.Group):
    """Finds each command in the module of its name, and ends a failure with one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"edgecall.cli.{cmd_name}").command
        command.short_help = command.get_short_help_str(limit=200)  # the whole first sentence; click would cut it
        return command

    def invoke(self, ctx: click.Context) -> Any:
        terminal.escape_what_cannot_be_encoded()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # the reader has left, and click ends quietly
        except (Error, OSError) as error:
            raise click.ClickException(terminal.inert(str(error))) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(VERSION, message="edgecall %(version)s")
def main() -> None:
    """Turn a person's words into function calls, on the device."""
