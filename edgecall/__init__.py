"""Turn a person's words into function calls, on the device."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgecall.runtime.errors import Cancelled as Cancelled
    from edgecall.runtime.errors import Error as Error

# Names resolve on first use, so that `edgecall --help` does not wait for numpy and onnxruntime.
_HOMES = {
    "Cancelled": "errors",
    "Error": "errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgecall' has no attribute {name!r}")
    return getattr(import_module(f"edgecall.runtime.{_HOMES[name]}"), name)
