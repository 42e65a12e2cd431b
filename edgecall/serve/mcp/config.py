"""The `mcpServers` JSON that MCP's hosts share."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StrictBool, ValidationError

from edgecall.runtime.agent.files import parse_json, reading
from edgecall.runtime.agent.tools import folded
from edgecall.runtime.errors import Error
from edgecall.serve import limits

Config = str | os.PathLike[str] | Mapping[str, Any]


class Entry(BaseModel):
    """One server. Its keys are read without regard to case or underscores."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "streamable-http", "streamableHttp"] | None = Field(
        None, validation_alias=AliasChoices("type", "transport", "transporttype")
    )
    description: str = ""
    disabled: bool = False
    timeout: float = Field(limits.TOOL_SECONDS, gt=0)  # seconds: to start, and for each call
    allow: StrictBool | list[str] = Field([], validation_alias=AliasChoices("autoapprove", "alwaysallow"))
    include: list[str] | None = Field(None, validation_alias="includetools")
    exclude: list[str] = Field([], validation_alias=AliasChoices("excludetools", "disabledtools"))


_KEYS = "command, args, env, cwd, url, headers, type, disabled, timeout, autoApprove, includeTools, excludeTools"
_VARIABLE = re.compile(r"\$\{(?:env:)?(?P<name>[^}]*?)(?::-(?P<default>[^}]*))?\}")
_LONGEST = 900  # seconds. Some hosts count in milliseconds, and their 5000 must not pass for an hour and more.


def read_config(config: Config) -> dict[str, Entry]:
    """The servers that are not disabled, from a file or from what it would hold."""
    if isinstance(config, Mapping):
        return _entries(config)
    with reading(Path(config).expanduser()) as source:
        return _entries(parse_json(source))


def _entries(document: Any) -> dict[str, Entry]:
    top = folded(document) if isinstance(document, Mapping) else {}
    servers = top.get("mcpservers", top.get("servers"))
    if not (isinstance(servers, Mapping) and all(isinstance(each, Mapping) for each in servers.values())):
        raise Error('MCP servers are given as {"mcpServers": {"NAME": {"command": "...", "args": [...]}}}.')
    enabled = {name: folded(each) for name, each in servers.items() if folded(each).get("disabled") is not True}
    entries = {name: entry for name, each in enabled.items() if not (entry := _entry(name, each)).disabled}
    if not entries:
        raise Error("No MCP server is enabled. Add one under mcpServers.")
    return entries


def _entry(name: str, given: dict[str, Any]) -> Entry:
    try:
        entry = Entry.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[-1]
        advice = f"There is no such key. The keys are: {_KEYS}" if first["type"] == "extra_forbidden" else first["msg"]
        raise Error(f"MCP server {name!r}, key {first['loc'][0]!r}: {advice}.") from None
    if bool(entry.command) == bool(entry.url):
        raise Error(f'MCP server {name!r} needs either a "command" or a "url".')
    if entry.timeout > _LONGEST:
        raise Error(f"MCP server {name!r} has a timeout of {entry.timeout:g}. Give it in seconds, at most {_LONGEST}.")
    # Not in `args`, where a shell or a proxy expects to find the variables of `env` unexpanded.
    entry.url = _expanded(name, entry.url)
    for values in (entry.env, entry.headers):
        values.update({key: _expanded(name, text) for key, text in values.items()})
    for key, text in entry.headers.items():  # the HTTP client's own complaint would quote the secret
        if not re.fullmatch(r"[!-~]+(?: +[!-~]+)*", text):
            raise Error(f"MCP server {name!r}: the header {key!r} must be ASCII text, with no space at either end.")
    return entry


def _expanded(server: str, text: str) -> str:
    """Text with each `${NAME}` replaced, so that a secret need not stand in the file."""

    def value(found: re.Match[str]) -> str:
        if (given := os.environ.get(found["name"], found["default"])) is None:
            raise Error(f"MCP server {server!r} needs the environment variable {found['name']!r}. Set it.")
        return str(given)

    return _VARIABLE.sub(value, text)
