"""LangGraph's conditions on values and namespaces. Payloads are encrypted on the server, so they are applied here."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def value_matches(value: Any, wanted: Any) -> bool:
    """A mapping names fields and operators that must all hold. Anything else must be equal."""
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(value_matches, value, wanted))
    if not isinstance(wanted, Mapping):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_holds(name, value, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(value_matches(_field(value, name), part) for name, part in wanted.items())


def _field(value: Any, name: str) -> Any:
    """A name with dots is also a path into the value, as in LangGraph's SQLite store."""
    if not isinstance(value, dict):
        return None
    first, dot, rest = name.partition(".")
    return _field(value.get(first), rest) if dot and name not in value else value.get(name)


def _holds(name: str, value: Any, operand: Any) -> bool:
    if name not in OPERATORS:
        raise ValueError(f"{name} is not a filter operator; use one of {', '.join(OPERATORS)}.")
    try:
        return OPERATORS[name](value, operand)
    except TypeError:  # The field is missing, or cannot be ordered against the operand.
        return False


def namespace_matches(namespace: tuple[str, ...], rule: MatchCondition) -> bool:
    if (spare := len(namespace) - len(rule.path)) < 0:
        return False
    labels = namespace if rule.match_type == "prefix" else namespace[spare:]
    return all(wanted in ("*", label) for wanted, label in zip(rule.path, labels, strict=False))
