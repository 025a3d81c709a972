"""The gateway and the ACP servers that are running, as they report themselves."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

from otel_hermes.base import guard
from otel_hermes.base.version import __version__
from otel_hermes.config import home, settings
from otel_hermes.config.environment import Environment
from otel_hermes.doctor.finding import Finding
from otel_hermes.hermes import installation, snapshot, status
from otel_hermes.hermes.status import Export, Setting, Status

#: A gateway that has only just started is given this long to report.
_WAIT_S = 3.0
_RESTART = "run `hermes gateway restart`"


def examine(environment: Environment) -> Iterator[Finding]:
    try:
        pid = installation.gateway_pid(environment.home)
    except Exception as error:
        yield Finding(
            "note", "gateway", f"Hermes cannot tell whether one is running: {guard.describe(error)}"
        )
        pid = None
    else:
        if pid is None and _report_in(environment.home, None) is None:
            yield Finding("ok", "gateway", "none is running")
    deadline = time.monotonic() + _WAIT_S
    while not (report := _report_in(environment.home, pid)) and pid and time.monotonic() < deadline:
        time.sleep(0.1)
    if report:
        yield from _gateway(report, environment)
    elif pid and _report_in(installation.root_of(environment.home), pid):
        detail = f"pid {pid} serves this profile with the plugin loaded, and reports on it from its first run"
        yield Finding("note", "gateway", detail)
    elif pid:
        detail = f"pid {pid} is running, but the plugin is not loaded there, or is too old to report"
        yield Finding("FAIL", "gateway", detail, f"enable the plugin, then {_RESTART}")
    for report in status.read_all(environment.home):
        if report.role == "ACP server":
            yield from _process(report, "restart it from the editor")


def _report_in(folder: Path, pid: int | None) -> Status | None:
    """That of the gateway with this pid, or of any."""
    reports = status.read_all(folder)
    return next((each for each in reports if each.role == "gateway" and pid in (None, each.pid)), None)


def _process(report: Status, how_to_restart: str) -> Iterator[Finding]:
    detail = f"pid {report.pid} is running, with otel-hermes {report.version} loaded"
    if report.version == __version__:
        yield Finding("ok", report.role, detail)
    else:
        yield Finding("note", report.role, f"{detail}, but {__version__} is installed", how_to_restart)
    for subject, problem in report.problems.items():
        yield Finding("FAIL", f"{report.role}, {subject}", f"pid {report.pid}: {problem.detail}", problem.fix)


def _gateway(report: Status, environment: Environment) -> Iterator[Finding]:
    yield from _process(report, _RESTART)
    if set(report.patched) <= {"first agent"}:
        yield Finding("ok", "gateway patch points", "they are applied when it builds its first agent")
    else:
        yield Finding(
            "ok", "gateway patch points", f"{len(report.patched)} took: {', '.join(report.patched)}"
        )
    yield from _settings(report, environment)
    yield _export(report.export)


def _settings(report: Status, environment: Environment) -> Iterator[Finding]:
    here, dotenv = snapshot.settings_of(environment.variables, environment, report.created_at), home.dotenv()
    if not report.settings:
        yield Finding("ok", "gateway settings", "it has no OTEL_* variable, so the defaults hold")
    for name in sorted({*report.settings, *here}):
        theirs, ours = report.settings.get(name), here.get(name)
        said = f"{name}={theirs.shown}" if theirs else f"{name} is unset"
        if theirs and ours and theirs.fingerprint == ours.fingerprint and theirs.shown == ours.shown:
            yield Finding("ok", "gateway setting", said)
        elif name in dotenv:
            detail = f"{said}, but .env has {_other(theirs, ours)}"
            if settings.is_read_for_each_run(name):
                yield Finding("note", "gateway setting", detail, f"wait for its next turn, or {_RESTART}")
            else:
                yield Finding("FAIL", "gateway setting", detail, _RESTART)
        else:
            # Where the gateway also runs this shell's chats, a variable that is set here reaches nothing.
            is_ignored = ours and installation.runs_chats_in_gateway()
            fix = f"set it in {environment.home / '.env'}, which both obey"
            yield Finding(
                "FAIL" if is_ignored else "note",
                "gateway setting",
                f"{said}, but this shell has {_other(theirs, ours)}",
                fix,
            )


def _other(theirs: Setting | None, ours: Setting | None) -> str:
    if ours is None:
        return "it unset"
    return "another value" if theirs and theirs.shown == ours.shown else f"it set to {ours.shown}"


def _export(export: Export) -> Finding:
    if export.destination is None:
        return Finding("ok", "gateway export", "none, so its spans stay on this machine")
    if export.delivered is None:
        return Finding("ok", "gateway export", f"to {export.destination}; no span has been counted")
    counts = f"{export.delivered} spans delivered, {export.waiting} waiting, {export.dropped} dropped"
    detail = f"to {export.destination}: {counts}"
    if export.failure is not None:
        fix = "start the collector, or correct the endpoint and headers in Hermes' .env"
        return Finding("FAIL", "gateway export", f"{detail}; {export.failure}", fix)
    if export.dropped:
        return Finding("note", "gateway export", detail, "`otel-hermes export RUN` sends a run from the log")
    return Finding("ok", "gateway export", detail)
