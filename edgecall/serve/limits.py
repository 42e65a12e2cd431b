"""The sizes past which the server refuses. The manual's table of limits lists each."""

BODY_BYTES = 1_000_000
BODY_SECONDS = 10  # for the whole body to arrive
MESSAGES = 2_000
CALLS = 256  # in one message
STOPS = 64
CONNECTIONS = 256
IDLE_SECONDS = 75  # of a connection: longer than clients keep one, or a request could meet its closing
RUNNING = 4  # requests at once, so that a slow tool or a long answer does not hold up the rest
WAITING = 32
TOOL_CHARACTERS = 200_000  # of a request's tools, with every reference written out
PATTERN_CHARACTERS = 4_000  # of all its different patterns
PATTERN_RANGES = 32  # in those that ignore case or go beyond Latin-1, where one can take 7 ms to compile
TEMPLATE_CHARACTERS = 1_000
TEMPLATE_FIELDS = 16  # each can stand for a whole result
# Text is counted before it is tokenised, which would take seconds for a whole body.
PROMPT_CHARACTERS = 100_000  # of the system text and the last turn
HISTORY_CHARACTERS = 32_000  # of earlier turns; more than the agent shows the model
TOOL_SECONDS = 30  # for a tool without a timeout of its own
RETRY_SECONDS = 1_800  # within which a retry is recognised: OpenAI's clients try three times, for ten minutes each
MCP_SERVERS = 64
SHUTDOWN_SECONDS = 60
TOOL_SETS = 16  # whose agents are kept ready
REMEMBERED = 1_024  # replies with calls behind them, requests that a client may retry, and prefixes
