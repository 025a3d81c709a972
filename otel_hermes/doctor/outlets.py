"""Whether the settings make sense, the log can be written, and the endpoint takes what it is sent."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator

from otel_hermes.base.errors import Failure
from otel_hermes.config import home, masking, settings, standard, targets
from otel_hermes.config.environment import Environment
from otel_hermes.doctor.finding import Finding
from otel_hermes.log import layout
from otel_hermes.model.runs import FinishedRun, RunEnd, RunStart
from otel_hermes.otel import logged, metric_sender
from otel_hermes.otel.open_span import new_id

_TIMEOUT_S = 3


def examine(environment: Environment) -> Iterator[Finding]:
    yield from _settings(environment)
    yield _log(environment)
    yield (spans := _test_span(environment))
    if spans.status != "FAIL" and (target := targets.target_for(environment, "metrics")):
        yield _test_metric(target, environment)


def _settings(environment: Environment) -> Iterator[Finding]:
    complaints: list[str] = []
    chosen = settings.read(environment.variables, environment.home, complaints.append)
    if targets.target_for(environment, "traces"):
        standard.tracing(environment, complaints.append)
    if targets.target_for(environment, "metrics"):
        standard.metrics(environment, complaints.append)
    for complaint in dict.fromkeys(complaints):
        yield Finding("FAIL", "setting", complaint, "correct or unset it")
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
        logged.send(
            [FinishedRun(start, RunEnd(run_id="doctor", ended_at=now))], target, environment, _TIMEOUT_S
        )
    except Failure as failure:
        fix = "start the collector, or correct the endpoint, headers and protocol (HTTP: 4318, gRPC: 4317)"
        return Finding("FAIL", "export", str(failure), fix)
    detail = f"{target} took a test span, in trace {trace_id}"
    sampler = standard.tracing(environment).sampler
    if sampler.endswith("always_on"):
        return Finding("ok", "export", detail)
    return Finding(
        "note",
        "export",
        f"{detail}, but the sampler is {sampler}",
        "unset OTEL_TRACES_SAMPLER to export every run",
    )


def _test_metric(target: targets.Target, environment: Environment) -> Finding:
    """A refusal is no failure, since many backends take traces only."""
    chosen = standard.metrics(environment)
    provider, reader = metric_sender.own_provider(chosen, environment)
    provider.get_meter("otel_hermes").create_counter("hermes.doctor.checks", "{check}").add(1)
    batches = metric_sender.collect(reader)
    try:
        logged.deliver(batches, 1, target, chosen.connection, environment, _TIMEOUT_S)
    except Failure as failure:
        return Finding(
            "note", "metrics", str(failure), "if it takes traces only, set OTEL_METRICS_EXPORTER=none"
        )
    return Finding("ok", "metrics", f"{target} took a test data point")
