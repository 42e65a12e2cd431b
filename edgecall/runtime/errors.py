"""The errors that edgecall raises on purpose. Each message names the cause and the fix."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """The base of every error that edgecall raises on purpose."""


class TooLong(Error):
    """A prompt does not fit in the model's context."""


class Cancelled(Error):
    """The caller cancelled the request."""


class OutcomeUnknown(Error):
    """Nobody knows whether a tool acted, as when it timed out or its server died. It ends the request."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports that only an extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        need = f"This needs {error.name}, from edgecall's `{extra}` extra."
        raise Error(f"{need} In edgecall's source folder, run: pip install '.[{extra}]'{_by_name(extra)}") from error


def _by_name(extra: str) -> str:
    """For an install from a wheel or a URL. It names the extra's libraries, since edgecall itself is on no index."""
    import shlex
    from importlib.metadata import distributions

    for package in distributions(name="edgecall"):
        needs = [line.partition(";")[0] for line in package.requires or () if line.endswith(f"extra == '{extra}'")]
        pip = [sys.executable, "-m", "pip", "install"]
        if (package.read_text("INSTALLER") or "").strip() == "uv":  # whose environments have no pip
            pip = ["uv", "pip", "install", "--python", sys.executable]
        return f"\nOr, from any folder: {shlex.join(pip + needs)}"
    return ""
