"""Finding a checkpoint, in a folder or on the hub, and reading its JSON files."""

import json
import math
from pathlib import Path
from typing import Any

from edgecall.runtime.errors import Error
from edgecall.runtime.model.paths import as_path


class Refused(Error):
    """The hub will not hand over a model."""


def locate(source: str, patterns: list[str]) -> Path:
    """The folder `source`, or a folder with the files that match `patterns` in the hub's repository of that name."""
    folder = as_path(source)
    if folder.is_dir():
        return folder
    if folder.exists():
        raise Error(f"{source} is a file. Give the checkpoint's folder, with its config.json and safetensors files.")

    from huggingface_hub import constants, errors, snapshot_download

    # People set HF_HUB_ETAG_TIMEOUT huge to mean "never", and Python's sockets refuse more than about 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 60 * 60)
    try:
        return Path(snapshot_download(source, allow_patterns=patterns))
    except errors.HFValidationError:
        raise Error(f"{source} is neither a folder nor a hub name such as google/functiongemma-270m-it.") from None
    except Exception as error:  # the hub client lets its transport's errors through
        raise _explain(source, error) from error


def _explain(source: str, error: BaseException) -> Error:
    causes = [error, error.__cause__]
    statuses = {getattr(getattr(cause, "response", None), "status_code", None) for cause in causes}
    if statuses & {401, 403}:
        return Refused(
            f"The hub refused {source}: it is gated, private or misspelt. To get a gated model:\n"
            f"  1. Sign in at https://huggingface.co/{source} and accept its licence.\n"
            "  2. Run `hf auth login`, or set HF_TOKEN, with a token that may read gated repositories.\n"
            "  3. Run this command again."
        )
    if 404 in statuses:
        return Error(f"{source} is not a folder, and the hub has no model of that name. Check the spelling.")
    return Error(f"Could not download {source}: {error}\nCheck the connection, or give a folder instead.")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise Error(f"Cannot read {path}: {error.strerror}. Copy or download the whole folder again.") from None
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is not valid JSON ({error}). Mend it, or download it again.") from None
    if not isinstance(content, dict):
        raise Error(f"{path} must hold a JSON object. Mend it, or download it again.")
    return content


def positive(value: Any, key: str, file: str) -> float:
    if not (isinstance(value, int | float) and 0 < value < math.inf):
        raise Error(f"The setting {key} in {file} is {value!r:.60}. Give a number above zero, without quotes.")
    return value
