"""The one table of patch points, read by install, `doctor`, replay and the version tests."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes import codex, imports, patching, requests, runs, tools, trigger
from otel_hermes.hermes.acp import frames
from otel_hermes.hermes.patching import Place, Point
from otel_hermes.otel import flushing

_AGENT = "run_agent:AIAgent"
_MIDDLEWARE = "agent.tool_executor:_run_agent_tool_execution_middleware"
_SEQUENTIAL = "run_agent:handle_function_call"
_ACP = "acp_adapter.server"


def _has_three_tool_paths() -> bool:
    """From 0.20 every call goes through the middleware, which then also does the blocking."""
    found = patching.locate(_MIDDLEWARE)
    return found is None or "scope_block" not in inspect.signature(getattr(*found)).parameters


def _hard_exit(*_: Any) -> None:
    flushing.before_hard_exit()


_UNTIMED = "have no duration, and their results are as the model saw them"

CORE = (
    Point("run", (f"{_AGENT}.run_conversation",), "nothing is recorded", runs.run),
    Point(
        "request",
        (f"{_AGENT}._interruptible_api_call",),
        "requests that are not streamed have no span and no tokens, and their rejected calls are lost",
        requests.request,
    ),
    Point(
        "streamed request",
        (f"{_AGENT}._interruptible_streaming_api_call",),
        "streamed requests have no span and no tokens, and their rejected calls are lost",
        requests.request,
    ),
    Point(
        "kept response",
        (f"{_AGENT}._build_assistant_message",),
        "a rejected call counts as a retry",
        requests.kept_response,
    ),
    Point(
        "compression",
        (f"{_AGENT}._compress_context",),
        "a call rejected next to a compression may count as a retry",
        runs.compression,
    ),
    Point("batch", (f"{_AGENT}._execute_tool_calls",), "calls that never ran are logged late", tools.batch),
    Point(
        "tool middleware", (_MIDDLEWARE,), f"inline tools (from 0.20, all tools) {_UNTIMED}", tools.middleware
    ),
    Point(
        "sequential tool",
        (_SEQUENTIAL,),
        f"sequential calls {_UNTIMED}",
        tools.sequential,
        applies=_has_three_tool_paths,
    ),
    Point(
        "concurrent tool",
        (f"{_AGENT}._invoke_tool",),
        f"parallel calls of inline tools {_UNTIMED}",
        tools.concurrent,
        applies=_has_three_tool_paths,
    ),
    Point(
        "nested tool",
        ("model_tools:handle_function_call",),
        "calls from execute_code are not recorded",
        tools.nested,
    ),
    Point(
        "tool event",
        ("model_tools:_emit_post_tool_call_hook",),
        "blocked and timed-out calls count as plain errors",
        tools.event,
    ),
    Point(
        "approval",
        ("tools.approval_context:_fire_approval_hook", "tools.approval:_fire_approval_hook"),
        "approval_wait_ms is not measured",
        tools.approval,
    ),
    Point(
        "subagent",
        ("tools.delegate_tool:_build_child_agent",),
        "a subagent may get a trace of its own",
        runs.subagent,
    ),
    Point(
        "Codex item",
        ("agent.transports.codex_event_projector:CodexEventProjector.project",),
        "Codex app-server runs list no calls",
        codex.item,
    ),
    # `hermes -z`, the gateway, the TUI and forked workers all end this way, each from its own function.
    Point("hard exit", ("os:_exit",), "the last spans of `hermes -z` and the gateway are lost", _hard_exit),
)

#: Patched only in a process that serves ACP.
ACP = (
    Point(
        "ACP start", ("acp_adapter.events:build_tool_start",), "live calls have no timing", frames.live_start
    ),
    Point(
        "ACP update", ("acp_adapter.events:_send_update",), "live updates have no timing", frames.live_update
    ),
    Point(
        "ACP history",
        (f"{_ACP}:HermesACPAgent._replay_session_history",),
        "replayed calls have no timing",
        frames.history,
    ),
    Point("ACP past start", (f"{_ACP}:build_tool_start",), "replayed calls have no start", frames.past_start),
    Point(
        "ACP past update",
        (f"{_ACP}:build_tool_complete",),
        "replayed calls have no duration",
        frames.past_update,
    ),
    Point(
        "ACP fork", ("acp_adapter.session:SessionManager._persist",), "a fork has no timing", frames.persist
    ),
    Point(
        "ACP edit approval",
        ("acp_adapter.edit_approval:maybe_require_edit_approval",),
        "approval_wait_ms is not measured for edits",
        tools.edit_approval,
    ),
)


def _seal(name: str, target: str) -> Place:
    return Place(f"{name} in replay", (target,), "replay refuses to start")


#: Replay answers calls here, in place of Hermes.
REPLAY_EXECUTOR = _seal("executor", f"{_AGENT}._execute_tool_calls")
#: Replay makes this do nothing.
REPLAY_REVIEW = _seal("background review", f"{_AGENT}._spawn_background_review")
#: Every other way to a tool. Taking one stops a replay.
REPLAY_SEALS = (
    _seal("tool registry", "tools.registry:ToolRegistry.dispatch"),
    _seal("tool dispatch", "model_tools:handle_function_call"),
    _seal("tool middleware", _MIDDLEWARE),
    _seal("subagent", "tools.delegate_tool:_build_child_agent"),
    _seal("concurrent tool", f"{_AGENT}._invoke_tool"),
    _seal("sequential batch", f"{_AGENT}._execute_tool_calls_sequential"),
    _seal("concurrent batch", f"{_AGENT}._execute_tool_calls_concurrent"),
    _seal("Codex turn", f"{_AGENT}._run_codex_app_server_turn"),
    replace(_seal("sequential tool", _SEQUENTIAL), applies=lambda: bool(patching.locate(_SEQUENTIAL))),
)
REPLAY = (REPLAY_EXECUTOR, REPLAY_REVIEW, *REPLAY_SEALS)


def needed(*, acp: bool = False, replay: bool = False) -> list[Place]:
    """The places that this Hermes must have for recording, and if asked for ACP timing or for replay."""
    places = (trigger.FIRST_AGENT, *CORE, *(ACP if acp else ()), *(REPLAY if replay else ()))
    return [place for place in places if place.applies()]


def install() -> None:
    _apply(CORE)
    imports.when_imported(_ACP, lambda: _apply(ACP))
    with guard.Guard("preparing the first run"):
        runs.prepare()


def _apply(points: tuple[Point, ...]) -> None:
    for point in points:
        with guard.Guard(f"patching {point.targets[0]}"):
            patching.apply(point, point.before)
