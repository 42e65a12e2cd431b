"""`edgecall check`: finds faults in a file of tools."""

import contextlib
import sys
from pathlib import Path

import click

from edgecall.cli import options, terminal
from edgecall.runtime.errors import Error


@click.command()
@click.argument("tools", type=options.PATH)
@click.option("--bundle", type=options.PATH, metavar="BUNDLE", help="Count tokens exactly, as this bundle does.")
@click.option("--strict", is_flag=True, help="Exit with 1 if there is a warning.")
@options.as_json
def command(tools: Path, bundle: Path | None, strict: bool, as_json: bool) -> None:
    """Find what in TOOLS will mislead the model or go unchecked.

    TOOLS is a .py or .json file, or the name of a built-in workload.
    """
    from edgecall.bench.check import check
    from edgecall.bench.encoder import Encoder
    from edgecall.runtime.agent.tools import as_tools

    with contextlib.redirect_stdout(sys.stderr):  # a file of tools may print as it loads
        found = as_tools(options.named_tools(tools))
    report = check(found, Encoder(bundle.expanduser()) if bundle else None)
    warnings = sum(finding["level"] == "warning" for finding in report["findings"])
    if as_json:
        click.echo(terminal.as_json(report))
    else:
        for name, count in sorted(report["tokens"].items(), key=lambda item: -item[1]):
            click.echo(f"{count:7,}  {name}")
        how = "estimated; --bundle counts them exactly" if report["estimated"] else "with the system text"
        click.echo(f"{report['total_tokens']:7,}  tokens in all ({how})\n")
        for finding in report["findings"]:
            click.echo(terminal.inert("{level:>7}  {where}: {message}".format(**finding)).replace("\n", "\\n"))
        click.echo(f"Tools: {len(found)}. Warnings: {warnings}. Notes: {len(report['findings']) - warnings}.")
    if strict and warnings:
        raise Error("There are warnings, and --strict allows none.")
