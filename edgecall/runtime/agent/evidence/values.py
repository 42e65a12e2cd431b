"""Evidence for a value of any type."""

import itertools
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from edgecall.runtime.agent.evidence import booleans, choices, quantities, texts
from edgecall.runtime.agent.evidence.slots import Slot, Support
from edgecall.runtime.agent.evidence.source import Source
from edgecall.runtime.agent.language.amounts import UNITS
from edgecall.runtime.wire.relevance import stem


def support(source: Source, slot: Slot, value: Any, chance: float) -> Support | None:
    """What the words give in place of a value that the model wrote with this chance. It takes the words that it uses.

    Raises:
        choices.Contradicted: They give its opposite.
    """
    if isinstance(value, list):
        items = [support(source, slot.item, item, chance) for item in value]
        if slot.item.shape.enum or (slot.item.free_text and not slot.required):
            # One item that was made up does not cost the user the others.
            items = [item for item in items if item]
        found = _whole(items, list) if items else None
    elif isinstance(value, dict):
        found = _object(source, slot, value, chance)
    elif isinstance(value, bool):
        found = booleans.support(source, slot, value, chance) or _learnt(source, slot, value)
    elif isinstance(value, int | float):
        found = quantities.support(source, slot, value) or _learnt(source, slot, value)
    elif value in slot.shape.enum and isinstance(value, str):
        found = choices.support(source, slot, value, chance) or _learnt(source, slot, value)
        found = found or _retyped(source, slot, value, chance)
    elif isinstance(value, str):
        found = texts.support(source, slot, value, chance)
    else:
        found = Support(None)
    return _take(source, found) or (Support(value) if value == slot.shape.default else None)


def find(source: Source, slot: Slot, *, by_name: bool = False) -> Support | None:
    """The value that the words give without the model's help, where they leave no choice. It takes those words."""
    if slot.numeric:
        return _take(source, quantities.find(source, slot, by_name=by_name))
    if slot.free_text:
        return _take(source, texts.find(source, slot, by_name=by_name))
    if slot.shape.type == "boolean":
        return None if by_name else booleans.truth(source, slot)
    return _take(source, choices.find(source, slot, by_name=by_name))


def measured(source: Source, slot: Slot, given: Mapping[str, Any]) -> dict[str, Support]:
    """A number and its unit, if they are two of the `given` values and one amount gives both. It takes the words."""
    units = [key for key, value in given.items() if slot.member(key).names_a_unit and str(value).lower() in UNITS]
    for unit, key in itertools.product(units[:1], given):
        if slot.member(key).numeric and (found := quantities.in_unit(source, given[key], UNITS[given[unit].lower()])):
            source.taken |= found.words
            return {key: found, unit: found._replace(value=given[unit])}
    return {}


def in_order(slot: Slot, values: Mapping[str, Any], chances: Mapping[str, float]) -> list[str]:
    """The keys in the order in which their values take words. A boolean's words must lie outside all the others."""
    has_prose = any(each.prose for each in slot.members)

    def rank(key: str) -> tuple[int, bool, float, bool]:
        value, member = values[key], slot.member(key)
        kind = 3 if isinstance(value, bool) else 2 if isinstance(value, int | float) else 1
        name = isinstance(value, str) and value.istitle() and value.count(" ") < 2 and not member.prose
        first = bool(member.shape.enum) and kind == 1 and not has_prose
        return 0 if first else kind, not name, -chances.get(key, 1), member.prose

    return sorted(values, key=rank)


def _retyped(source: Source, slot: Slot, value: str, chance: float) -> Support | None:
    """A choice that is a boolean or a count in quotation marks."""
    found = None
    if value.lower() in ("true", "false"):
        found = booleans.support(source, slot, value.lower() == "true", chance)
    elif re.fullmatch("[0-9]{1,9}", value):
        found = quantities.support(source, slot, int(value))
    return found and found._replace(value=value)


def _learnt(source: Source, slot: Slot, value: Any) -> Support | None:
    """A word that stood for this value in fine-tuning, as "selfie" may for a camera. A value that is spelt out wins."""
    cues = {stem(word) for word in source.learnt.get(slot.holding(value), ())}
    at = source.nearest(at for at, word in source.free_words() if word.stem in cues)
    if at is None or find(replace(source, taken=set(source.taken)), slot):
        return None
    return Support(value, frozenset([at]))


def _object(source: Source, slot: Slot, value: dict[str, Any], chance: float) -> Support | None:
    pair = measured(source, slot, value)
    found = {
        key: pair.get(key) or support(source, slot.member(key), value[key], chance) for key in in_order(slot, value, {})
    }
    keys = [key for key in value if found[key] or slot.member(key).required]
    return _whole([found[key] for key in keys], lambda values: dict(zip(keys, values, strict=True))) if keys else None


def _whole(parts: list[Support | None], make: Callable[[list[Any]], Any]) -> Support | None:
    found = [part for part in parts if part]
    if len(found) < len(parts):
        return None
    return Support(make([part.value for part in found]), frozenset[int]().union(*(part.words for part in found)))


def _take(source: Source, found: Support | None) -> Support | None:
    if found:
        source.taken |= found.words
    return found
