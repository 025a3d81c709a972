"""The one table of patch points, read by install, `doctor`, replay and the version tests."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes import (
    attempts,
    auxiliary,
    codex,
    compression,
    installation,
    patching,
    pricing,
    requests,
    runs,
    summary,
    tools,
    trigger,
)
from otel_hermes.hermes.acp import frames, timing
from otel_hermes.hermes.patching import Before, Place, Point
from otel_hermes.otel import flushing

_AGENT = "run_agent:AIAgent"
_MIDDLEWARE = "agent.tool_executor:_run_agent_tool_execution_middleware"
_SEQUENTIAL = "run_agent:handle_function_call"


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
        attempts.request,
    ),
    Point(
        "streamed request",
        (f"{_AGENT}._interruptible_streaming_api_call",),
        "streamed requests have no span and no tokens, and their rejected calls are lost",
        attempts.request,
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
        "compressions are not logged, and a call rejected next to one may count as a retry",
        compression.compression,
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
        "MCP consent",
        ("tools.approval_prompt:request_elicitation_consent", "tools.approval:request_elicitation_consent"),
        "an MCP call whose question the user declined may count as a success",
        tools.mcp_consent,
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


def _if_present(name: str, target: str, lost_without: str, before: Before) -> Point:
    """A point that older releases do not have."""
    return Point(name, (target,), lost_without, before, applies=lambda: bool(patching.locate(target)))


_HELPERS = "agent.chat_completion_helpers"
_AUXILIARY = "agent.auxiliary_client"
_ONE_ATTEMPT = "the attempts that Hermes repeats inside its stream reader count as one"
_WITH_PAUSE = "the time of a repeated attempt includes the pause before it"
_NO_ADVISORS = "mixture-of-agents advisors may not be counted"

#: These find the requests that the two request points miss. Replay works without them.
REQUESTS = (
    Point(
        "failed stream",
        (f"{_HELPERS}:_StreamingCall._handle_stream_error", f"{_AGENT}._emit_stream_drop"),
        _ONE_ATTEMPT,
        attempts.stream_failed,
    ),
    Point("chat client", (f"{_AGENT}._create_request_openai_client",), _WITH_PAUSE, attempts.client_built),
    _if_present(
        "Anthropic client", f"{_AGENT}._create_request_anthropic_client", _WITH_PAUSE, attempts.client_built
    ),
    Point("Responses stream", (f"{_AGENT}._run_codex_stream",), _ONE_ATTEMPT, attempts.responses_stream),
    Point(
        "Responses events",
        ("agent.codex_runtime:_consume_codex_event_stream",),
        _ONE_ATTEMPT,
        attempts.responses_events,
    ),
    Point(
        "started call",
        (f"{_AGENT}._fire_tool_gen_started",),
        "a call that a broken stream cuts is not recorded",
        attempts.call_started,
    ),
    Point(
        "summary",
        (f"{_AGENT}._handle_max_iterations",),
        "the summary at the iteration limit is not counted",
        summary.summary,
        applies=lambda: not patching.locate(f"{_HELPERS}:_chat_summary_attempt"),
    ),
    Point(
        "auxiliary request",
        (f"{_AUXILIARY}:call_llm",),
        "compression, titles, approvals and advisors are not counted",
        auxiliary.request,
        imported_by_name=True,
    ),
    Point(
        "async auxiliary request",
        (f"{_AUXILIARY}:async_call_llm",),
        "vision requests are not counted",
        auxiliary.request,
        imported_by_name=True,
    ),
    Point(
        "auxiliary route",
        (f"{_AUXILIARY}:_build_call_kwargs",),
        "auxiliary requests may have no model and no cost",
        auxiliary.routed,
    ),
    Point(
        "title", ("agent.title_generator:auto_title_session",), "titles may not be counted", auxiliary.title
    ),
    _if_present("mixture", "agent.moa_loop:MoAChatCompletions.create", _NO_ADVISORS, auxiliary.mixture),
    _if_present("advisors", "agent.moa_loop:_run_references_parallel", _NO_ADVISORS, auxiliary.advisors),
    _if_present("advisor", "agent.moa_loop:_run_reference", _NO_ADVISORS, auxiliary.advisor),
)


def _in_process(name: str, target: str, lost_without: str, before: Before) -> Point:
    """A point of the ACP server that runs the agent itself, which a Hermes with a daemon may drop."""

    def applies() -> bool:
        return not installation.runs_chats_in_gateway() or bool(patching.locate(target))

    return Point(name, (target,), lost_without, before, applies=applies)


#: These are in the ACP SDK, and are patched in any process that imports it.
ACP_SDK = (
    Point(
        "ACP connection",
        ("acp.agent.connection:AgentSideConnection.session_update",),
        "no frame has timing",
        frames.session_update,
    ),
    Point(
        "ACP notification",
        ("acp.connection:Connection.send_notification",),
        "frames that get no timing can go unnoticed",
        frames.notification,
    ),
)
#: Patched only in a process that serves ACP.
ACP = (
    Point(
        "ACP history",
        (
            "acp_adapter.server:_history_replay_updates",
            "acp_adapter.server:HermesACPAgent._replay_session_history",
        ),
        "replayed calls have no timing",
        frames.history,
    ),
    _in_process(
        "ACP start", "acp_adapter.events:build_tool_start", "live calls have no timing", timing.frame_built
    ),
    _in_process(
        "ACP fork", "acp_adapter.session:SessionManager._persist", "a fork has no timing", frames.persist
    ),
    _in_process(
        "ACP edit approval",
        "acp_adapter.edit_approval:maybe_require_edit_approval",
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


def needed(*, spending: bool = False, acp: bool = False, replay: bool = False) -> list[Place]:
    """The places that this Hermes must have for recording runs and calls, and for what else is asked for."""
    places = (
        trigger.FIRST_AGENT,
        *CORE,
        *((*REQUESTS, pricing.PRICES) if spending else ()),
        *(ACP_SDK + ACP if acp else ()),
        *(REPLAY if replay else ()),
    )
    return [place for place in places if place.applies()]


def install() -> None:
    _apply(CORE + REQUESTS)
    with guard.Guard("preparing the first run"):
        runs.prepare()


def install_in_acp_sdk() -> None:
    if not patching.is_applied(ACP_SDK[0]):
        frames.begin_watching()
    _apply(ACP_SDK)


def install_in_acp_server() -> None:
    _apply(ACP)
    install_in_acp_sdk()


def _apply(points: tuple[Point, ...]) -> None:
    for point in points:
        with guard.Guard(f"patching {point.targets[0]}"):
            patching.apply(point, point.before)
