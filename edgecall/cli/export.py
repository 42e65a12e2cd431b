"""`edgecall export`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from edgecall.runtime.errors import needs_extra


@click.command("export")
@click.argument("source")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The bundle's folder.")
@click.option("--precision", type=click.Choice(["int8", "fp32"]), default="int8", show_default=True)
@click.option("--adapter", type=click.Path(path_type=Path), help="A PEFT LoRA folder to merge.")
def command(source: str, output: Path, **options: Any) -> None:
    """Turn a checkpoint into a bundle for the device.

    SOURCE is a hub name, such as google/functiongemma-270m-it, or a folder.
    """
    run_export(source, output, **options)


def run_export(source: str, output: Path, **options: Any) -> None:
    """Exports with progress on the terminal, then prints the report."""
    with needs_extra("export"):
        from edgecall.export.bundle import export
    with _steps() as progress:
        manifest = export(source, output, progress=progress, **options)
    click.echo(f"Wrote {output}: {manifest.source} at {manifest.precision}, {manifest.size / 1e6:,.0f} MB")
    if quality := manifest.quality:
        click.echo(
            f"Against fp32, on {quality.tokens} tokens of unseen prose: mean KL {quality.mean_kl:.4f}, "
            f"same best token {quality.same_best_token:.1%}"
        )


@contextmanager
def _steps() -> Iterator[Any]:
    from rich.console import Console

    console = Console(stderr=True)
    with console.status("") as status:

        def begin(step: str) -> None:
            console.print(f"{step}...", markup=False, highlight=False)
            status.update("working")

        yield begin
