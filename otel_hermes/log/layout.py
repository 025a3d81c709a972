"""The log's file names."""

from __future__ import annotations

import re
import time

#: One of our own files. Users may have compressed it since.
DAY_FILE = re.compile(r"(?P<kind>tools|runs)-(?P<day>\d{4}-\d\d-\d\d)\.jsonl(?P<gz>\.gz)?")


def day_of(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(epoch_seconds))


def file_name(kind: str, day: str) -> str:
    return f"{kind}-{day}.jsonl"
