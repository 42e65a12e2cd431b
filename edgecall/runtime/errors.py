"""The errors that edgecall raises on purpose. Each message names the cause and the fix."""


class Error(Exception):
    """The base of every error that edgecall raises on purpose."""


class TooLong(Error):
    """A prompt does not fit in the model's context."""


class Cancelled(Error):
    """The caller cancelled the request."""
