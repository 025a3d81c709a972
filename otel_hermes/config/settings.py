"""The OTEL_HERMES_* variables. A bad value is named, and gets the choice that exposes and deletes least."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from otel_hermes.base import guard
from otel_hermes.config import typed_tags
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import redactor_for
from otel_hermes.model.capture import CAPTURES, Capture
from otel_hermes.model.fields import NAME_BYTES

Complain = Callable[[str], None]

_OFF = ("off", "false", "0", "none")
_ON = ("on", "true", "1")
_GENAI_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


@dataclass(frozen=True)
class Settings:
    capture: Capture
    #: None if unset. Empty if set to something unusable: spans then go to no endpoint at all.
    endpoint: str | None
    model_spans: bool
    log: Path | None
    log_capture: Capture
    log_max_bytes: float
    tags: Mapping[str, str]


def warn(complaint: str) -> None:
    guard.warn_once(complaint, complaint)


def read(variables: Mapping[str, str], home: Path, complain: Complain | None = None) -> Settings:
    reader = _Reader(variables, complain or warn)
    capture: Capture = "arguments"
    if genai := reader.text(_GENAI_CAPTURE).lower():
        capture = "all" if genai in ("true", "span_only", "span_and_event") else "none"
    return Settings(
        capture=reader.capture("OTEL_HERMES_CAPTURE", capture),
        endpoint=reader.endpoint("OTEL_HERMES_ENDPOINT"),
        model_spans=reader.switch("OTEL_HERMES_MODEL_SPANS"),
        log=reader.folder("OTEL_HERMES_LOG", default_log(home)),
        log_capture=reader.capture("OTEL_HERMES_LOG_CAPTURE", "all"),
        log_max_bytes=reader.megabytes("OTEL_HERMES_LOG_MAX_MB", 1024) * 2**20,
        tags=reader.tags("OTEL_HERMES_TAGS"),
    )


def is_read_for_each_run(name: str) -> bool:
    """The other variables are read when the first run exports to an endpoint."""
    chooses_target = name.endswith(("_ENDPOINT", "_PROTOCOL", "_HEADERS", "_EXPORTER", "_SDK_DISABLED"))
    return chooses_target or name.startswith("OTEL_HERMES_") or name == _GENAI_CAPTURE


def default_log(home: Path) -> Path:
    return home / "otel-hermes"


@dataclass
class _Reader:
    variables: Mapping[str, str]
    complain: Complain

    def text(self, name: str) -> str:
        return self.variables.get(name, "").strip()

    def reject(self, name: str, expected: str, consequence: str) -> None:
        self.complain(f"{name}={self.text(name)!r} is not {expected}; {consequence}")

    def capture(self, name: str, default: Capture) -> Capture:
        value = self.text(name).lower() or default
        if value in CAPTURES:
            return value
        self.reject(name, "none, arguments or all", "no content is captured")
        return "none"

    def switch(self, name: str) -> bool:
        value = self.text(name).lower()
        if value and value not in _ON + _OFF:
            self.reject(name, "true or false", "it counts as true")
        return value not in _OFF

    def folder(self, name: str, default: Path) -> Path | None:
        value = self.text(name)
        if value.lower() in _OFF:
            return None
        if not value or value.lower() in _ON:
            return default
        try:
            if (path := Path(value).expanduser()).is_absolute():
                return path
        except RuntimeError:  # ~someone, and there is no such user
            pass
        self.reject(name, "an absolute folder, one under ~, or off", "no log is written")
        return None

    def megabytes(self, name: str, default: float) -> float:
        try:
            if (value := float(self.text(name) or default)) > 0:
                return value
        except ValueError:
            pass
        self.reject(name, "a positive number", "nothing is deleted")
        return math.inf

    def tags(self, name: str) -> dict[str, str]:
        tags, problems = typed_tags.parse(self.text(name))
        if problems:
            more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
            cleaner = Cleaner(redactor_for(self.variables), NAME_BYTES)
            first = "; ".join(f"{cleaner.field(name, entry)!r} {fault}" for entry, fault in problems[:3])
            self.complain(f"{name} is not name=value,name=value: {first}{more}")
        return tags

    def endpoint(self, name: str) -> str | None:
        if not (value := self.text(name)):
            return None
        try:
            url = urlsplit(value)
            if url.scheme in ("http", "https") and url.hostname and url.port != 0:
                return url._replace(path=url.path.rstrip("/").removesuffix("/v1/traces")).geturl()
        except ValueError:
            pass
        # The value is not shown: it can hold credentials.
        self.complain(f"{name} is not an http:// or https:// URL; nothing is exported")
        return ""
