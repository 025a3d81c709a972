"""The result of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    status: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str
    fix: str = ""
