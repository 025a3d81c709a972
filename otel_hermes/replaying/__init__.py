"""Runs Hermes again on a logged prompt, with each tool call answered from the log."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otel_hermes.base import guard
from otel_hermes.config import environment, home
from otel_hermes.log import automatic, reading, saved
from otel_hermes.log.source import Source
from otel_hermes.offline.model import CONTEXT_LENGTH
from otel_hermes.offline.scratch import Scratch, scratch
from otel_hermes.query import runs
from otel_hermes.query.diff import Comparison, Difference, compare
from otel_hermes.records import ToolCallResult
from otel_hermes.replaying import plan


@dataclass(frozen=True)
class Replay:
    """How a replay went. As a string, it is the report that the command prints."""

    run_id: str
    replay_of: str
    final_response: str | None
    tool_call_log: list[ToolCallResult]
    #: Why it stopped early: a call with no recorded match, or a model that failed.
    divergence: str | None
    #: What the log lacked.
    warnings: list[str]
    _comparison: Comparison

    @property
    def differences(self) -> list[Difference]:
        return self._comparison.differences

    @property
    def same(self) -> bool:
        """Whether it made the same calls and gave the same final answer."""
        return self.divergence is None and not self.differences

    def __bool__(self) -> bool:
        return self.same

    def __str__(self) -> str:
        divergence = [f"Divergence: {self.divergence}", ""] if self.divergence else []
        return "\n".join([*divergence, *self._comparison.report()])


def replay(
    run: str = "last",
    *,
    log: str | os.PathLike[str] | None = None,
    live: bool = False,
    model: str | None = None,
    results: Mapping[int, str] | None = None,
    record: bool = True,
) -> Replay:
    """Replay a logged run in a child process. No real tool ever runs.

    The model's responses come from the log too, unless `live` or `model` is given. `results` swaps
    the result of the call with each seq. With `record=False` the replay is not added to the log;
    nor is it ever added to a saved run's file.
    Raises `ValueError` if there is no such run or call, and `RuntimeError` if it refuses to start.
    """
    source = Source(home.log_folder() if log is None else Path(log).expanduser())
    return replay_from(source, run, live or model is not None, model, results or {}, record, guard.warn)


def replay_from(
    source: Source,
    reference: str,
    live: bool,
    model: str | None,
    results: Mapping[int, str],
    record: bool,
    warn: Callable[[str], None],
) -> Replay:
    original = runs.load(source, reference)
    job, warnings = plan.draw_up(source, original, live, results)
    for warning in warnings:
        warn(warning)
    variables = home.variables()
    with scratch() as place:
        if live:
            job["live"] = _configured_model(place, model)
        name = job["live"]["model"] if live else job["model"]
        length = job["live"].pop("context_length") if live else CONTEXT_LENGTH
        place.configure({"model": {"default": name, "context_length": length or CONTEXT_LENGTH}})
        inherited = {key: value for key, value in variables.items() if not key.startswith("OTEL_")}
        sealed = {**place.environment(inherited), "HERMES_SAFE_MODE": "1"}
        answer = place.call("replaying.player:play", job, sealed)
        again = runs.load(Source(place.log), answer["run_id"])
        if record and not saved.run_in(source.path):
            _add_to_log(place.log, source.folder)
    log = [ToolCallResult(entry) for entry in answer["tool_call_log"]]
    return Replay(
        again.run_id,
        original.run_id,
        again.final_response,
        log,
        answer["divergence"],
        warnings,
        compare(original, again),
    )


def _configured_model(place: Scratch, model: str | None) -> Any:
    """The one step that reads the user's own home, in a process that runs no agent."""
    variables = {**os.environ, "HERMES_HOME": str(home.hermes_home())}
    return place.call("hermes.provider:resolve", {"model": model}, variables)


def _add_to_log(scratch_log: Path, folder: Path) -> None:
    current = environment.Environment(home.hermes_home(), home.dotenv())
    for files in Source(scratch_log).days:
        day = automatic.DayLog(folder, str(files.day))
        for path in (*files.runs, *files.tools):
            for line in reading.read(path):
                day.write(line, current)
