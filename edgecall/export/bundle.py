"""The steps of an export."""

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgecall.export import network, samples
from edgecall.export.calibrate import Reference
from edgecall.export.checkpoint import Checkpoint
from edgecall.export.head import write_glance, write_shortlist, write_table
from edgecall.export.kernels import Kernels
from edgecall.export.staging import staged
from edgecall.export.unsigned import write_unsigned
from edgecall.quant.balance import balance
from edgecall.quant.error import kl_divergence
from edgecall.quant.int8 import to_int8
from edgecall.quant.weights import Body, Dense, Linear
from edgecall.runtime import text
from edgecall.runtime.errors import Error
from edgecall.runtime.model import bundle
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.cpu import default_threads
from edgecall.runtime.model.manifest import MANIFEST, Manifest, Quality
from edgecall.runtime.model.model import Model
from edgecall.runtime.wire.formats import format_for

PRECISIONS = ("int8", "fp32")

Progress = Callable[[str], None]
Sample = tuple[list[int], Floats]  # token ids and their hidden states at fp32


def export(
    source: str, output: Path, *, precision: str = "int8", adapter: Path | None = None, progress: Progress | None = None
) -> Manifest:
    """Writes a bundle from a hub name or a folder. `progress` is told of each step as it begins."""
    if precision not in PRECISIONS:
        raise Error(f"The precision {precision!r} is not supported. Use {' or '.join(PRECISIONS)}.")
    progress = progress or (lambda step: None)
    with staged(Path(output)) as folder:
        progress("Reading the checkpoint")
        checkpoint = Checkpoint(str(source), adapter and Path(adapter))
        embedding, head = checkpoint.tables()
        _write_tokenizer(folder, checkpoint)
        _write_notice(folder, checkpoint)
        states, held_out = _write_body(folder, checkpoint, embedding, precision, progress)

        progress("Writing the embedding and the head")
        tokens, exact = checkpoint.tokens, precision == "fp32"
        tables = {"embedding": "embedding.npy", "head": "embedding.npy" if head is embedding else "head.npy"}
        for name, rows in dict(zip(tables.values(), (embedding, head), strict=True)).items():
            write_table(folder / name, rows, exact=exact)
        write_glance(folder, head, states, list(tokens.controls.values()), exact=exact)
        write_shortlist(folder, head, states)
        write_unsigned(folder)

        progress("Running the new bundle")
        files = {path.name: bundle.describe(path) for path in sorted(folder.iterdir())}
        geometry = checkpoint.config.geometry
        manifest = Manifest(checkpoint.name, precision, geometry, tokens.layout, tokens.controls, tables, files)
        manifest = replace(manifest, quality=_measure(Model(folder, manifest, default_threads()), head, held_out))
        (folder / MANIFEST).write_bytes(manifest.dump())
    return manifest


def _write_tokenizer(folder: Path, checkpoint: Checkpoint) -> None:
    for name, table in vars(checkpoint.tokens.vocabulary).items():
        np.save(folder / bundle.vocabulary_file(name), table)
    (folder / bundle.RECIPE).write_text(json.dumps(checkpoint.tokens.recipe))


def _write_notice(folder: Path, checkpoint: Checkpoint) -> None:
    notice = (
        f"These weights were converted from {checkpoint.name} by edgecall, and remain under that model's licence.\n"
    )
    if checkpoint.config.gemma:
        notice += "Gemma is provided under and subject to the Gemma Terms of Use found at ai.google.dev/gemma/terms\n"
    (folder / "NOTICE").write_text(notice, "utf-8")
    for licence in filter(Path.is_file, checkpoint.folder.glob("LICENSE*")):
        shutil.copyfile(licence, folder / licence.name)


def _write_body(
    folder: Path, checkpoint: Checkpoint, embedding: Floats, precision: str, progress: Progress
) -> tuple[Floats, list[Sample]]:
    """Also returns the hidden states of the calibration text, and the held-out samples."""
    progress("Calibrating")
    config, tokens, body = checkpoint.config, checkpoint.tokens, checkpoint.body()
    tokenizer = bundle.open_tokenizer(folder, tokens.layout, tokens.controls)
    wire = format_for(tokens.layout, text.is_native(tokens.controls))
    calibration, unseen = (
        [ids[: config.geometry.context] for ids in tokenizer.encode_all(texts(wire))]
        for texts in (samples.calibration, samples.held_out)
    )
    reference = Reference(config, body, embedding, scratch=folder)
    states = np.concatenate([reference.hidden(ids, observe=True) for ids in calibration])
    held_out = [(ids, reference.hidden(ids)) for ids in unseen]

    progress("Writing the network")
    kernels = Kernels(config.epsilon)
    network.build(kernels, config, body if precision == "fp32" else _int8(body, reference, checkpoint))
    kernels.graph.save(folder / bundle.BODY)
    return states, held_out


def _int8(body: Body[Dense], reference: Reference, checkpoint: Checkpoint) -> Body[Linear]:
    geometry = checkpoint.config.geometry
    balanced = (balance(layer, reference.power(index), geometry) for index, layer in enumerate(body.layers))
    return Body(tuple(layer.map(lambda _, linear: to_int8(linear)) for layer in balanced), body.norm, int8_cache=True)


def _measure(model: Model, head: Floats, held_out: list[Sample]) -> Quality:
    divergences, agreements = [], []
    for ids, hidden in held_out:
        expected, found = hidden @ head.T, model.logits(ids)
        if not np.isfinite(found).all():
            raise Error("The new bundle gives NaN or infinite logits. Check that the checkpoint runs in transformers.")
        divergences += list(kl_divergence(expected, found))
        agreements += list(expected.argmax(axis=1) == found.argmax(axis=1))
    return Quality(len(divergences), float(np.mean(divergences)), float(np.mean(agreements)))
