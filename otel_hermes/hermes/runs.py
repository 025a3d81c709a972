"""The beginning and the end of a run."""

from __future__ import annotations

import functools
import os
import platform
import sys
import weakref
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from opentelemetry import context as contexts
from opentelemetry import trace

from otel_hermes import __version__, records
from otel_hermes.base import guard
from otel_hermes.config import environment
from otel_hermes.hermes import codex, requests, state, text
from otel_hermes.hermes.acp import frames
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import BATCH, CALL, RUN, RunContext
from otel_hermes.hermes.turn import CloseReason
from otel_hermes.otel import destinations
from otel_hermes.recording.run import Call, Ending, Run

#: The id of the logged run that the next run replays.
REPLAY_OF: ContextVar[str | None] = ContextVar("otel_hermes_replay_of", default=None)
#: Subagents that were built and have yet to run, with the call that asked for each.
_delegated: weakref.WeakKeyDictionary[Any, Call] = weakref.WeakKeyDictionary()


def prepare() -> None:
    """Pays for imports and compiled patterns while the first agent is built, and not in its first run."""
    current = _environment(None)
    current.redactor.suspects(b"")
    destinations.choose(current)
    _versions()


def wind_down() -> None:
    """Stops the export threads, unless a run still needs them."""
    if not state.running:
        destinations.close()


def run(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After:
    outer, parent = RUN.get(), _delegated.pop(agent, None) if _delegated else None
    if parent is None and (call := CALL.get()) and not call.settled:
        parent = call
    caller = contexts.get_current()
    if parent is None and outer and _is_within(outer, caller):
        # A background review, or a later turn, that inherited an earlier run's context.
        caller = trace.set_span_in_context(trace.INVALID_SPAN, caller)
    # A subagent's thread may lack the context that names the profile.
    current = parent.run.environment.refreshed() if parent else _environment(agent)
    facts = _facts(agent, args, kwargs, current.home)
    facts["kind"] = kind = _kind(agent, parent)
    related = parent.run if parent else outer.run if outer and kind == "review" else None
    facts["parent_run_id"] = related.run_id if related else None
    context = RunContext(agent, Run(current, facts, parent, caller))
    if kind == "user" and facts["platform"] == "acp":
        with guard.Guard("ACP timing"):
            prompt = kwargs.get("persist_user_message") or argument(args, kwargs, 0, "user_message")
            context.acp = frames.attach(context.run, agent, argument(args, kwargs, 3, "task_id"), prompt)
    state.running[id(agent)] = context
    tokens = RUN.set(context), BATCH.set(None), CALL.set(None)
    restore_span = state.make_current(context.run.span)

    def after(result: Any, error: BaseException | None) -> None:
        restore_span()
        for token in tokens:
            token.var.reset(token)  # type: ignore[arg-type]
        if state.running.get(id(agent)) is context:
            del state.running[id(agent)]
        try:
            keys = _finish(context, result if isinstance(result, dict) else {}, error)
        finally:
            context.agent = context.turn = context.messages = context.acp = None
        records.remember(agent, keys)
        if isinstance(result, dict):
            for key, value in keys.items():
                result.setdefault(key, value)

    return after


def subagent(_instance: Any, _args: tuple[Any, ...], _kwargs: dict[str, Any]) -> After | None:
    """A child is built on its caller's thread, but may run on one that knows nothing of the call."""
    call = CALL.get()

    def after(child: Any, error: BaseException | None) -> None:
        if call and error is None:
            _delegated[child] = call

    return after


def compression(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    if (context := state.context_of(agent)) is None:
        return None
    context.messages = argument(args, kwargs, 0, "messages")
    requests.close_turn(context, CloseReason.NEXT_REQUEST)

    def after(result: Any, _error: BaseException | None) -> None:
        if isinstance(result, tuple) and isinstance(result[0], list):
            context.messages = result[0]

    return after


def _is_within(outer: RunContext, caller: contexts.Context) -> bool:
    return trace.get_current_span(caller).get_span_context().trace_id == outer.run.span.ids.trace_id


def _environment(agent: Any) -> environment.Environment:
    """One gateway serves several profiles, each with its own home and `.env`."""
    from hermes_constants import get_hermes_home

    scopes = sys.modules.get("agent.secret_scope")
    variables = dict(getattr(scopes, "current_secret_scope", dict)() or {})
    if isinstance(key := getattr(agent, "api_key", None), str):
        variables["HERMES_AGENT_API_KEY"] = key  # a secret too, even if it came from config.yaml
    return environment.current(get_hermes_home(), variables)


def _kind(agent: Any, parent: Call | None) -> str:
    if getattr(agent, "_memory_write_origin", None) == "background_review":
        return "review"
    if parent or getattr(agent, "platform", None) == "subagent":
        return "subagent"
    return "replay" if REPLAY_OF.get() else "user"


def _facts(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any], home: Path) -> records.Record:
    try:
        folder = os.environ.get("TERMINAL_CWD") or os.getcwd()
    except OSError:  # it was deleted
        folder = None
    return {
        "prompt": text.of_content(argument(args, kwargs, 0, "user_message")),
        "history_length": len(argument(args, kwargs, 2, "conversation_history") or ()),
        "model": text.attribute(agent, "model"),
        "provider": text.attribute(agent, "provider"),
        "api_mode": text.attribute(agent, "api_mode"),
        "platform": text.attribute(agent, "platform"),
        "profile": _profile(home),
        "session_id": text.attribute(agent, "session_id"),
        "cwd": folder,
        "tools": sorted(getattr(agent, "valid_tool_names", None) or ()),
        "max_iterations": getattr(agent, "max_iterations", None),
        "versions": _versions(),
        "pid": os.getpid(),
        "replay_of": REPLAY_OF.get(),
    }


@functools.lru_cache(maxsize=64)
def _profile(home: Path) -> str:
    return home.name if home.parent.name == "profiles" else "default"


@functools.cache
def _versions() -> dict[str, str | None]:
    hermes = getattr(sys.modules.get("hermes_cli"), "__version__", None)
    return {"hermes": hermes and str(hermes), "otel_hermes": __version__, "python": platform.python_version()}


def _finish(context: RunContext, result: dict[str, Any], error: BaseException | None) -> records.RunKeys:
    agent = context.agent
    reason = _finish_reason(result, error, context.run.fold.last_finish_reason)
    if isinstance(result.get("messages"), list):
        context.messages = result["messages"]
    with guard.Guard("settling a run's last calls"):
        close_reasons = {"interrupted": CloseReason.INTERRUPT, "max_iterations": CloseReason.LIMIT}
        requests.close_turn(context, close_reasons.get(reason or "", CloseReason.END))
        if getattr(agent, "api_mode", None) == "codex_app_server":
            codex.count_usage(context.run, result)
    error_type = message = None
    if reason != "interrupted" and (error or reason == "error" or result.get("error")):
        error_type = type(error).__name__ if error else reason
        message = guard.describe(error) if error else text.of_content(result.get("error")) or None
    answer = result.get("final_response")
    return context.run.finish(
        Ending(
            model=text.attribute(agent, "model"),
            provider=text.attribute(agent, "provider"),
            session_id=text.attribute(agent, "session_id"),
            finish_reason=reason,
            final_response=None if answer is None else text.of_content(answer),
            completed=reason != "interrupted" and bool(result.get("completed") or error_type is None),
            error_type=error_type,
            error=message,
        )
    )


def _finish_reason(result: dict[str, Any], error: BaseException | None, models_own: str | None) -> str | None:
    if error is not None:
        return (
            "error"
            if isinstance(error, Exception) and not isinstance(error, InterruptedError)
            else "interrupted"
        )
    exit_reason = str(result.get("turn_exit_reason") or "")
    if result.get("interrupted"):
        return "interrupted"
    if result.get("guardrail") or exit_reason.startswith("guardrail"):
        return "guardrail"
    if exit_reason.startswith(("max_iterations", "budget_exhausted")):
        return "max_iterations"
    if result.get("failed") or not result.get("completed", True) or "error" in exit_reason.partition("(")[0]:
        return models_own if models_own in ("length", "content_filter") else "error"
    return models_own or "stop"
