"""Works out from the log what a replay is to be given, and what the log lacks for that."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.log.source import Source
from otel_hermes.model.calls import LoggedCall, outcome_of
from otel_hermes.offline.model import response
from otel_hermes.query import sessions
from otel_hermes.query.runs import LoggedRun

#: Calls that Hermes' loop settles by itself, as it will again.
_NEVER_DISPATCHED = ("duplicate", "sibling", "unknown_tool")
_FIELD_NAMES = {
    "args": "arguments",
    "raw_arguments": "arguments",
    "calls": "arguments",
    "final_response": "answer",
}


def draw_up(
    source: Source, run: LoggedRun, live: bool, results: Mapping[int, str]
) -> tuple[dict[str, Any], list[str]]:
    _check(run)
    earlier, whole = sessions.earlier_runs(source, run)
    history = [row for each in earlier for row in _rows(each)]
    warnings = list(_gaps([run], "this run")) + list(_gaps(earlier, "earlier turns"))
    if not whole or len(history) != run.start.history_length:
        warnings.append(
            f"earlier turns are missing from the log, or were compressed or undone: the run began with "
            f"{run.start.history_length} messages of history, and {len(history)} were rebuilt"
        )
    if run.cut_short:
        warnings.append(f"the run ended early ({run.status}), so only its calls are compared")
    for call in run.unfinished()[:1]:
        warnings.append(
            f"the run stopped during call {call.meta['seq']} ({call.name}), so the replay will too"
        )
    calls = run.own_calls()
    answers = _answers(run)
    for seq, result in results.items():
        if seq not in answers:
            raise UsageError(
                f"run {run.run_id} has no call {seq} with a result; `otel-hermes show` lists its calls"
            )
        if not isinstance(result, str):
            raise UsageError(f"the result for call {seq} must be text, not {type(result).__name__}")
        answers[seq].update(result=result, outcome=None)
    job = {
        "replay_of": run.run_id,
        "model": run.start.model or "logged-model",
        "prompt": "[not captured]" if run.start.prompt is None else run.start.prompt,
        "history": history,
        "tools": run.start.tools
        or sorted({call.name for call in calls if call.error_type != "unknown_tool"}),
        "max_iterations": run.start.max_iterations if live else None,
        "answers": list(answers.values()),
        "responses": [] if live else list(_responses(run)),
        "cut_short": not live and run.cut_short,
    }
    return job, warnings


def _check(run: LoggedRun) -> None:
    if run.start.api_mode == "codex_app_server":
        raise Failure(
            f"refusing to replay {run.run_id}: in a Codex app-server run, Codex itself runs the tools"
        )
    if not run.has_start:
        raise Failure(f"cannot replay {run.run_id}: it has no run_start line, so its prompt is unknown")
    if any("calls" in request.omitted for request in run.requests):
        raise Failure(
            f"cannot replay {run.run_id}: its arguments were not captured (OTEL_HERMES_LOG_CAPTURE=none)"
        )


def _gaps(these: list[LoggedRun], whose: str) -> Iterator[str]:
    lines = [line for run in these for line in (run.start, *run.requests, *run.own_calls(), run.end) if line]
    for key, words in (("redacted", "redacted"), ("truncated", "cut"), ("omitted", "not captured")):
        if names := sorted({_FIELD_NAMES.get(name, name) for line in lines for name in getattr(line, key)}):
            yield f"values were {words} in the log of {whose} ({', '.join(names)}), and stay so"


def _answers(run: LoggedRun) -> dict[int, dict[str, Any]]:
    sent = {call.seq: call for request in run.requests for call in request.calls}
    answers = {}
    for call in run.own_calls():
        seq = call.meta["seq"]
        if call.outcome == "retry" or call.error_type in _NEVER_DISPATCHED:
            continue
        # As dispatched, and as asked for: Hermes repairs names, unwraps Tool Search, and lets plugins
        # edit arguments.
        forms = [(call.name, call.raw_arguments or json.dumps(call.args))]
        if seq in sent:
            forms += [(name, sent[seq].arguments or "") for name in (call.name, sent[seq].name)]
        answers[seq] = {
            "forms": forms,
            "name": call.name,
            "arguments": call.args,
            "result": call.result,
            "outcome": outcome_of(call),
            "error_type": call.error_type,
            "error": call.error,
        }
    return answers


def _responses(run: LoggedRun) -> Iterator[dict[str, Any]]:
    """Failed requests are left out, and so is text without calls that Hermes went on from."""
    duplicates = {call.meta["seq"] for call in run.calls if call.error_type == "duplicate"}
    cut = run.cut_seqs()
    for request in run.requests:
        if all(call.seq in cut for call in request.calls):
            continue
        calls = [(call.id, call.name, call.arguments or "{") for call in request.calls]
        scripted = response(
            request.text or None, calls, "length" if request.finish_reason == "length" else ""
        )
        if "calls" in request.redacted + request.truncated:  # calls that differed may now look the same
            scripted["duplicates"] = [n for n, call in enumerate(request.calls) if call.seq in duplicates]
        yield scripted
    if not run.cut_short:
        yield response(run.final_response or "[not captured]")


def _rows(run: LoggedRun) -> Iterator[dict[str, Any]]:
    """A run as it stood in the history."""
    yield {"role": "user", "content": run.start.prompt or "[not captured]"}
    answered: dict[int, LoggedCall] = {
        call.meta["seq"]: call
        for call in run.own_calls()
        if call.result is not None or "result" in call.omitted
    }
    for request in run.requests:
        if not (calls := [answered[call.seq] for call in request.calls if call.seq in answered]):
            continue
        ids = [str(call.call_id or f"call_{call.meta['seq']}") for call in calls]
        asked = [(id_, call.name, json.dumps(call.args or {})) for id_, call in zip(ids, calls, strict=True)]
        yield response(request.text or "", asked)["message"]
        for id_, call in zip(ids, calls, strict=True):
            yield {"role": "tool", "name": call.name, "tool_call_id": id_, "content": call.result or ""}
    if not run.cut_short:
        yield {"role": "assistant", "content": run.final_response or "[not captured]"}
