"""Takes out of a record what differs from one run to the next, and keeps the rest, order included."""

import json
import re

#: Ids get a number at their first appearance, so that a snapshot still shows what refers to what.
_ID = re.compile(r"\b(?:[0-9a-f]{32}|[0-9a-f]{16}|\d{8}_\d{6}_[0-9a-f]{6}|stream-[0-9a-f-]{36})\b")
_MEASURED = re.compile(r"(?:_at|_ms|_seconds|time_to_first_chunk)$|^(?:pid|cwd|python|otel_hermes)$")
#: These tools put times, paths and ids of their own in their results.
_VOLATILE_RESULT = re.compile(r'"(?:tool_calls_made|delegation_id|total_duration_seconds)"')


class Masks:
    def __init__(self):
        self._ids = {}

    def line(self, value):
        """One line of JSON."""
        text = json.dumps(self._masked(value), ensure_ascii=False)
        return _ID.sub(lambda found: f"<id {self._ids.setdefault(found[0], len(self._ids))}>", text)

    def _masked(self, value, key=""):
        if value is not None and _MEASURED.search(key):
            return f"<{type(value).__name__}>"
        if isinstance(value, dict):
            return {name: self._masked(item, name) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(item) for item in value]
        if isinstance(value, str) and _VOLATILE_RESULT.search(value):
            return "<result>"
        if isinstance(value, str) and len(value) > 600:
            return f"{value[:60]}<{len(value) - 120} more>{value[-60:]}"
        return value
