"""Whether Hermes is there, loads the plugin, and has what it patches."""

from __future__ import annotations

import importlib.metadata
import re
import sys
from collections.abc import Iterator

from otel_hermes.base import guard, requirements
from otel_hermes.base.version import __version__
from otel_hermes.config.environment import Environment
from otel_hermes.doctor.finding import Finding
from otel_hermes.hermes import installation, patching

_NAME = "otel-hermes"
_OLDEST_HERMES = (0, 17)


def examine(environment: Environment) -> Iterator[Finding]:
    yield from _plugin(environment)
    yield from _patch_points()


def find_hermes(environment: Environment) -> Finding:
    if not installation.is_installed():
        fix = "install otel-hermes with the Python that runs `hermes`, then run `hermes otel doctor`"
        return Finding("FAIL", "Hermes", f"not found in {sys.executable}", fix)
    try:
        version = installation.version() or "of an unknown version"
    except Exception as error:
        return Finding(
            "FAIL", "Hermes", f"cannot be imported: {guard.describe(error)}", "run `hermes doctor`"
        )
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if (0, 0) < release < _OLDEST_HERMES:
        return Finding("FAIL", "Hermes", f"{version} is older than 0.17", "run `hermes update`")
    return Finding("ok", "Hermes", f"{version} in {sys.executable}, home {environment.home}")


def _plugin(environment: Environment) -> Iterator[Finding]:
    plugins, config = installation.plugin_config(), environment.home / "config.yaml"
    by_pip = importlib.metadata.entry_points(group="hermes_agent.plugins", name=_NAME)
    if problem := requirements.problem():
        yield Finding("FAIL", "plugin", *problem.split(". ", 1))
    elif not by_pip and not (environment.home / "plugins" / _NAME).is_dir():
        yield Finding(
            "FAIL", "plugin", "Hermes cannot find it", "install it with pip, or with `hermes plugins install`"
        )
    elif _NAME in (plugins.get("disabled") or ()) or _NAME not in (plugins.get("enabled") or ()):
        fix = f"run `hermes plugins enable {_NAME}`, or list it under plugins.enabled in {config}"
        yield Finding("FAIL", "plugin", "not enabled", fix)
    else:
        yield Finding("ok", "plugin", f"{_NAME} {__version__} is enabled")
    if environment.variables.get("HERMES_SAFE_MODE", "").strip().lower() in ("1", "true", "yes", "on"):
        yield Finding(
            "FAIL", "safe mode", "Hermes loads no plugins", "unset HERMES_SAFE_MODE, and drop --safe-mode"
        )
    if str(plugins.get("isolation")).strip().lower() == "host":
        detail = "plugins run in another process, where patches reach nothing"
        yield Finding("FAIL", "plugin isolation", detail, f"remove plugins.isolation from {config}")


def _patch_points() -> Iterator[Finding]:
    from otel_hermes.hermes import points

    serves_acp = installation.can_serve_acp()
    reported: set[str] = set()
    for place in points.needed(spending=True, acp=serves_acp, replay=True):
        if reported.issuperset(place.targets):  # replay seals some of what recording observes
            continue
        reported.update(place.targets)
        subject = f"patch point, {place.name}"
        if target := next(filter(patching.locate, place.targets), None):
            yield Finding("ok", subject, target)
        else:
            detail = f"{place.targets[-1]} is missing, so {place.lost_without}"
            yield Finding(
                "FAIL", subject, detail, "update otel-hermes, or report this with your Hermes version"
            )
    if not serves_acp:
        yield Finding("note", "ACP", "not checked: Hermes is installed without its `acp` extra")
