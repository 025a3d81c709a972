"""Codex app-server turns. Codex runs the tools itself; Hermes turns its notifications into history rows."""

from __future__ import annotations

from time import perf_counter_ns as now
from typing import Any

from otel_hermes.hermes import text, usage
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import RUN
from otel_hermes.recording.run import Call, Run
from otel_hermes.records import Verdict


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
        told = {row.get("tool_call_id"): row.get("content") for row in rows if row.get("role") == "tool"}
        for row in rows:
            if row.get("role") != "assistant":
                continue
            run.turns = 1  # all of it is one answer to one request
            run.add_message(text.of_content(row.get("content")))
            for asked in row.get("tool_calls") or ():
                arguments = text.parse_arguments(text.of_arguments(asked["function"]["arguments"]))
                call = run.ask(asked["id"], asked["function"]["name"], arguments or {}, None)
                verdict = _verdict(subject)
                if verdict.outcome != "blocked":
                    _time(call, subject.get("durationMs"), began)
                run.settle(call, verdict, text.of_content(told.get(asked["id"])))

    return after


def _time(call: Call, reported_ms: Any, began: int | None) -> None:
    call.stopped = now()
    if type(reported_ms) in (int, float) and reported_ms >= 0:
        call.duration_source, began = "codex", call.stopped - round(reported_ms * 1e6)
    if began is not None:
        call.run.start(call, began)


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
    if counts and type(total := result.get("total_tokens")) is int and total < counts["total_tokens"]:
        # Codex counts cached tokens as input, and Hermes adds them a second time.
        counts["input_tokens"] -= counts["total_tokens"] - total
        counts["total_tokens"] = total
    run.fold.count(counts)
    run.cost = result.get("estimated_cost_usd")
