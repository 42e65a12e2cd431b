"""The adapter's folder: the state of an unfinished run, and then the adapter."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save, save_file

from edgecall.export.adapter import ADAPTER_CONFIG
from edgecall.export.staging import exclusive
from edgecall.runtime.errors import Error
from edgecall.runtime.model.paths import flush

STATE = "unfinished.safetensors"
_PARTIAL = ".partial"


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """Keeps other runs out of a folder that is missing, empty or holds an unfinished run."""
    with exclusive(output, "run"):
        taken = output.exists() and (output.is_file() or {each.name for each in output.iterdir()} - {_PARTIAL})
        if taken and not (output / STATE).exists():
            raise Error(f"{output} is not empty, so it was left alone. Remove it, or choose another folder.")
        yield


@contextmanager
def _adding(folder: Path) -> Iterator[Path]:
    """An empty folder whose files then join `folder`, each whole. The adapter cannot be read before all have."""
    work = folder / _PARTIAL
    shutil.rmtree(work, ignore_errors=True)  # after a run that was killed
    try:
        work.mkdir(parents=True)
        yield work
        for path in sorted(work.iterdir(), key=lambda path: path.name == ADAPTER_CONFIG):
            flush(path)
            path.replace(folder / path.name)
            flush(folder)
    except SafetensorError as error:  # how that library reports a full disk
        raise OSError(str(error)) from error
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _checksum(tensors: dict[str, Any], steps: str) -> str:
    return hashlib.sha256(save(tensors, {"steps": steps})).hexdigest()


class State:
    """The trained weights and the optimiser's moments. `run` identifies the model, the examples and the settings."""

    def __init__(self, output: Path, run: str, model: Any, optimizer: Any) -> None:
        self._path = output / STATE
        self._run = run
        self._model = model
        self._optimizer = optimizer
        self._weights = [weight for group in optimizer.param_groups for weight in group["params"]]

    def save(self, steps: int) -> None:
        tensors = {f"weight.{at}": weight.detach() for at, weight in enumerate(self._weights)}
        for at, moments in self._optimizer.state_dict()["state"].items():
            tensors |= {f"{name}.{at}": moment for name, moment in moments.items()}
        facts = {"run": self._run, "steps": str(steps), "sha256": _checksum(tensors, str(steps))}
        with _adding(self._path.parent) as work:
            save_file(tensors, work / STATE, facts)

    def restore(self) -> int:
        """How many steps an interrupted run had made."""
        if not self._path.exists():
            return 0
        facts, tensors = self._read()
        if facts.get("run") != self._run:
            raise Error(
                f"{self._path.parent} holds an unfinished run with another model, other data or other settings. "
                "Run that command again, remove the folder, or choose another."
            )
        moments: dict[int, dict[str, Any]] = {}
        for key, tensor in tensors.items():
            name, at = key.split(".")
            if name == "weight":
                self._weights[int(at)].data.copy_(tensor)
            else:
                moments.setdefault(int(at), {})[name] = tensor.clone()  # the file is about to be replaced
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        return int(facts["steps"])

    def _read(self) -> tuple[dict[str, str], dict[str, Any]]:
        with suppress(SafetensorError), safe_open(self._path, "pt") as file:
            facts, tensors = file.metadata() or {}, load_file(self._path)
            if facts.get("sha256") == _checksum(tensors, facts.get("steps", "")):
                return facts, tensors
        raise Error(f"{self._path} is damaged. Remove its folder to start again.")

    def finish(self, source: str, extras: dict[str, Any]) -> None:
        """Writes the PEFT folder, with JSON files by name. The state goes last, so that a run can still resume."""
        self._model.active_peft_config.base_model_name_or_path = source
        with _adding(self._path.parent) as work:
            self._model.save_pretrained(str(work), save_embedding_layers=False)
            for name, content in extras.items():
                (work / name).write_text(json.dumps(content))
        self._path.unlink()
