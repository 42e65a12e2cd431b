"""`edgecall verify`: checks bundles against transformers, and scores both on BFCL."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import edgecall
from edgecall.cli import options
from edgecall.cli.export import run_export
from edgecall.cli.measuring import outcomes
from edgecall.cli.terminal import inert
from edgecall.runtime.errors import Error, needs_extra

if TYPE_CHECKING:
    from edgecall.bench.cases import Case
    from edgecall.bench.verify.parity import Check
    from edgecall.bench.verify.reference import Reference


@click.command()
@click.argument("source")
@click.argument("bundles", nargs=-1, type=options.PATH)
@click.option("--bfcl", type=options.PATH, metavar="WHEEL", help="The bfcl-eval wheel, or a folder with its data.")
@click.option(
    "--sample", type=click.IntRange(min=1), default=20, metavar="N", help="Cases of each BFCL category; 20 by default."
)
def command(source: str, bundles: Sequence[Path], bfcl: Path | None, sample: int) -> None:
    """Check bundles against transformers, and score both on BFCL.

    SOURCE is the checkpoint: a hub name, such as google/functiongemma-270m-it, or a folder. Without BUNDLES, it is
    exported at fp32 and int8 into a temporary folder.
    """
    from edgecall.bench.verify.leaderboard import questions

    cases = questions(bfcl.expanduser(), sample) if bfcl else []
    models = {str(bundle): edgecall.load(bundle) for bundle in bundles}
    with needs_extra("tune"):  # after what can fail quickly, since torch is slow to import
        from edgecall.bench.verify.reference import Reference
        from edgecall.export.source import locate
    checkpoint = locate(source, ["*.json", "*.jinja", "model*.safetensors"])
    with tempfile.TemporaryDirectory(prefix="edgecall-verify-", ignore_cleanup_errors=True) as scratch:
        for precision in () if bundles else ("fp32", "int8"):
            run_export(source, Path(scratch, precision), precision=precision)
            models[precision] = edgecall.load(Path(scratch, precision))
        reference = Reference(checkpoint, bundles[0].expanduser() if bundles else Path(scratch, "fp32"))
        failed = 0
        for name, check in _checks(models, reference, cases):
            click.echo(inert(f"{'ok' if check.passed else 'FAILED':6}  {name}: {check.figures}"))
            failed += not check.passed
    if failed:
        raise Error(f"Checks that failed: {failed}. A bundle must come from this SOURCE, without an adapter.")
    click.echo(inert(f"PASSED: {source} against {reference.version}.") + ("" if cases else " --bfcl adds BFCL."))


def _checks(
    models: Mapping[str, edgecall.Model], reference: Reference, cases: Sequence[Case]
) -> Iterator[tuple[str, Check]]:
    from edgecall.bench.verify import leaderboard, parity

    for name, model in models.items():
        yield name, parity.prompts(model, reference)
        yield name, parity.logits(model, reference)
    if cases:
        runs = {"transformers": outcomes(reference, cases, guards=False)}
        for name, model in models.items():
            runs[name] = outcomes(model, cases, guards=False)
            yield name, leaderboard.no_worse(runs[name], runs["transformers"])
            runs[f"{name}, guards"] = outcomes(model, cases)
        click.echo(inert("\n".join(["", *leaderboard.table(runs), ""])))
