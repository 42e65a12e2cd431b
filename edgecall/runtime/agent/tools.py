"""A tool: what the model is told about it, the function behind it, and how the agent treats it."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from types import EllipsisType
from typing import TYPE_CHECKING, Any, overload

from edgecall.runtime.agent import limits, wording
from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Declaration

if TYPE_CHECKING:
    from edgecall.runtime.agent.functions import Signature


@dataclass(frozen=True, eq=False)
class Tool:
    """Made by `edgecall.tool`. It can still be called like the function that it wraps."""

    function: Callable[..., Any] | None = None  # None: the application runs the calls
    schema: dict[str, Any] | None = None  # None: read from the function's signature
    name: str = ""
    description: str = ""
    confirm: bool | str = False  # a string is the template of the question
    timeout: float | None = None  # seconds
    keywords: Sequence[str] = ()
    examples: Sequence[str] = ()
    questions: Mapping[str, str] = field(default_factory=dict)  # per argument, for when its value is missing
    reply: str = ""  # a template that answers in place of the model

    def __post_init__(self) -> None:
        demands = {
            "function": (self.function is None or callable(self.function), "a function"),
            "name": (isinstance(self.name, str), "text"),
            "description": (isinstance(self.description, str), "text"),
            "confirm": (isinstance(self.confirm, bool | str) and self.confirm != "", "true, false or a question"),
            "timeout": (self.timeout is None or _is_duration(self.timeout), "a positive number of seconds"),
            "keywords": (_is_texts(self.keywords), "a list of words"),
            "examples": (_is_texts(self.examples), "a list of requests"),
            "questions": (
                isinstance(self.questions, Mapping) and _is_texts(list(self.questions.values())),
                "a dict from an argument's name to a question",
            ),
            "reply": (isinstance(self.reply, str), "a template such as 'Timer set for {minutes} minutes.'"),
        }
        for option, (met, wanted) in demands.items():
            if not met:
                raise Error(f"Tool {self.name!r}: `{option}` must be {wanted}, not {getattr(self, option)!r:.80}.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.function is None:
            raise Error(f"Tool {self.name!r} has no function. Give it one with edgecall.tool(schema, function=...).")
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Tool:
        """Binds a decorated method to its object."""
        bind = getattr(self.function, "__get__", None)
        return replace(self, function=bind(instance, owner)) if bind else self

    @cached_property
    def signature(self) -> Signature | None:
        """The function's typed parameters, unless the tool came with a schema."""
        if self.schema is not None or self.function is None:
            return None
        from edgecall.runtime.agent.functions import Signature  # pydantic is slow to import

        return Signature(self.name, self.function)

    @cached_property
    def declaration(self) -> Declaration:
        """The tool as the model sees it."""
        parts = [self.description or (self.signature.description if self.signature else "")]
        if self.keywords:
            parts.append(f"Keywords: {', '.join(self.keywords)}.")
        if self.examples:
            parts.append("Examples: " + ", ".join(f'"{example}"' for example in self.examples) + ".")
        schema = self.signature.schema if self.signature else self.schema
        return Declaration(self.name, " ".join(filter(None, parts)), schema or None)

    def question(self, argument: str) -> str:
        """What to ask when an argument has no usable value."""
        return self.questions.get(argument) or wording.question(argument, self.declaration.shape.properties[argument])

    def check_wording(self) -> None:
        """Refuses questions and templates that could never be used."""
        arguments = self.declaration.shape.properties
        wording.fields(self.reply)
        asked = wording.fields(self.confirm) if isinstance(self.confirm, str) else []
        for name in [*self.questions, *asked]:
            if name not in arguments:
                raise Error(
                    f"Tool {self.name!r} has no argument {name!r} to ask about. It has: {', '.join(arguments)}."
                )


OPTIONS = tuple(option.name for option in fields(Tool) if option.name != "schema")
Source = Tool | Callable[..., Any] | Mapping[str, Any]


@overload
def tool(source: Source, /, **options: Any) -> Tool: ...
@overload
def tool(**options: Any) -> Callable[[Source], Tool]: ...
def tool(source: Source | EllipsisType = ..., /, **options: Any) -> Tool | Callable[[Source], Tool]:
    """A function or a dict as a tool, with any of `Tool`'s fields as options. It is a decorator too."""
    if unknown := options.keys() - OPTIONS:
        raise Error(f"A tool has no option {min(unknown)!r}. The options are: {', '.join(OPTIONS)}.")
    if source is ...:
        return lambda function: tool(function, **options)
    if isinstance(source, Tool):
        return replace(source, **options) if options else source
    if isinstance(source, Mapping):
        return Tool(**_read_dict(source) | options)
    if not callable(source):
        raise Error(f"A tool is a function or a dict with a name and parameters, not {source!r:.80}.")
    name = getattr(getattr(source, "func", source), "__name__", "")  # `func` is a functools.partial's
    if not options.get("name") and not name.isidentifier():
        raise Error(f"{source!r} has no name. Give it one with edgecall.tool(function, name='...').")
    return replace(Tool(source, name=name), **options)


def as_tools(sources: Any) -> list[Tool]:
    """The tools in a list, in which Gemini's `functionDeclarations` groups are opened."""
    if isinstance(sources, str | bytes | Mapping) or not hasattr(sources, "__iter__"):
        raise Error(f"`tools` must be a list, not {sources!r:.80}. To read a file, use edgecall.load_tools(path).")
    found = list(itertools.islice(_opened(sources), limits.LISTED_TOOLS + 1))
    if len(found) > limits.LISTED_TOOLS:
        raise Error(f"There are over {limits.LISTED_TOOLS:,} tools. Keep only those that you use.")
    return [tool(each) for each in found]


def _opened(sources: Iterable[Any]) -> Iterator[Any]:
    for source in sources:
        group = folded(source).get("functiondeclarations") if isinstance(source, Mapping) else None
        yield from group if isinstance(group, list) else [source]


def check_together(tools: Sequence[Tool]) -> None:
    """Refuses tools that cannot serve one agent. No schema is read once they are known to be too large."""
    if len(tools) > limits.TOOLS:
        raise Error(f"There are {len(tools):,} tools, over the limit of {limits.TOOLS}. Split them among agents.")
    size = 0
    for each in tools:
        size += len(each.declaration.description) + each.declaration.shape.size
        if size > limits.TOOL_CHARACTERS:
            raise Error(
                f"Written out in full, the tools have over {limits.TOOL_CHARACTERS:,} characters. "
                "Simplify them, or split them among agents."
            )
        each.check_wording()


def folded(entry: Mapping[str, Any]) -> dict[str, Any]:
    """A dict whose keys are the same in camelCase, snake_case and capitals."""
    return {str(key).strip().replace("_", "").lower(): value for key, value in entry.items()}


_SCHEMA_KEYS = ("parameters", "parametersjsonschema", "inputschema")
# What OpenAI, Gemini, MCP and Anthropic put beside a declaration that has no bearing on a call.
_IGNORED_KEYS = {
    *("strict", "deferloading", "response", "responsejsonschema", "behavior"),
    *("title", "annotations", "outputschema", "icons", "execution", "meta"),
    *("cachecontrol", "inputexamples", "allowedcallers", "eagerinputstreaming"),
}


def _read_dict(source: Mapping[str, Any]) -> dict[str, Any]:
    """`Tool`'s fields from a declaration in OpenAI's, Gemini's, MCP's or Anthropic's form."""
    entry = folded(source)
    if isinstance(entry.get("function"), Mapping):
        entry.update(folded(entry.pop("function")))
    entry = {key: value for key, value in entry.items() if value is not None and key not in _IGNORED_KEYS}
    if (kind := str(entry.pop("type", "function"))).strip().lower() not in ("function", "custom", "tool"):
        raise Error(f'A tool is of type {kind!r:.60}, which edgecall cannot call. Make it a "function" or remove it.')
    if not entry.get("name"):
        raise Error(f'The tool {dict(source)!r:.120} has no name. Give it "name", "description" and "parameters".')
    schemas = [entry.pop(key) for key in _SCHEMA_KEYS if key in entry]
    if len(schemas) > 1 or not all(isinstance(schema, dict) for schema in schemas):
        raise Error(f'Tool {entry["name"]!r}: give "parameters" once, as a JSON Schema object.')
    if unknown := entry.keys() - OPTIONS:
        known = ", ".join(["parameters", *OPTIONS])
        raise Error(f"Tool {entry['name']!r} has the unknown key {min(unknown)!r}. The keys are: {known}.")
    return entry | {"schema": schemas[0] if schemas else {}}


def _is_texts(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _is_duration(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < float("inf")
