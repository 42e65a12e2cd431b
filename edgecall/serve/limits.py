"""The sizes past which the server refuses. The manual's table of limits lists each."""

BODY_BYTES = 1_000_000
BODY_SECONDS = 10  # for the whole body to arrive
CONNECTIONS = 256
RUNNING = 4  # requests at once, so that a slow tool or a long answer does not hold up the rest
WAITING = 32
SCHEMA_CHARACTERS = 400_000  # of a request's tools, with every reference written out
PATTERNS = 32  # different ones, in a request's tools
PATTERN_CHARACTERS = 500
TOOL_SECONDS = 30  # for a tool without a timeout of its own
SHUTDOWN_SECONDS = 60
TOOL_SETS = 16  # whose agents are kept ready
REMEMBERED = 1_024  # confirmations, requests that a client may retry, and prefixes
