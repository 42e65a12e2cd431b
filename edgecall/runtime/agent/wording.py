"""The sentences that the agent says without the model, and the few words that it understands without it."""

import json
import logging
import re
import string
from collections.abc import Iterable, Mapping
from typing import Any

from edgecall.runtime.errors import Error
from edgecall.runtime.wire.records import Call
from edgecall.runtime.wire.schema import Shape

log = logging.getLogger("edgecall")

DECLINED = "Sorry, I am not sure what to do, so I did not do it."
VETOED = "Sorry, I am not allowed to do that."
REFUSED = "All right, I did not do it."
EXPIRED = "That question has expired, so I did not do it. Please ask again."

_YES = "yes|yeah|yep|y|ok|okay|sure|confirm|confirmed|go ahead|do it|ja|oui|sí|si|sim|да|是|是的|好|好的|はい|네|예"
_NO = (
    "no|nope|n|cancel|stop|(?:don t|do not)(?: do it)?|never mind|nevermind|nein|non|não|нет|不|不要|取消|いいえ|아니요"
)
_POLITE = "please|thanks|thank you"
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "over", "maximum": "at most", "exclusiveMaximum": "under"}


def consent(text: str) -> bool | None:
    """True for a plain yes and False for a plain no. Anything more, such as "yes, but later", is neither."""
    words = re.sub(r"[\s.,!'’。，！]+", " ", text.casefold()).strip() + " "
    for answer, phrases in ((True, _YES), (False, _NO)):
        if re.fullmatch(f"(?:please )?(?:(?:{phrases}) ){{1,3}}(?:(?:{_POLITE}) )?", words):
            return answer
    return None


def spoken(name: str) -> str:
    """An identifier as words: `setLight` and `set_light` are "set light"."""
    return re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def action(call: Call) -> str:
    """A call in words, with every value quoted so that none can pass for another argument."""
    values = ", ".join(
        f"{spoken(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in call.arguments.items()
    )
    return f"{spoken(call.name)} ({values})" if values else spoken(call.name)


def actions(calls: Iterable[Call]) -> str:
    return " and ".join(map(action, calls))


def question(argument: str, shape: Shape) -> str:
    """The question for a missing value, when the tool has none of its own."""
    hint = ", ".join(map(str, shape.enum)) if 0 < len(shape.enum) <= 8 else shape.description.rstrip(".")
    return f"What should I use for “{spoken(argument)}”?" + (f" ({hint})" if hint else "")


def unusable(value: Any, shape: Shape) -> str:
    """Why we ask for a value that was given."""
    bounds = [f"{words} {shape.keywords[key]}" for key, words in _BOUNDS.items() if key in shape.keywords]
    shown = json.dumps(value, ensure_ascii=False)
    sentence = f"I cannot use {shown if len(shown) <= 60 else 'that value'}"
    return f"{sentence}: it must be {' and '.join(bounds)}." if bounds else f"{sentence}."


def fields(template: str) -> list[str]:
    """The names that a template such as "Set to {degrees:.0f}." needs."""
    try:
        found = [field for _, field, _, _ in string.Formatter().parse(template) if field is not None]
    except ValueError as error:
        raise Error(f"The template {template!r} is malformed: {error}. Write a literal brace twice.") from None
    for field in found:
        if not re.fullmatch(r"[^\W\d][\w -]*(\[[^]]+\])*", field):
            raise Error(f"The template {template!r} has the field {{{field}}}. Use {{name}} or {{name[key]}}.")
    return [field.partition("[")[0] for field in found]


def fill(template: str, values: Mapping[str, Any]) -> str | None:
    """The template with these values, whose own braces mean nothing; or None if it needs one that is not there."""
    try:
        return _Filler().vformat(template, (), {key: value for key, value in values.items() if value is not None})
    except (LookupError, TypeError, ValueError) as error:
        log.warning("The template %r could not be filled (%s).", template, type(error).__name__)
        return None


class _Filler(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, list):
            return ", ".join(self.format_field(item, format_spec) for item in value)
        return format(value, format_spec)
