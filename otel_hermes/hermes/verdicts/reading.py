"""A result's top-level fields."""

from __future__ import annotations

import json
from typing import Any

#: Unlike msgspec, this takes NaN, lone surrogates, and a hint after the JSON.
_lenient = json.JSONDecoder(strict=False)


def is_json_object(text: str) -> bool:
    """Whether it begins like one."""
    return text[:64].lstrip()[:1] == "{"


def fields_of(result: Any) -> dict[str, Any]:
    """Text that is no JSON object has the one field `plain_text`."""
    if not isinstance(result, str):
        return result if isinstance(result, dict) else {}
    return leading_object(result)[0] if is_json_object(result) else {"plain_text": result}


def leading_object(text: str) -> tuple[dict[str, Any], str]:
    """The JSON object that the text begins with, and the rest."""
    try:
        fields, end = _lenient.raw_decode(text := text.lstrip())
    except (ValueError, RecursionError):
        return {}, text
    return fields, text[end:]
