"""The errors that edgecall raises on purpose. Each message names the cause and the fix."""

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
        raise Error(f"This needs {error.name}, from edgecall's `{extra}` extra: pip install '.[{extra}]'") from error
