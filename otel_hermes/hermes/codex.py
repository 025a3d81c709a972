"""Codex app-server turns. Codex runs the tools itself; Hermes turns its notifications into history rows."""

from __future__ import annotations

from time import perf_counter_ns as now
from typing import Any

from otel_hermes.content.arguments import parse_arguments
from otel_hermes.hermes import text, usage
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import RUN
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.usage import Usage
from otel_hermes.recording.calls import OpenCall, Verdict
from otel_hermes.recording.run import Run


def item(_projector: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    context, note = RUN.get(), argument(args, kwargs, 0, "notification")
    if context is None or note.get("method") not in ("item/started", "item/completed"):
        return None
    subject = (note.get("params") or {}).get("item") or {}
    if note["method"] == "item/started":
        context.codex_items[str(subject.get("id"))] = now()
        return None
    run, began = context.run, context.codex_items.pop(str(subject.get("id")), None)

    def after(projection: Any, _error: BaseException | None) -> None:
        rows = getattr(projection, "messages", ())
        result_rows = {
            row.get("tool_call_id"): row.get("content") for row in rows if row.get("role") == "tool"
        }
        for row in rows:
            if row.get("role") != "assistant":
                continue
            run.turns = 1  # all of it is one answer to one request
            run.add_message(text.of_content(row.get("content")))
            for asked in row.get("tool_calls") or ():
                arguments = parse_arguments(text.of_arguments(asked["function"]["arguments"]))
                call = run.ask(
                    LoggedCall(name=asked["function"]["name"], args=arguments or {}, call_id=asked["id"])
                )
                verdict = _verdict(subject)
                if verdict.outcome != "blocked":
                    _time(call, subject.get("durationMs"), began)
                call.settle(verdict, text.of_content(result_rows.get(asked["id"])))

    return after


def _time(call: OpenCall, reported_ms: Any, began: int | None) -> None:
    call.stopped = now()
    if type(reported_ms) in (int, float) and reported_ms >= 0:
        call.record.duration_source, began = "codex", call.stopped - round(reported_ms * 1e6)
    if began is not None:
        call.start(began)


def _verdict(subject: dict[str, Any]) -> Verdict:
    if subject.get("status") == "declined":
        return Verdict("blocked", "approval")
    if code := subject.get("exitCode"):
        return Verdict("error", "exit_code", f"exit code {code}")
    if subject.get("error") or subject.get("status") == "failed" or subject.get("success") is False:
        return Verdict("error", "tool_error", text.of_content(subject.get("error")))
    return Verdict("success")


def count_usage(run: Run, result: dict[str, Any]) -> None:
    """On this path alone, the result's counts are the turn's own and not the agent's totals."""
    counts = usage.read(
        {
            "prompt_tokens": result.get("prompt_tokens"),
            "completion_tokens": result.get("completion_tokens"),
            "cache_read_input_tokens": result.get("cache_read_tokens"),
            "reasoning_tokens": result.get("reasoning_tokens"),
        }
    )
    if counts:
        reported, summed = result.get("total_tokens"), counts.total_tokens or 0
        if type(reported) is int and reported < summed:
            # Codex counts cached tokens as input, and Hermes adds them a second time.
            counts.input_tokens, counts.total_tokens = (
                (counts.input_tokens or 0) - (summed - reported),
                reported,
            )
    run.end.metadata.add(counts or Usage(), result.get("estimated_cost_usd"), None)
