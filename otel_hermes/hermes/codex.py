"""Codex app-server turns. Codex runs the tools itself; Hermes turns its notifications into history rows."""

from __future__ import annotations

from time import perf_counter_ns as now
from typing import Any

from otel_hermes.content.arguments import parse_arguments
from otel_hermes.hermes import pricing, state, text, usage, verdicts
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import RUN, RunContext
from otel_hermes.model.calls import LoggedCall
from otel_hermes.recording.calls import OpenCall, Verdict

_USAGE_KEYS = {
    "prompt_tokens": "inputTokens",
    "cached_tokens": "cachedInputTokens",
    "completion_tokens": "outputTokens",
    "reasoning_tokens": "reasoningOutputTokens",
    "total_tokens": "totalTokens",
}


def item(_projector: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    context, note = RUN.get(), argument(args, kwargs, 0, "notification")
    if context and note.get("method") == "thread/tokenUsage/updated":
        _count_usage(context, note["params"]["tokenUsage"])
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
        result = {"exit_code": code, "output": subject.get("aggregatedOutput")}
        return verdicts.judge("terminal", result, subject)
    if subject.get("error") or subject.get("status") == "failed" or subject.get("success") is False:
        return Verdict("error", "tool_error", text.of_content(subject.get("error")))
    return Verdict("success")


def _count_usage(context: RunContext, reported: dict[str, Any]) -> None:
    """Codex reports each of a turn's requests, and Hermes keeps only the last."""
    earlier = state.latest_in(context.run.scope.start.session_id)
    total, before = reported.get("total"), context.codex_total or (earlier and earlier.codex_total)
    context.codex_total = total
    if total and total == before:  # it is sent again when the rate limits change
        return
    last = reported.get("last") or {}
    if counts := usage.read({ours: last.get(theirs) for ours, theirs in _USAGE_KEYS.items()}):
        cost = pricing.estimate_usd(pricing.route_of(context.agent), counts)
        context.run.end.metadata.add(counts, cost, None)
