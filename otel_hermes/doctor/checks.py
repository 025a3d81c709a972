"""What `doctor` looks at."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from otel_hermes import __version__
from otel_hermes.base import guard, requirements
from otel_hermes.base.errors import Failure
from otel_hermes.cli.export import hermes_environment
from otel_hermes.config import home, settings, targets
from otel_hermes.config.environment import Environment
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.secrets import MARK
from otel_hermes.hermes import patching
from otel_hermes.log import layout
from otel_hermes.log.schema import RunEnd, RunStart
from otel_hermes.otel import logged
from otel_hermes.otel.spans import new_id
from otel_hermes.query.runs import LoggedRun

_NAME = "otel-hermes"
_OLDEST_HERMES = (0, 17)


class Finding(NamedTuple):
    status: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str
    fix: str = ""


def examine() -> Iterator[Finding]:
    environment = hermes_environment()
    hermes = _hermes()
    yield hermes
    if hermes.status == "ok":
        yield from _plugin(environment)
        yield from _patch_points()
    yield from _settings(environment)
    yield _log(environment)
    yield _test_span(environment)


def _hermes() -> Finding:
    if importlib.util.find_spec("run_agent") is None:
        fix = "install otel-hermes with the Python that runs `hermes`, then run `hermes otel doctor`"
        return Finding("FAIL", "Hermes", f"not found in {sys.executable}", fix)
    try:
        import hermes_cli
        import run_agent  # noqa: F401
    except Exception as error:
        return Finding(
            "FAIL", "Hermes", f"cannot be imported: {guard.describe(error)}", "run `hermes doctor`"
        )
    version = str(getattr(hermes_cli, "__version__", "of an unknown version"))
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if (0, 0) < release < _OLDEST_HERMES:
        return Finding("FAIL", "Hermes", f"{version} is older than 0.17", "run `hermes update`")
    return Finding("ok", "Hermes", f"{version} in {sys.executable}, home {home.hermes_home()}")


def _plugin(environment: Environment) -> Iterator[Finding]:
    from hermes_cli.config import load_config

    plugins, config = load_config().get("plugins") or {}, environment.home / "config.yaml"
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

    serves_acp = importlib.util.find_spec("acp") is not None
    for point in (*points.CORE, *(points.ACP if serves_acp else ())):
        if not point.applies():
            continue
        if target := next(filter(patching.locate, point.targets), None):
            yield Finding("ok", f"patch point, {point.name}", target)
        else:
            detail = f"{point.targets[-1]} is missing, so {point.lost_without}"
            yield Finding(
                "FAIL",
                f"patch point, {point.name}",
                detail,
                "update otel-hermes, or report this with your Hermes version",
            )
    if not serves_acp:
        yield Finding("note", "ACP", "not checked: Hermes is installed without its `acp` extra")


def _settings(environment: Environment) -> Iterator[Finding]:
    complaints: list[str] = []
    chosen = settings.read(environment.variables, environment.home, complaints.append)
    yield from (Finding("FAIL", "setting", complaint, "correct or unset it") for complaint in complaints)
    in_force = f"spans capture {chosen.capture}, the log captures {chosen.log_capture}"
    yield Finding("ok", "settings", f"{in_force}, model spans are {'on' if chosen.model_spans else 'off'}")
    dotenv, cleaner = home.dotenv(), Cleaner(environment.redactor, 1024)
    for name, value in sorted(environment.variables.items()):
        if name.startswith("OTEL_"):
            if name.endswith("HEADERS"):
                value = ",".join(
                    f"{name_of[0]}{MARK}" if (name_of := re.match(r" *[\w.-]+=", part)) else MARK
                    for part in value.split(",")
                )
            value = (
                re.sub(r"[^/]*(?=@)|(?<=\?).*", MARK, value, count=2) if name.endswith("ENDPOINT") else value
            )
            origin = f" (from {environment.home / '.env'})" if name in dotenv else ""
            yield Finding("ok", "setting", f"{name}={cleaner.field(name, value)}{origin}")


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
            LoggedRun(start, end=RunEnd(run_id="doctor", ended_at=now, trace_id=trace_id)),
            target,
            environment,
            3,
        )
    except Failure as failure:
        fix = "start the collector, or correct the endpoint, headers and protocol (HTTP: 4318, gRPC: 4317)"
        return Finding("FAIL", "export", str(failure), fix)
    detail = f"{target} took a test span, in trace {trace_id}"
    if (
        (sampler := environment.variables.get("OTEL_TRACES_SAMPLER", "always_on"))
        .lower()
        .endswith("always_on")
    ):
        return Finding("ok", "export", detail)
    return Finding(
        "note",
        "export",
        f"{detail}, but the sampler is {sampler}",
        "unset OTEL_TRACES_SAMPLER to export every run",
    )
