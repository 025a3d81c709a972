"""What a rule is made of."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from otel_hermes.recording.calls import Verdict

#: Gets a field's value, or None if the result lacks it.
Condition = Callable[[Any], object]


class Rule:
    """Gives its verdict to these tools (`name` or `prefix*`) when each named field meets its condition."""

    def __init__(self, tools: str, verdict: Verdict, /, **conditions: Condition) -> None:
        self.tools, self.verdict, self.conditions = tools.split(), verdict, conditions

    def covers(self, tool: str) -> bool:
        return any(tool.startswith(name[:-1]) if name[-1] == "*" else tool == name for name in self.tools)

    def holds(self, fields: dict[str, Any]) -> bool:
        return all(condition(fields.get(name)) for name, condition in self.conditions.items())


class Says:
    """Text that opens with one of Hermes' own wordings.

    `{}` stands for any text within one line, `{...}` for any text at all, and `{a|b}` for one of these.
    """

    def __init__(self, *wordings: str) -> None:
        self.wordings = wordings

    def __call__(self, value: Any) -> bool:
        return isinstance(value, str) and any(_opens_with(value, wording) for wording in self.wordings)


def _opens_with(text: str, wording: str) -> bool:
    if not text.startswith(wording.partition("{")[0]):  # so that few patterns are ever compiled
        return False
    pattern = "(?>"
    for index, part in enumerate(re.split(r"\{(.*?)\}", wording)):
        if index % 2 == 0:
            pattern += re.escape(part)
        elif part in ("", "..."):  # each gap is in an atomic group of its own, which keeps the time linear
            pattern += ")(?>(?s:.*?)" if part else ")(?>.*?"
        else:
            pattern += f"(?:{'|'.join(map(re.escape, part.split('|')))})"
    return re.match(pattern + ")", text) is not None


def one_of(*values: Any) -> Condition:
    return values.__contains__


def has(**conditions: Condition) -> Condition:
    """An object whose own fields meet these conditions."""
    return lambda value: (
        isinstance(value, dict) and all(condition(value.get(name)) for name, condition in conditions.items())
    )


def true(value: Any) -> bool:
    return value is True


def false(value: Any) -> bool:
    return value is False


def present(value: Any) -> bool:
    return value is not None


def filled(value: Any) -> bool:
    return bool(value)


def empty(value: Any) -> bool:
    return not value


def nonzero(value: Any) -> bool:
    return type(value) is int and value != 0
