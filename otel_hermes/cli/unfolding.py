"""Lays JSON out for a person: JSON inside a string is unfolded, and line breaks are real."""

from __future__ import annotations

import json
import textwrap
from decimal import Decimal
from typing import Any

_DEEPEST = 40


def laid_out(value: Any) -> str:
    """Plain text stays as it is."""
    value = _parsed(value)
    return value if isinstance(value, str) else _laid_out(value, "")


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value, parse_float=Decimal, object_pairs_hook=_with_all_keys)
        except (ValueError, ArithmeticError, RecursionError):
            pass
    return value


def _with_all_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key repeats")
    return members


def _laid_out(value: Any, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, str) and "\n" in value:
        return f'"""\n{textwrap.indent(value.removesuffix(chr(10)), inner)}\n{indent}"""'
    if isinstance(value, Decimal):
        return str(value)
    if not value or not isinstance(value, dict | list) or len(indent) > 2 * _DEEPEST:
        return json.dumps(value, ensure_ascii=False, default=float)
    if isinstance(value, list):
        rows, ends = [_laid_out(_parsed(item), inner) for item in value], "[]"
    else:
        rows = [
            f"{json.dumps(k, ensure_ascii=False)}: {_laid_out(_parsed(v), inner)}" for k, v in value.items()
        ]
        ends = "{}"
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(rows) + f"\n{indent}{ends[1]}"
