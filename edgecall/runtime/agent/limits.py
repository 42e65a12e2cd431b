"""The sizes past which the agent refuses, cuts or stops. The manual's table of limits lists each."""

TOOLS = 256  # in one agent
TOOL_CHARACTERS = 4_000_000  # of all their descriptions and schemas, with every reference written out
LISTED_TOOLS = 10_000  # in a file or a list, from which an application may choose
TOOL_FILE_BYTES = 8_000_000
REQUEST_CHARACTERS = 20_000
FACTS_CHARACTERS = 100_000
RESULT_CHARACTERS = 4_000  # as the model sees a result; the reply keeps all of it
RESULT_DEPTH = 16  # a deeper result is shown as text
HISTORY_TOKENS = 2_048  # of a chat after the tools, beyond which its oldest turns are dropped
TURNS = 64  # that a chat remembers
STEPS = 6  # rounds of calls for one request
QUESTIONS = 8  # in a row, for one request
CONFIRM_SECONDS = 300
