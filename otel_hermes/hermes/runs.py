"""The beginning and the end of a run."""

from __future__ import annotations

import functools
import os
import platform
import weakref
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from opentelemetry import context as contexts
from opentelemetry import trace

from otel_hermes import records
from otel_hermes.base import guard
from otel_hermes.base.version import __version__
from otel_hermes.config import environment, tags
from otel_hermes.hermes import compression, imports, origins, profiles, reporting, requests, state, text
from otel_hermes.hermes.acp.timing import RunTiming
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import BATCH, CALL, RUN, RunContext
from otel_hermes.hermes.turn import CloseReason
from otel_hermes.model.runs import RunStart
from otel_hermes.otel import destinations
from otel_hermes.recording.calls import OpenCall
from otel_hermes.recording.run import Run

#: The id of the logged run that the next run replays.
REPLAY_OF: ContextVar[str | None] = ContextVar("otel_hermes_replay_of", default=None)
#: Subagents that were built and have yet to run, with the call that asked for each.
_delegated: weakref.WeakKeyDictionary[Any, OpenCall] = weakref.WeakKeyDictionary()
_providers = destinations.Providers()


def use_providers(tracer_provider: Any, meter_provider: Any) -> None:
    """For the runs that begin from now on."""
    global _providers
    _providers = destinations.Providers(tracer_provider, meter_provider)


def prepare() -> None:
    """Pays for imports and compiled patterns while the first agent is built, and not in its first run."""
    current = environment.current(profiles.current_home(), _variables(None))
    current.redactor.suspects(b"")
    destinations.choose(current, _providers)
    _versions()


def wind_down() -> None:
    """Stops the export threads, unless a run still needs them."""
    use_providers(None, None)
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
    if parent:  # a subagent's thread may lack the context that names the profile
        current, destination = parent.scope.environment.refreshed(), parent.scope.destination
    else:
        current = environment.current(profiles.current_home(), variables := _variables(agent))
        destination = destinations.choose(current, _providers)
        reporting.note_run(current.home, variables, destination)
    start = _describe_start(agent, args, kwargs, current.home)
    start.kind = _kind(agent, parent)
    parent_start = None
    if parent:
        parent_start = parent.scope.start
    elif outer and start.kind == "review":
        parent_start = outer.run.scope.start
    start.parent_run_id = parent_start.run_id if parent_start else None
    start.tags = tags.laid_over(parent_start.tags if parent_start else current.settings.tags)
    with guard.Guard("finding who asked"):
        origins.describe(start, agent, parent_start, current.variables)
    context = RunContext(agent, Run(start, current, destination, caller, parent))
    with guard.Guard("logging an earlier compression"):
        compression.log_waiting(context.run)
    if start.kind == "user" and start.platform == "acp" and (session := argument(args, kwargs, 3, "task_id")):
        with guard.Guard("ACP timing"):
            prompt = kwargs.get("persist_user_message") or argument(args, kwargs, 0, "user_message")
            context.listener = RunTiming(context.run, agent, session, prompt)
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
            if context.listener:
                with guard.Guard("ACP timing"):
                    context.listener.run_ended()
            context.agent = context.turn = context.messages = context.listener = context.request = None
        if start.kind == "user" and (session_id := text.attribute(agent, "session_id")):
            state.remember_as_latest(context, agent, session_id)
        if keys is None:
            return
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


def _is_within(outer: RunContext, caller: contexts.Context) -> bool:
    return trace.get_current_span(caller).get_span_context().trace_id == outer.run.span.ids.trace_id


def _variables(agent: Any) -> dict[str, str]:
    variables = profiles.current_variables()
    if isinstance(key := getattr(agent, "api_key", None), str):
        variables["HERMES_AGENT_API_KEY"] = key  # a secret too, even if it came from config.yaml
    return variables


def _kind(agent: Any, parent: OpenCall | None) -> str:
    if getattr(agent, "_memory_write_origin", None) == "background_review":
        return "review"
    if parent or getattr(agent, "platform", None) == "subagent":
        return "subagent"
    return "replay" if REPLAY_OF.get() else "user"


def _describe_start(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any], home: Path) -> RunStart:
    try:
        folder = os.environ.get("TERMINAL_CWD") or os.getcwd()
    except OSError:  # it was deleted
        folder = None
    return RunStart(
        run_id="",
        started_at=0.0,
        prompt=text.of_content(argument(args, kwargs, 0, "user_message")),
        history_length=len(argument(args, kwargs, 2, "conversation_history") or ()),
        model=text.attribute(agent, "model"),
        provider=text.attribute(agent, "provider"),
        api_mode=text.attribute(agent, "api_mode"),
        platform=text.attribute(agent, "platform"),
        profile=_profile(home),
        session_id=text.attribute(agent, "session_id"),
        cwd=folder,
        tools=sorted(getattr(agent, "valid_tool_names", None) or ()),
        max_iterations=getattr(agent, "max_iterations", None),
        versions=_versions(),
        pid=os.getpid(),
        replay_of=REPLAY_OF.get(),
    )


@functools.lru_cache(maxsize=64)
def _profile(home: Path) -> str:
    return home.name if home.parent.name == "profiles" else "default"


@functools.cache
def _versions() -> dict[str, str | None]:
    hermes = getattr(imports.loaded("hermes_cli"), "__version__", None)
    return {"hermes": hermes and str(hermes), "otel_hermes": __version__, "python": platform.python_version()}


def _finish(
    context: RunContext, result: dict[str, Any], error: BaseException | None
) -> records.RunKeys | None:
    agent, end = context.agent, context.run.end
    reason = _finish_reason(result, error, end.metadata.finish_reason)
    if isinstance(result.get("messages"), list):
        context.messages = result["messages"]
    with guard.Guard("settling a run's last calls"):
        close_reasons = {"interrupted": CloseReason.INTERRUPT, "max_iterations": CloseReason.LIMIT}
        requests.close_turn(context, close_reasons.get(reason or "", CloseReason.END))
    if reason != "interrupted" and (error or reason in ("error", "empty") or result.get("error")):
        end.error_type = type(error).__name__ if error else reason
        end.error = guard.describe(error) if error else text.of_content(result.get("error")) or None
    elif reason == "max_iterations" and context.got_nothing:  # the answer is Hermes' own apology
        end.error_type = "empty"
    if (answer := result.get("final_response")) is not None:
        end.final_response = text.of_content(answer)
    end.metadata.model = text.attribute(agent, "model")
    end.metadata.provider = text.attribute(agent, "provider")
    end.metadata.session_id = text.attribute(agent, "session_id")
    end.metadata.finish_reason = reason
    return context.run.finish(
        completed=reason != "interrupted"
        and bool(result.get("completed") or end.error_type in (None, "empty"))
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
    if exit_reason.startswith("empty_response"):
        return "empty"
    if result.get("failed") or not result.get("completed", True) or "error" in exit_reason.partition("(")[0]:
        return models_own if models_own in ("length", "content_filter") else "error"
    return models_own or "stop"
