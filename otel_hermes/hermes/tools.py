"""Tool calls as they run. Hermes' entry points nest, and the outermost owns the call."""

from __future__ import annotations

from time import perf_counter_ns as now
from typing import Any

from otel_hermes.base import guard
from otel_hermes.content.arguments import snapshot
from otel_hermes.hermes import patching, requests, state, text, verdicts
from otel_hermes.hermes.patching import After, argument
from otel_hermes.hermes.state import BATCH, CALL
from otel_hermes.recording.calls import OpenCall, Verdict

_REFUSALS = {
    "plugin_block": Verdict("blocked", "plugin"),
    "tool_scope_block": Verdict("blocked", "scope"),
    "edit_approval_denied": Verdict("blocked", "approval"),
    "edit_approval_error": Verdict("blocked", "approval"),
}


def batch(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    if (context := state.context_of(agent)) is None:
        return None
    calls = argument(args, kwargs, 0, "assistant_message").tool_calls
    messages = context.messages = argument(args, kwargs, 1, "messages")
    turn = requests.turn_for(context, calls)
    turn.begin_batch(calls, messages)
    token = BATCH.set(turn)

    def after(_result: Any, error: BaseException | None) -> None:
        BATCH.reset(token)
        turn.end_batch(messages, error)

    return after


def sequential(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    if CALL.get() or (turn := state.current_turn()) is None:
        return None
    name, arguments = argument(args, kwargs, 0, "function_name"), argument(args, kwargs, 1, "function_args")
    call = turn.claim(argument(args, kwargs, 3, "tool_call_id"), name, arguments)
    return _timed(call) if call else None


concurrent = sequential  # `_invoke_tool` takes the same first four arguments


def middleware(_instance: Any, _args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """From 0.20 this also asks the guards and waits for its turn. Only `execute` is the tool."""
    if CALL.get() or (turn := state.current_turn()) is None:
        return None
    execute = kwargs["execute"]
    call = turn.claim(kwargs.get("tool_call_id"), kwargs["function_name"], kwargs["function_args"])
    if call is None:
        return None

    def begin(*_: Any) -> After | None:
        return _timed(call) if call.started is None else None

    kwargs["execute"] = lambda *args, **more: patching.observe(
        "tool middleware", begin, execute, None, args, more
    )
    token = CALL.set(call)

    def after(returned: Any, error: BaseException | None) -> None:
        CALL.reset(token)
        if error is None and not call.settled:  # another plugin answered in the tool's place
            _settle(call, returned[0] if isinstance(returned, tuple) else returned.result, None)

    return after


def nested(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """A call with no id comes from inside another tool, such as `execute_code`."""
    parent = CALL.get()
    if len(args) > 3 or "tool_call_id" in kwargs:
        return None if parent else sequential(None, args, kwargs)
    if parent is None:
        return None
    arguments = snapshot(argument(args, kwargs, 1, "function_args"))
    name = str(argument(args, kwargs, 0, "function_name"))
    return _timed(parent.ask_nested(name, arguments if isinstance(arguments, dict) else {}))


def _timed(call: OpenCall) -> After:
    call.start()
    token, restore_span = CALL.set(call), state.make_current(call.span)

    def after(result: Any, error: BaseException | None) -> None:
        call.stopped = call.stopped or now()
        restore_span()
        CALL.reset(token)
        _settle(call, result, error)

    return after


def _settle(call: OpenCall, result: Any, error: BaseException | None) -> None:
    if error is not None:
        raised = "timeout" if isinstance(error, TimeoutError) else "exception"
        message = guard.describe(error)
        call.settle(
            Verdict("error", raised if isinstance(error, Exception) else "cancelled", message), message
        )
        return
    verdict = call.refusal or verdicts.judge(call.record.name, result, call.record.args)
    if verdict.outcome == "blocked" and verdict.error_type == "plugin":
        call.started = None  # a nested call is vetoed only after we have started its clock
    call.settle(verdict, text.of_content(result))


def event(_instance: Any, _args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """What Hermes tells `post_tool_call` hooks. It fires even if there are none."""
    status, name, running = kwargs.get("status"), kwargs.get("function_name"), CALL.get()
    if status in (None, "ok"):
        if running and running.started and running.record.name == name:
            running.stopped = running.stopped or now()  # other plugins' hooks are not the tool's time
        return
    turn = state.current_turn()
    call = running or (turn and turn.find(kwargs.get("tool_call_id"), str(name), kwargs.get("function_args")))
    if not call:
        return
    cause, message = kwargs.get("error_type"), text.of_content(kwargs.get("error_message"))
    if status == "blocked":
        verdict = _REFUSALS.get(cause or "", Verdict("blocked", "guardrail"))
    elif status == "timeout":
        verdict = Verdict("error" if call.started else "skipped", "timeout")
    elif status == "cancelled":
        verdict = Verdict("error", "cancelled") if call.started else Verdict("skipped", "interrupted")
    else:
        verdict = Verdict(
            "error", "invalid_arguments" if call.record.raw_arguments is not None else "exception"
        )
    if call is running and call.started:
        call.refusal = verdict._replace(message=message)
    else:
        call.settle(verdict._replace(message=message), text.of_content(kwargs.get("result")))


def approval(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    hook, call = argument(args, kwargs, 0, "hook_name"), CALL.get()
    if call is None or call.started is None:
        return
    if hook == "pre_approval_request":
        call.begin_approval_wait()
    elif hook == "post_approval_response":
        call.end_approval_wait()


def mcp_consent(_instance: Any, _args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    """A server that asked for consent words the refusal as it likes, often as a success."""
    call = CALL.get()
    if call is None or not str(kwargs.get("surface")).startswith("mcp-elicitation"):
        return None

    def after(answer: Any, _error: BaseException | None) -> None:
        if answer != "accept":
            call.refusal = Verdict("blocked", "approval", "the MCP server asked for consent, and got none")

    return after


def edit_approval(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> After | None:
    call = CALL.get()
    if call is None or argument(args, kwargs, 0, "tool_name") not in ("write_file", "patch"):
        return None
    call.begin_approval_wait()
    return lambda _result, _error: call.end_approval_wait()
