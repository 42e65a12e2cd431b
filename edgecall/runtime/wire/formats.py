"""The wire format of a model: its prompts, its grammar and its parser."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgecall.runtime.contract import Prompt
from edgecall.runtime.errors import Error
from edgecall.runtime.text import SPELLINGS
from edgecall.runtime.wire import native, prompted
from edgecall.runtime.wire.automaton import State, start
from edgecall.runtime.wire.grammar import rules
from edgecall.runtime.wire.native import TRIGGER
from edgecall.runtime.wire.parser import Parser
from edgecall.runtime.wire.records import Declaration, Message, Turn
from edgecall.runtime.wire.syntax import NATIVE, PROMPTED, Syntax

__all__ = ["MODES", "TRIGGER", "Format", "format_for"]

MODES = ("auto", "required", "none")


@dataclass(frozen=True)
class Format:
    """Holds no state, so threads can share it."""

    layout: str
    syntax: Syntax

    def render(self, messages: Sequence[Message], tools: Sequence[Declaration], *, generation: bool = True) -> Prompt:
        """The prompt for a transcript. With `generation`, it ends where the model is to write."""
        if self.syntax.native:
            return native.render(messages, tools, generation)
        return prompted.render(self.layout, messages, tools, generation)

    def grammar(self, tools: Sequence[Declaration], choice: str = "auto", parallel: bool = True) -> State:
        """The constraint on one output.

        `choice` is one of `MODES`, or else the name of the tool that must be called. The prompted format has one call
        a turn, whatever `parallel` is.
        """
        offered = {tool.name: tool.shape for tool in tools}
        if len(offered) < len(tools):
            names = [tool.name for tool in tools]
            raise Error(f"Two tools are named {max(offered, key=names.count)!r}. Rename one.")
        if choice not in MODES:
            if choice not in offered:
                raise Error(f"tool_choice {choice!r:.140} names no tool. Use one of: {', '.join([*MODES, *offered])}.")
            offered, choice = {choice: offered[choice]}, "required"
        if choice == "required" and not offered:
            raise Error("tool_choice is 'required', but there are no tools. Give a tool, or use 'auto'.")
        return start((rules(self.syntax, reading=False).turn, tuple(offered.items()), choice, parallel))

    def parse(self, output: bytes, tools: Sequence[Declaration]) -> Turn:
        """An output, up to its first stop. Names and arguments are as the model gave them: validate before running."""
        return Parser(self.syntax, output, tools).turn()

    def prose(self, output: bytes, tools: Sequence[Declaration] = ()) -> bytes:
        """The start of a partial output that is surely prose. It only grows, and may end inside a character."""
        return Parser(self.syntax, output, tools).prose()


def format_for(layout: str, native: bool) -> Format:
    """The format for a model's turn layout and vocabulary."""
    if layout not in SPELLINGS or (native and layout != "gemma"):
        kind = "native" if native else "prompted"
        raise Error(f"There is no {kind} format for the turn layout {layout!r}. Export the bundle again.")
    return Format(layout, NATIVE if native else PROMPTED)
