"""The status of this process, for one of its profiles."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from otel_hermes.base import guard
from otel_hermes.base.version import __version__
from otel_hermes.config import masking, settings, targets
from otel_hermes.config.environment import Environment
from otel_hermes.hermes import patching
from otel_hermes.hermes.status import Export, Problem, Setting, Status

if TYPE_CHECKING:  # an idle gateway imports no OpenTelemetry
    from otel_hermes.otel.destinations import Destination

_REPORT_IT = "update otel-hermes, or report this with your Hermes version"


def take(
    role: str,
    home: Path,
    variables: dict[str, str],
    destination: Destination | None,
    problems: dict[str, Problem],
) -> Status:
    created_at = psutil.Process().create_time()
    status = Status(os.getpid(), created_at, role, __version__, patching.applied(), problems=problems.copy())
    for name, detail in patching.missing.copy().items():
        status.problems[f"patch point, {name}"] = Problem(detail, _REPORT_IT)
    for where, error in guard.faults.copy().items():  # an exception's message can hold anything
        detail = f"telemetry was lost to {error.partition(':')[0]}"
        status.problems[f"fault in {where}"] = Problem(detail, "see its warning in Hermes' logs")
    if role == "gateway":
        environment = Environment(home, variables)
        status.settings = settings_of(_in_force(environment, destination), environment, created_at)
        status.export = _export(environment, destination)
        complaints: list[str] = []
        settings.read(environment.variables, home, complaints.append)
        for complaint in complaints:
            fix = "correct it in Hermes' .env, or unset it and restart the gateway"
            status.problems[f"setting {complaint.split('=')[0].split()[0]}"] = Problem(
                masking.redacted(complaint, environment), fix
            )
    return status


def settings_of(variables: dict[str, str], environment: Environment, salt: float) -> dict[str, Setting]:
    return {
        name: Setting(masking.for_disk(name, value, environment), masking.fingerprint(value, salt))
        for name, given in sorted(variables.items())
        if name.startswith("OTEL_") and (value := given.strip())
    }


def _in_force(environment: Environment, destination: Destination | None) -> dict[str, str]:
    if destination is None or destination.own_sender is None:
        return environment.variables
    is_current, then = settings.is_read_for_each_run, destination.own_sender.variables
    return {name: value for name, value in environment.variables.items() if is_current(name)} | {
        name: value for name, value in then.items() if not is_current(name)
    }


def _export(environment: Environment, destination: Destination | None) -> Export:
    if destination is None:  # no run has chosen one yet
        target = targets.target_for(environment, "traces")
        return Export(masking.address(target.url) if target else None)
    if (sender := destination.own_sender) is None:
        return Export(None if destination.exporter is None else "the host's tracer provider")
    url, (delivered, waiting, dropped, failure) = sender.target.url, sender.progress()
    failure = failure and masking.redacted(masking.without_parts_of(url, failure), environment)
    return Export(masking.address(url), delivered, waiting, dropped, failure)
