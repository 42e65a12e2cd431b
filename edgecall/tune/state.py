"""The adapter's folder: the state of an unfinished run, and then the adapter."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from edgecall.runtime.errors import Error

STATE = "unfinished.safetensors"
_PARTIAL = ".unfinished.partial"


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """Keeps other runs out of a folder that is missing, empty or holds an unfinished run."""
    lock = output.parent / f".{output.name}.lock"
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=0):
            try:
                taken = output.exists() and (output.is_file() or {each.name for each in output.iterdir()} - {_PARTIAL})
                if taken and not (output / STATE).exists():
                    raise Error(f"{output} is not empty, so it was left alone. Remove it, or choose another folder.")
                yield
            finally:
                if os.name == "posix":  # Windows keeps a file that is open
                    lock.unlink(missing_ok=True)
    except Timeout:
        raise Error(f"Another run is writing {output}. Wait for it, or choose another folder.") from None
    except (OSError, SafetensorError) as error:
        raise Error(f"Cannot write {output}: {error}. Free some space, or choose another folder.") from error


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
        self._path.parent.mkdir(exist_ok=True)
        save_file(tensors, partial := self._path.with_name(_PARTIAL), {"run": self._run, "steps": str(steps)})
        _flush(partial)
        partial.replace(self._path)

    def restore(self) -> int:
        """How many steps an interrupted run had made."""
        if not self._path.exists():
            return 0
        try:
            with safe_open(self._path, "pt") as file:
                facts = file.metadata() or {}
        except SafetensorError as error:
            raise Error(f"{self._path} is damaged ({error}). Remove its folder to start again.") from None
        if facts.get("run") != self._run:
            raise Error(
                f"{self._path.parent} holds an unfinished run with another model, other data or other settings. "
                "Run that command again, remove the folder, or choose another."
            )
        moments: dict[int, dict[str, Any]] = {}
        for key, tensor in load_file(self._path).items():
            name, at = key.split(".")
            if name == "weight":
                self._weights[int(at)].data.copy_(tensor)
            else:
                moments.setdefault(int(at), {})[name] = tensor.clone()  # the file is about to be replaced
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        return int(facts["steps"])

    def finish(self, source: str, extras: dict[str, Any]) -> None:
        """Writes the PEFT folder, with JSON files by name. The state goes last, so that a run can still resume."""
        folder = self._path.parent
        for name, content in extras.items():  # first, since the weights would export without them
            (folder / name).write_text(json.dumps(content))
        self._model.active_peft_config.base_model_name_or_path = source
        self._model.save_pretrained(str(folder), save_embedding_layers=False)
        for path in folder.iterdir():
            if path.name.startswith(("adapter_", *extras)):
                _flush(path)
        self._path.unlink()


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
