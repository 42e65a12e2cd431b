"""The JSON in which MCP's hosts, such as Claude Desktop, VS Code and Cursor, list their servers."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StrictBool, ValidationError

from edgecall.runtime.agent.files import parse_json, reading
from edgecall.runtime.agent.tools import folded
from edgecall.runtime.errors import Error, needs_extra
from edgecall.serve import limits
from edgecall.serve.mcp.variables import Variables

Config = str | os.PathLike[str] | Mapping[str, Any]


class Entry(BaseModel):
    """One server. Its keys are read without regard to case or underscores."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_file: str = Field("", validation_alias="envfile")
    cwd: str = ""
    url: str = Field("", validation_alias=AliasChoices("url", "serverurl", "httpurl"))
    headers: dict[str, str] = {}
    type: str = Field("", validation_alias=AliasChoices("type", "transport", "transporttype"))
    disabled: bool = False
    timeout: float = Field(limits.TOOL_SECONDS, gt=0)  # seconds: to start, and for each call
    allow: StrictBool | list[str] = Field([], validation_alias=AliasChoices("autoapprove", "alwaysallow"))
    include: list[str] | None = Field(None, validation_alias="includetools")
    exclude: list[str] = Field([], validation_alias=AliasChoices("excludetools", "disabledtools"))


_KEYS = (
    "command, args, env, envFile, cwd, url, headers, type, disabled, timeout, autoApprove, includeTools, excludeTools"
)
_IGNORED_KEYS = ("description", "dev", "gallery", "version")  # they matter only to an editor
_TYPES = ("", "stdio", "local", "http", "streamable-http", "streamable_http", "streamablehttp")
_EDITORS = (".vscode", ".cursor")  # folders in a project, whose servers start in the project's own
_LONGEST = 900  # seconds. Some hosts count in milliseconds, and their 5000 must not pass for an hour and more.
_STRING = rb'("(?:\\.|[^"\\])*+"?)'
_COMMENT = re.compile(_STRING + rb"|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(_STRING + rb"|,(?=\s*[]}])", re.DOTALL)


def read_config(config: Config) -> dict[str, Entry]:
    """The servers that are not disabled, from a file or from what it would hold."""
    if isinstance(config, Mapping):
        return _entries(config, Path.cwd())
    file = Path(os.path.expanduser(config))  # noqa: PTH111 (pathlib's raises on a name such as "~old.json")
    with reading(file) as source:
        return _entries(parse_json(_strict(source)), file.absolute().parent)


def _strict(source: bytes) -> bytes:
    """JSON with blanks for the comments and last commas that editors allow, so that an error keeps its place."""
    for extra in (_COMMENT, _LAST_COMMA):
        source = extra.sub(lambda found: found[1] or re.sub(rb"\S", b" ", found[0]), source)
    return source


def _entries(document: Any, folder: Path) -> dict[str, Entry]:
    top = folded(document) if isinstance(document, Mapping) else {}
    if isinstance(top.get("mcp"), Mapping):  # VS Code's settings.json
        top |= folded(top["mcp"])
    servers = top.get("mcpservers", top.get("servers"))
    if not (isinstance(servers, Mapping) and all(isinstance(each, Mapping) for each in servers.values())):
        raise Error('MCP servers are given as {"mcpServers": {"NAME": {"command": "...", "args": [...]}}}.')
    enabled = {name: each for name, each in servers.items() if folded(each).get("disabled") is not True}
    if len(enabled) > limits.MCP_SERVERS:
        raise Error(f"There are over {limits.MCP_SERVERS} MCP servers. Disable those that you do not use.")
    entries = {}
    for name, given in enabled.items():
        try:
            if not (entry := _entry(given)).disabled:
                entries[name] = _expanded(entry, folder)
        except Error as error:
            raise Error(f"MCP server {name!r}: {error}") from None
    if not entries:
        raise Error("No MCP server is enabled. Add one under mcpServers.")
    return entries


def _entry(given: Mapping[str, Any]) -> Entry:
    try:
        entry = Entry.model_validate(
            {k: v for k, v in folded(given).items() if v is not None and k not in _IGNORED_KEYS}
        )
    except ValidationError as error:
        last = error.errors()[-1]
        key = next(key for key in given if last["loc"][0] in folded({key: None}))
        advice = f"There is no such key. The keys are: {_KEYS}" if last["type"] == "extra_forbidden" else last["msg"]
        raise Error(f"check its {key!r}. {advice}.") from None
    if bool(entry.command) == bool(entry.url):
        raise Error('it needs either a "command" or a "url".')
    if entry.type.lower() not in _TYPES:
        raise Error(f'the type {entry.type!r} is not supported. Use "stdio", or "http" and a url that speaks it.')
    if entry.timeout > _LONGEST:
        raise Error(f"it has a timeout of {entry.timeout:g}. Give it in seconds, at most {_LONGEST}.")
    return entry


def _expanded(entry: Entry, folder: Path) -> Entry:
    """`folder` holds the configuration."""
    variables = Variables(folder.parent if folder.name in _EDITORS else folder)
    start = variables.workspace if folder.name in _EDITORS else Path.cwd()
    filed = _read_env(start / variables.path(entry.env_file)) if entry.env_file else {}
    entry.command, entry.cwd = variables.path(entry.command), str(start / variables.path(entry.cwd))
    entry.args = [variables.path(text, bare=False) for text in entry.args]
    entry.env = filed | {key: variables.expand(text) for key, text in entry.env.items()}
    entry.url = variables.expand(entry.url)
    entry.headers = {key: variables.expand(text) for key, text in entry.headers.items()}
    for key, text in entry.headers.items():  # the HTTP client's own complaint would quote the secret
        if not re.fullmatch(r"[!-~]+(?: +[!-~]+)*", text):
            raise Error(f"the header {key!r} must be ASCII text, with no space at either end.")
    return entry


def _read_env(file: Path) -> dict[str, str]:
    with needs_extra("mcp"):
        from dotenv import dotenv_values

    try:
        values = dotenv_values(stream=io.StringIO(file.read_text("utf-8-sig")), interpolate=False)
    except (OSError, ValueError) as error:
        raise Error(f"its envFile cannot be read ({error}). Name a file of NAME=value lines in UTF-8.") from None
    return {key: value for key, value in values.items() if value is not None}
