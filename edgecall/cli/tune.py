"""`edgecall tune`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgecall.cli import options
from edgecall.runtime.errors import Error, needs_extra

if TYPE_CHECKING:
    from edgecall.tune.train import Score


@click.command("tune", context_settings={"show_default": True})
@click.argument("source")
@options.tools
@click.option(
    "--data", type=options.PATH, metavar="FILE", multiple=True, help="Cases, as `edgecall eval` reads. May be repeated."
)
@click.option("-o", "--output", required=True, type=options.PATH, help="The adapter's folder.")
@options.instructions
@click.option("--epochs", type=click.IntRange(1, 1000), metavar="N", default=3, help="How often each example is seen.")
@click.option("--rank", type=click.IntRange(1, 256), metavar="N", default=16, help="The adapter's LoRA rank.")
@click.option("--learning-rate", type=float, metavar="RATE", default=4e-4, help="At its peak.")
@click.option("--native", is_flag=True, help="Teach FunctionGemma's format to a plain Gemma 3.")
def command(
    source: str, tools: Path | None, data: tuple[Path, ...], output: Path, instructions: str, **recipe: Any
) -> None:
    """Train a LoRA adapter on your own phrases.

    SOURCE is a hub name, such as google/functiongemma-270m-it, or a folder. After an interruption, run the same
    command again. `edgecall export --adapter` takes the result.
    """
    from edgecall.bench.cases import read_cases
    from edgecall.runtime.agent.tools import as_tools
    from edgecall.tune.examples import gather

    if not 0 < recipe["learning_rate"] <= 1:  # a click.FloatRange would let NaN through
        raise Error("--learning-rate must be above 0 and at most 1, such as 0.0004.")
    offered = as_tools(options.named_tools(tools)) if tools else []
    examples = gather([case for file in data for case in read_cases(file)], offered, instructions)
    with needs_extra("tune"):  # after the rows are read, since torch is slow to import
        from edgecall.tune.train import Recipe, tune
    if scores := tune(source, examples, output, Recipe(**recipe), lambda line: click.echo(line, err=True)):
        click.echo("\n".join(_table(*scores)))
        export = shlex.join(["edgecall", "export", source, "--adapter", str(output), "-o", "BUNDLE"])
        click.echo(f"Wrote {output}. Next: {export}")


def _table(before: Score, after: Score) -> list[str]:
    if not before.calls + before.declines:
        return ["Nothing was held out to compare before and after: that takes 10 labelled requests."]
    rows = [("Held out", "before", "after")]
    if before.calls:
        rows.append(("exact calls", f"{before.right}/{before.calls}", f"{after.right}/{after.calls}"))
        rows.append(("loss on calls", f"{before.loss:.3f}", f"{after.loss:.3f}"))
    if before.declines:
        rows.append(("right declines", f"{before.declined}/{before.declines}", f"{after.declined}/{after.declines}"))
    return [f"{label:<16}{first:>9}{second:>9}" for label, first, second in rows]
