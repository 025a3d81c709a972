"""Builds an agent and shapes its tools, for `demo` and `replay`. Only their child process does this."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any


def new_agent(streaming: bool = True, **options: Any) -> Any:
    from run_agent import AIAgent

    if "tool_delay" in inspect.signature(AIAgent).parameters:
        options["tool_delay"] = 0
    agent = AIAgent(quiet_mode=True, skip_memory=True, skip_context_files=True, **options)
    if not streaming:
        agent._disable_streaming = True
    return agent


def register_tool(name: str, handler: Callable[..., Any]) -> None:
    """In a toolset of the same name."""
    from tools.registry import registry

    schema = {"name": name, "description": "", "parameters": {"type": "object"}}
    registry.register(name=name, toolset=name, schema=schema, handler=handler)


def built_in_schema(name: str) -> dict[str, Any] | None:
    from tools.registry import registry

    return {**entry.schema, "name": name} if (entry := registry.get_entry(name)) else None


def offer_tools(agent: Any, schemas: list[dict[str, Any]]) -> None:
    agent.tools = [{"type": "function", "function": schema} for schema in schemas]
    agent.valid_tool_names = {schema["name"] for schema in schemas}


def wrap_deduplication(agent: Any, wrapper: Callable[..., list[Any]]) -> None:
    """`wrapper` is given Hermes' own function and a response's calls, and returns those to keep."""
    if hermes_own := getattr(agent, "_deduplicate_tool_calls", None):
        agent._deduplicate_tool_calls = functools.partial(wrapper, hermes_own)


def result_row(name: str, result: str, call_id: str) -> Any:
    """With no environment to spill to, Hermes only shortens a huge result, as the model first saw it."""
    from agent.tool_dispatch_helpers import make_tool_result_message
    from tools.tool_result_storage import maybe_persist_tool_result

    shown = maybe_persist_tool_result(content=result, tool_name=name, tool_use_id=call_id)
    return make_tool_result_message(name, shown, call_id)
