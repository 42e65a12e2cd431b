"""Measuring a new bundle against its checkpoint at fp32, on text that did not calibrate it."""

from contextlib import closing

import numpy as np

from edgecall.export.calibrate import Reference
from edgecall.export.samples import REPLY_TOKENS, Passage, Samples
from edgecall.quant.error import kl_divergence
from edgecall.runtime.contract import Token
from edgecall.runtime.errors import Error
from edgecall.runtime.model.arrays import Floats
from edgecall.runtime.model.manifest import Quality
from edgecall.runtime.model.model import Model
from edgecall.runtime.model.tokenizer import Tokenizer
from edgecall.runtime.wire.formats import format_for


def measure(model: Model, reference: Reference, head: Floats, samples: Samples, tokenizer: Tokenizer) -> Quality:
    divergences, agreements = [], []
    for passage in samples.prose:
        expected, found = reference.hidden(passage) @ head.T, model.logits(passage.rest)
        if not np.isfinite(found).all():
            raise Error("The new bundle gives NaN or infinite logits. Check that the checkpoint runs in transformers.")
        divergences += list(kl_divergence(expected, found))
        agreements += list(expected.argmax(axis=1) == found.argmax(axis=1))
    same = [same_calls(model, reference, head, request, tokenizer) for request in samples.requests]
    return Quality(len(divergences), float(np.mean(divergences)), float(np.mean(agreements)), len(same), sum(same))


def same_calls(model: Model, reference: Reference, head: Floats, request: Passage, tokenizer: Tokenizer) -> bool:
    """Whether both write the same calls, token for token, or both begin with prose.

    The bundle writes, with no grammar. One pass at fp32 then shows whether it would have chosen each token too.
    """
    prose = format_for(model.layout, model.native).prose
    tokens: list[Token] = []
    with closing(model.decode(request.text, max_tokens=REPLY_TOKENS)) as stream:
        for token in stream:
            tokens.append(token)
            if began_prose := bool(prose(b"".join(each.piece for each in tokens))):
                break
    written = [token.id for token in tokens]
    hidden = reference.hidden(request._replace(rest=request.rest + written[:-1]))[-len(written) :]
    chosen: list[int] = (head @ hidden.T).argmax(axis=0).tolist()
    if chosen == written:
        return True
    parting = next(index for index, token in enumerate(chosen) if token != written[index])
    return began_prose and bool(prose(b"".join(map(tokenizer.piece, chosen[: parting + 1]))))
