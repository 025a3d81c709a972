"""Whether the settings make sense, the log can be written, and the endpoint takes a span."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator

from otel_hermes.base.errors import Failure
from otel_hermes.config import home, masking, settings, targets
from otel_hermes.config.environment import Environment
from otel_hermes.doctor.finding import Finding
from otel_hermes.log import layout
from otel_hermes.model.runs import FinishedRun, RunEnd, RunStart
from otel_hermes.otel import logged
from otel_hermes.otel.open_span import new_id


def examine(environment: Environment) -> Iterator[Finding]:
    yield from _settings(environment)
    yield _log(environment)
    yield _test_span(environment)


def _settings(environment: Environment) -> Iterator[Finding]:
    complaints: list[str] = []
    chosen = settings.read(environment.variables, environment.home, complaints.append)
    yield from (Finding("FAIL", "setting", complaint, "correct or unset it") for complaint in complaints)
    in_force = f"spans capture {chosen.capture}, the log captures {chosen.log_capture}"
    yield Finding("ok", "settings", f"{in_force}, model spans are {'on' if chosen.model_spans else 'off'}")
    dotenv = home.dotenv()
    for name, value in sorted(environment.variables.items()):
        if name.startswith("OTEL_"):
            origin = f" (from {environment.home / '.env'})" if name in dotenv else ""
            yield Finding("ok", "setting", f"{name}={masking.for_display(name, value, environment)}{origin}")


def _log(environment: Environment) -> Finding:
    folder = settings.read(environment.variables, environment.home, lambda _: None).log
    if folder is None:
        return Finding("note", "log", "off", "unset OTEL_HERMES_LOG to keep one")
    try:
        with tempfile.TemporaryFile(
            dir=next(each for each in (folder, *folder.parents) if each.exists())
        ) as trial:
            trial.write(b"\n")
            trial.flush()
        files = sorted(path for path in folder.glob("*") if layout.DAY_FILE.fullmatch(path.name))
        for path in files:
            if layout.day_of(time.time()) in path.name:
                path.open("ab").close()
    except OSError as error:
        fix = "free some space, correct the folder's owner, or set OTEL_HERMES_LOG to another folder"
        return Finding("FAIL", "log", f"cannot write in {folder}: {error.strerror}", fix)
    megabytes = sum(path.stat().st_size for path in files) / 2**20
    return Finding("ok", "log", f"{folder} is writable, and holds {megabytes:.1f} MB")


def _test_span(environment: Environment) -> Finding:
    if variable := targets.switched_off_by(environment.variables, "traces"):
        return Finding("note", "export", f"switched off by {variable}", "unset it to export traces")
    if (target := targets.target_for(environment, "traces")) is None:
        fix = "for traces, set OTEL_HERMES_ENDPOINT, such as to http://127.0.0.1:4318"
        return Finding("note", "export", "no endpoint is set, so nothing leaves this machine", fix)
    now, trace_id = time.time(), f"{new_id(128):032x}"
    start = RunStart(
        run_id="doctor", started_at=now, kind="doctor", trace_id=trace_id, span_id=f"{new_id(64):016x}"
    )
    try:
        logged.send([FinishedRun(start, RunEnd(run_id="doctor", ended_at=now))], target, environment, 3)
    except Failure as failure:
        fix = "start the collector, or correct the endpoint, headers and protocol (HTTP: 4318, gRPC: 4317)"
        return Finding("FAIL", "export", str(failure), fix)
    detail = f"{target} took a test span, in trace {trace_id}"
    sampler = environment.variables.get("OTEL_TRACES_SAMPLER", "always_on")
    if sampler.lower().endswith("always_on"):
        return Finding("ok", "export", detail)
    return Finding(
        "note",
        "export",
        f"{detail}, but the sampler is {sampler}",
        "unset OTEL_TRACES_SAMPLER to export every run",
    )
