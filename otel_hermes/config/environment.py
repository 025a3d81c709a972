"""The settings and secrets in force. Hermes changes the environment as it runs, so this checks each time."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from otel_hermes.base.compat import raw_environment
from otel_hermes.config import settings
from otel_hermes.config.home import dotenv, hermes_home
from otel_hermes.content.redaction import Redactor, redactor_for

_recent: dict[Path, Environment] = {}


class Environment:
    """The process's variables at one moment, under those of one profile."""

    def __init__(self, home: Path, profile_variables: Mapping[str, str]) -> None:
        self.home = home
        self._raw = dict(raw_environment())
        self.profile_variables = dict(profile_variables)
        self._process_variables = {os.fsdecode(name): os.fsdecode(value) for name, value in self._raw.items()}
        self.variables = {**self._process_variables, **self.profile_variables}
        #: The OTEL_* variables in which the profile differs from the process.
        self.overrides = {
            name: value
            for name, value in self.profile_variables.items()
            if name.startswith("OTEL_") and value != self._process_variables.get(name, "")
        }
        # Not `cached_property`: on Python 3.11 it holds a lock, which a forked child can inherit locked.
        self._settings: settings.Settings | None = None
        self._redactor: Redactor | None = None

    @property
    def settings(self) -> settings.Settings:
        if self._settings is None:
            self._settings = settings.read(self.variables, self.home)
        return self._settings

    @property
    def redactor(self) -> Redactor:
        if self._redactor is None:
            # A variable that the profile overrides is still a secret.
            shadowed = {f"_{name}": self._process_variables.get(name, "") for name in self.profile_variables}
            self._redactor = redactor_for({**shadowed, **self.variables})
        return self._redactor

    def first_set(self, *names: str) -> tuple[str, str]:
        """The first of these that is set, and its value. Any of the profile's beats the process's."""
        layers = (
            [self.variables]
            if self.overrides.keys().isdisjoint(names)
            else [self.profile_variables, self.variables]
        )
        found = ((name, layer.get(name, "").strip()) for layer in layers for name in names)
        return next(((name, value) for name, value in found if value), (names[-1], ""))

    def is_current(self, profile_variables: Mapping[str, str]) -> bool:
        return self._raw == raw_environment() and self.profile_variables == profile_variables

    def refreshed(self) -> Environment:
        return self if self._raw == raw_environment() else current(self.home, self.profile_variables)


def current(home: Path, profile_variables: Mapping[str, str]) -> Environment:
    known = _recent.get(home)
    if known is None or not known.is_current(profile_variables):
        if len(_recent) > 64:
            _recent.clear()
        known = _recent[home] = Environment(home, profile_variables)
    return known


def enter_hermes_environment() -> Environment:
    """What a run would see: Hermes loads `.env` over the process's own variables."""
    variables = dotenv()
    os.environ.update({name: value for name, value in variables.items() if name.startswith("OTEL_")})
    return Environment(hermes_home(), variables)
