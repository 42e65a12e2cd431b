"""The steps of an export."""

import gc
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgecall.export import network
from edgecall.export.calibrate import Reference
from edgecall.export.checkpoint import Checkpoint
from edgecall.export.config import Config
from edgecall.export.head import write_head
from edgecall.export.kernels import Kernels
from edgecall.export.portable import mark_outliers
from edgecall.export.qnn.target import Npu, check_quality, one_pass
from edgecall.export.report import measure
from edgecall.export.samples import Conversation, Sampler
from edgecall.export.schemes import quantise
from edgecall.export.staging import staged
from edgecall.quant.weights import Body, Linear
from edgecall.runtime import text
from edgecall.runtime.errors import Error
from edgecall.runtime.model import bundle
from edgecall.runtime.model.cpu import default_threads
from edgecall.runtime.model.manifest import MANIFEST, Manifest
from edgecall.runtime.model.model import Model
from edgecall.runtime.model.paths import as_path
from edgecall.runtime.model.providers import EMULATOR
from edgecall.runtime.wire.formats import format_for

PRECISIONS = ("int8", "int4", "fp32")


def export(
    source: str,
    output: Path,
    *,
    precision: str = "int8",
    adapter: Path | None = None,
    calibrate: Sequence[Conversation] = (),
    npu: Npu | None = None,
    progress: Callable[[str], None] | None = None,
) -> Manifest:
    """Writes a bundle from a hub name or a folder. `progress` is told of each step as it begins."""
    if precision not in PRECISIONS:
        raise Error(f"The precision {precision!r} is not supported. Use one of: {', '.join(PRECISIONS)}.")
    if npu and precision != "int8":
        raise Error(f"An NPU's bundle cannot be {precision}. Leave the precision at int8.")
    progress = progress or (lambda step: None)
    with staged(output) as folder:
        progress("Reading the checkpoint")
        checkpoint = Checkpoint(str(source), adapter and as_path(adapter))
        manifest = _fill(folder, checkpoint, precision, calibrate, npu, progress)
        # NFS and Windows keep a file that is open, so a scratch folder can stay until its session has gone.
        gc.collect()
        for scratch in folder.glob("*/"):
            shutil.rmtree(scratch)
        (folder / MANIFEST).write_bytes(manifest.dump())
    return manifest


def _fill(
    folder: Path,
    checkpoint: Checkpoint,
    precision: str,
    calibrate: Sequence[Conversation],
    npu: Npu | None,
    progress: Callable[[str], None],
) -> Manifest:
    config, tokens, body = checkpoint.config, checkpoint.tokens, checkpoint.body()
    config = npu.fit(config) if npu else config
    embedding, head = checkpoint.tables()
    _write_tokenizer(folder, checkpoint)
    _write_notice(folder, checkpoint)
    if checkpoint.words:
        (folder / bundle.WORDS).write_text(json.dumps(checkpoint.words))

    progress("Calibrating")
    tokenizer = bundle.open_tokenizer(folder, tokens.layout, tokens.controls)
    sampler = Sampler(tokenizer, format_for(tokens.layout, text.is_native(tokens.controls)), config.geometry.context)
    samples = sampler.gather(calibrate, thorough=precision == "int4")
    reference = Reference(config, body, embedding, scratch=folder)
    rounded, states = quantise(precision, body, reference, samples.calibration)

    progress("Writing the network")
    if npu:
        npu.write(folder, config, rounded, embedding, samples.calibration)
    else:
        _write_body(folder, config, rounded)
    del body, rounded  # the next step needs the memory

    progress("Writing the embedding and the head")
    tables = write_head(folder, embedding, head, states, list(tokens.controls.values()), precision)

    progress("Running the new bundle" + (" on the emulated NPU" if npu else ""))
    files = {path.name: bundle.describe(path) for path in sorted(folder.iterdir()) if path.is_file()}
    manifest = Manifest(checkpoint.name, precision, config.geometry, tokens.layout, tokens.controls, tables, files)
    if npu:
        manifest, samples = replace(manifest, soc=npu.soc), one_pass(samples)
    model = Model(folder, manifest, default_threads(), EMULATOR if npu else None)
    quality = measure(model, reference, head, samples, tokenizer)
    if npu:
        check_quality(quality)
    return replace(manifest, quality=quality)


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


def _write_body(folder: Path, config: Config, body: Body[Linear]) -> None:
    kernels = Kernels(config.epsilon)
    network.build(kernels, config, body)
    kernels.graph.save(folder / bundle.BODY)
    mark_outliers(folder / bundle.BODY, body)
