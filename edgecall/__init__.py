"""Turn a person's words into function calls, on the device."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# onnxruntime reads this once, as it is imported, and a user's tools may import it before a model is loaded.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from edgecall.runtime.agent.agent import Agent as Agent
    from edgecall.runtime.agent.chat import Chat as Chat
    from edgecall.runtime.agent.eventloop import to_thread as to_thread
    from edgecall.runtime.agent.files import load_tools as load_tools
    from edgecall.runtime.agent.records import Reply as Reply
    from edgecall.runtime.agent.results import Result as Result
    from edgecall.runtime.agent.tools import Tool as Tool
    from edgecall.runtime.agent.tools import tool as tool
    from edgecall.runtime.contract import Sampling as Sampling
    from edgecall.runtime.errors import Cancelled as Cancelled
    from edgecall.runtime.errors import Error as Error
    from edgecall.runtime.errors import TooLong as TooLong
    from edgecall.runtime.model.model import Model as Model
    from edgecall.runtime.model.model import load as load
    from edgecall.runtime.wire.records import Call as Call
    from edgecall.serve.mcp.tools import mcp_tools as mcp_tools

# Names resolve on first use, so that `edgecall --help` does not wait for numpy and onnxruntime.
_HOMES = {
    "Agent": "runtime.agent.agent",
    "Call": "runtime.wire.records",
    "Cancelled": "runtime.errors",
    "Chat": "runtime.agent.chat",
    "Error": "runtime.errors",
    "Model": "runtime.model.model",
    "Reply": "runtime.agent.records",
    "Result": "runtime.agent.results",
    "Sampling": "runtime.contract",
    "TooLong": "runtime.errors",
    "Tool": "runtime.agent.tools",
    "load": "runtime.model.model",
    "load_tools": "runtime.agent.files",
    "mcp_tools": "serve.mcp.tools",
    "to_thread": "runtime.agent.eventloop",
    "tool": "runtime.agent.tools",
}
__all__ = sorted(_HOMES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgecall' has no attribute {name!r}")
    return getattr(import_module(f"edgecall.{_HOMES[name]}"), name)
