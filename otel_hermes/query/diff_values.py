"""What differs between two values: JSON by structure, also inside strings, and text by line."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

from otel_hermes.query import alignment
from otel_hermes.query.text_diff import changed_lines

#: In place of a value that one side does not have.
ABSENT: Any = object()
#: How many rows, and how many of their fields, are looked at to find the field that identifies a row.
_SAMPLED_ROWS, _SAMPLED_FIELDS = 50, 12

_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_readable_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@dataclass
class Change:
    #: Where, such as `result.rows[2].price`.
    path: str
    #: Diff lines, each beginning with `-`, `+`, `@` or a blank.
    lines: list[str]


def changes(path: str, a: Any, b: Any) -> list[Change]:
    found: list[Change] = []
    _compare(path, a, b, found)
    return found


def fingerprint(value: Any) -> str:
    """Equal only for values that have no changes. Unlike `==`, it tells true from 1."""
    return _sorted_json(value) if isinstance(value, (dict, list)) else repr(value)


def unfolded(value: Any) -> Any:
    """The object or list that a string spells in JSON. Any other value as it is."""
    if isinstance(value, str) and value[:64].lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _compare(path: str, a: Any, b: Any, found: list[Change]) -> None:
    if isinstance(a, str) and isinstance(b, str):
        if a != b:
            found += _text_changes(path, a, b)
    elif isinstance(a, dict) and isinstance(b, dict):
        for key in {**a, **b}:
            _compare(f"{path}.{key}", a.get(key, ABSENT), b.get(key, ABSENT), found)
    elif isinstance(a, list) and isinstance(b, list):
        _compare_lists(path, a, b, found)
    elif a is ABSENT:
        if b is not ABSENT:
            found.append(Change(path, ["+ " + _shown(b)]))
    elif b is ABSENT:
        found.append(Change(path, ["- " + _shown(a)]))
    elif (a != b or isinstance(a, bool) != isinstance(b, bool)) and not (a != a and b != b):
        found.append(Change(path, ["- " + _shown(a), "+ " + _shown(b)]))


def _shown(value: Any) -> str:
    return str(value) if type(value) is int else _readable_json(value)


def _text_changes(path: str, a: str, b: str) -> list[Change]:
    if (x := unfolded(a)) is not a and (y := unfolded(b)) is not b:
        with suppress(RecursionError):  # JSON that nests too deep is text
            return changes(path, x, y)
    return [Change(path, changed_lines(a, b))]


def _compare_lists(path: str, a: list[Any], b: list[Any], found: list[Change]) -> None:
    """An item has its index in the first list or, if it is new, in the second."""
    if len(a) == 1 == len(b):
        return _compare(f"{path}[0]", a[0], b[0], found)
    old, new = list(map(fingerprint, a)), list(map(fingerprint, b))
    if old == new:
        return
    pairs: Iterable[alignment.Pair]
    if (name := _identifying_field(a, b)) is None:
        pairs = chain.from_iterable(zip_longest(*gap) for gap in alignment.gaps(old, new))
    else:
        left, right = (
            list(zip(whole, _column(rows, name), strict=True)) for whole, rows in ((old, a), (new, b))
        )
        pairs = alignment.pairs(left, right)
    for i, j in pairs:
        if i is None or j is None or old[i] != new[j]:
            x, y = ABSENT if i is None else a[i], ABSENT if j is None else b[j]
            _compare(f"{path}[{j if i is None else i}]", x, y, found)


def _fields(row: Any) -> dict[Any, Any]:
    return row if isinstance(row, dict) else dict(enumerate(row)) if isinstance(row, list) else {}


def _column(rows: list[Any], name: Hashable) -> list[str]:
    return [fingerprint(_fields(row).get(name)) for row in rows]


def _identifying_field(a: list[Any], b: list[Any]) -> Hashable:
    """The field by which a changed row is best found again: the rows that it joins agree the most."""

    def agreement(name: Hashable) -> int:
        column = _column(b, name)
        counts, rows = Counter(column), dict(zip(column, b, strict=True))
        return sum(
            _fields(rows[key]).get(field, ABSENT) == value
            for row, key in zip(sample, _column(sample, name), strict=True)
            if counts[key] == 1
            for field, value in _fields(row).items()
        )

    sample = a[:: len(a) // _SAMPLED_ROWS + 1]
    names = Counter(name for row in sample for name in _fields(row))
    return max((name for name, _ in names.most_common(_SAMPLED_FIELDS)), key=agreement, default=None)
