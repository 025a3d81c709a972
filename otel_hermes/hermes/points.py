"""The one table of patch points, read by install, `doctor`, replay and the version tests."""

from __future__ import annotations

import inspect
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes import activation, codex, imports, patching, requests, runs, tools
from otel_hermes.hermes.acp import frames
from otel_hermes.hermes.patching import Point
from otel_hermes.otel import flushing

_AGENT = "run_agent:AIAgent"
_MIDDLEWARE = "agent.tool_executor:_run_agent_tool_execution_middleware"
_ACP = "acp_adapter.server"


def _has_three_tool_paths() -> bool:
    """From 0.20 every call goes through the middleware, which then also does the blocking."""
    found = patching.locate(_MIDDLEWARE)
    return found is None or "scope_block" not in inspect.signature(getattr(*found)).parameters


def _hard_exit(*_: Any) -> None:
    flushing.before_hard_exit()


_UNTIMED = "have no duration, and their results are as the model saw them"

CORE = (
    activation.TRIGGER,
    Point("run", (f"{_AGENT}.run_conversation",), runs.run, "nothing is recorded"),
    Point(
        "request",
        (f"{_AGENT}._interruptible_api_call",),
        requests.request,
        "requests that are not streamed have no span and no tokens, and their rejected calls are lost",
    ),
    Point(
        "streamed request",
        (f"{_AGENT}._interruptible_streaming_api_call",),
        requests.request,
        "streamed requests have no span and no tokens, and their rejected calls are lost",
    ),
    Point(
        "kept response",
        (f"{_AGENT}._build_assistant_message",),
        requests.kept_response,
        "a rejected call counts as a retry",
    ),
    Point(
        "compression",
        (f"{_AGENT}._compress_context",),
        runs.compression,
        "a call rejected next to a compression may count as a retry",
    ),
    Point("batch", (f"{_AGENT}._execute_tool_calls",), tools.batch, "calls that never ran are logged late"),
    Point(
        "tool middleware", (_MIDDLEWARE,), tools.middleware, f"inline tools (from 0.20, all tools) {_UNTIMED}"
    ),
    Point(
        "sequential tool",
        ("run_agent:handle_function_call",),
        tools.sequential,
        f"sequential calls {_UNTIMED}",
        _has_three_tool_paths,
    ),
    Point(
        "concurrent tool",
        (f"{_AGENT}._invoke_tool",),
        tools.concurrent,
        f"parallel calls of inline tools {_UNTIMED}",
        _has_three_tool_paths,
    ),
    Point(
        "nested tool",
        ("model_tools:handle_function_call",),
        tools.nested,
        "calls from execute_code are not recorded",
    ),
    Point(
        "tool event",
        ("model_tools:_emit_post_tool_call_hook",),
        tools.event,
        "blocked and timed-out calls count as plain errors",
    ),
    Point(
        "approval",
        ("tools.approval_context:_fire_approval_hook", "tools.approval:_fire_approval_hook"),
        tools.approval,
        "approval_wait_ms is not measured",
    ),
    Point(
        "subagent",
        ("tools.delegate_tool:_build_child_agent",),
        runs.subagent,
        "a subagent may get a trace of its own",
    ),
    Point(
        "Codex item",
        ("agent.transports.codex_event_projector:CodexEventProjector.project",),
        codex.item,
        "Codex app-server runs list no calls",
    ),
    # `hermes -z`, the gateway, the TUI and forked workers all end this way, each from its own function.
    Point("hard exit", ("os:_exit",), _hard_exit, "the last spans of `hermes -z` and the gateway are lost"),
)

#: Patched only in a process that serves ACP.
ACP = (
    Point(
        "ACP start", ("acp_adapter.events:build_tool_start",), frames.live_start, "live calls have no timing"
    ),
    Point(
        "ACP update", ("acp_adapter.events:_send_update",), frames.live_update, "live updates have no timing"
    ),
    Point(
        "ACP history",
        (f"{_ACP}:HermesACPAgent._replay_session_history",),
        frames.history,
        "replayed calls have no timing",
    ),
    Point("ACP past start", (f"{_ACP}:build_tool_start",), frames.past_start, "replayed calls have no start"),
    Point(
        "ACP past update",
        (f"{_ACP}:build_tool_complete",),
        frames.past_update,
        "replayed calls have no duration",
    ),
    Point(
        "ACP fork", ("acp_adapter.session:SessionManager._persist",), frames.persist, "a fork has no timing"
    ),
    Point(
        "ACP edit approval",
        ("acp_adapter.edit_approval:maybe_require_edit_approval",),
        tools.edit_approval,
        "approval_wait_ms is not measured for edits",
    ),
)


def install() -> None:
    _apply(CORE)
    imports.when_imported(_ACP, lambda: _apply(ACP))
    with guard.Guard("preparing the first run"):
        runs.prepare()


def _apply(points: tuple[Point, ...]) -> None:
    for point in points:
        with guard.Guard(f"patching {point.targets[0]}"):
            patching.apply(point)
