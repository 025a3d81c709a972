"""Hides what stands under a secret's name in a dict, as the rules do in the dict's JSON."""

from __future__ import annotations

from typing import Any

from otel_hermes.content.names import Secrecy, secrecy
from otel_hermes.content.rules import MARK
from otel_hermes.content.values import is_secret, is_secret_member

_VALUE_KEYS = ("value", "Value", "ParameterValue")
_NAME_KEYS = ("name", "key", "Name", "Key", "ParameterKey")
#: Without one of these or a secret's name among its keys, a dict has nothing to hide.
TELLING_KEYS = frozenset((*_VALUE_KEYS, "apiVersion"))


def hide(mapping: dict[Any, Any], key: str, item: Any) -> Any:
    """`item`, which is plain JSON, less its secrets. It is the same object if it has none."""
    name, level = key, secrecy(key)
    if key in _VALUE_KEYS:  # as in {"name": "DB_PASSWORD", "value": ...}
        name = max((_text(mapping, each) for each in _NAME_KEYS), key=secrecy)
        level = Secrecy.PASSWORD if _text(mapping, "Type") == "SecureString" else secrecy(name)
    elif key in ("data", "stringData") and "apiVersion" in mapping and _text(mapping, "kind") == "Secret":
        name, level = "", Secrecy.PASSWORD
    if not level:
        return item
    if type(item) in (str, int, float):
        return MARK if is_secret(str(item), name, level) else item
    hidden = _hide_inside(item, (), name, level)
    return item if hidden == item else hidden


def _hide_inside(item: Any, keys: tuple[str, ...], name: str, level: Secrecy) -> Any:
    if type(item) is list:
        return [_hide_inside(each, keys, name, level) for each in item]
    if type(item) is dict:
        hidden: dict[str, Any] = {}
        for inner, each in item.items():
            shown = MARK if name and is_secret(inner, name, Secrecy.FAINT) else inner
            hidden[f"{shown} ({len(hidden)})" if shown in hidden else shown] = _hide_inside(
                each, (*keys, inner), name, level
            )
        return hidden
    return (
        MARK if type(item) in (str, int, float) and is_secret_member(str(item), keys, name, level) else item
    )


def _text(mapping: dict[Any, Any], key: str) -> str:
    value = mapping.get(key)
    return value if type(value) is str else ""
