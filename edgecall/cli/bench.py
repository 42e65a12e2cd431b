"""`edgecall bench`: measures a bundle's speed and memory, alone or against other runtimes."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from edgecall.cli import measuring, options, terminal
from edgecall.runtime.errors import Error


def _names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def _numbers(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[int]:
    return [click.INT(name, parameter, context) for name in _names(context, parameter, values)]


def _list[F: Callable[..., object]](
    *names: str, help: str, callback: Callable[..., object] = _names
) -> Callable[[F], F]:
    return click.option(*names, multiple=True, callback=callback, metavar="A,B", help=help)


@click.command()
@options.agent_options
@click.option("--cases", default="tools12", show_default=True, help="Labelled requests: a file, or a built-in name.")
@_list("--only", "parts", help="Of speed, calls, cycle, start, threads and growth. By default, all but growth.")
@_list("--against", help="Of llama.cpp, onnxruntime-genai and optimum. NAME:int4 picks another of a peer's models.")
@click.option("--peers", default="peers", envvar="EDGECALL_PEERS", show_envvar=True, help="The folder of the peers.")
@click.option("--rounds", type=click.IntRange(min=1), metavar="N", help="Repeats of each prefill and start; else 5.")
@_list("--depths", callback=_numbers, help="Tokens to prefill and then decode after. By default, 32,512,1000.")
@measuring.guards
@measuring.limit
@measuring.plot
@options.as_json
def command(bundle: Path, cases: str, tools: Path | None, plot: Path | None, as_json: bool, **given: Any) -> None:
    """Measure BUNDLE's speed, memory and accuracy on this device.

    No tool is run. With --json, the table goes to stderr.
    """
    from edgecall.bench.run import Settings, benchmark
    from edgecall.bench.table import lines
    from edgecall.runtime.model.providers import is_emulator

    settings = Settings(**{name: value for name, value in given.items() if value not in (None, [])})
    if plot and is_emulator(settings.provider):
        raise Error("An emulated NPU gives no speed to draw. Leave --plot out.")
    measuring.check_outputs(plot)
    try:
        report = benchmark(bundle, settings, measuring.read_workload(cases, tools), _status)
    finally:
        _status("")
    click.echo(terminal.inert("\n".join(lines(report))), err=as_json)
    if as_json:
        click.echo(terminal.as_json(report))
    if plot:
        from edgecall.bench import chart

        chart.plot(report, plot)


def _status(step: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r{step:40}\r", nl=False, err=True)
