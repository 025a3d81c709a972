"""What differs in what two runs began with: the system prompt, the tool schemas and the history."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from otel_hermes.content import wire
from otel_hermes.query import hermes_noise
from otel_hermes.query.context import Contexts, Sent
from otel_hermes.query.diff_values import Change, changes, unfolded
from otel_hermes.query.runs import LoggedRun

#: The heading for the changes whose paths begin with each word.
TITLES = {
    "system": "The system prompts differ:",
    "tools": "The tool schemas differ:",
    "history": "The incoming histories differ:",
    "added_to_prompt": "What Hermes added to the prompts differs:",
    "subagent": "What subagents began with differs:",
}
_NAMED_PIECES = 5


def compare(contexts: Contexts, pairs: list[tuple[LoggedRun, LoggedRun]]) -> tuple[list[Change], list[str]]:
    """The changes, and notes on what the log lacks. The first pair is the runs, the rest their subagents."""
    found: list[Change] = []
    notes: list[str] = []
    # A subagent mostly has its parent's tools, and a change to those is told once.
    told: set[tuple[str, ...]] = set()
    for number, runs in enumerate(pairs):
        a, b = (next(iter(contexts.of(run)), None) for run in runs)
        if not (a or b):
            continue
        notes += filter(None, map(_what_is_missing, runs, (a, b)))
        if not (a and b):
            continue
        for change in _changes(a, b, [run.start.prompt for run in runs]):
            if (key := (change.path, *change.lines)) not in told:
                told.add(key)
                prefix = f"subagent.{runs[0].run_id}." if number else ""
                found.append(Change(prefix + change.path, change.lines))
    return found, notes


def _what_is_missing(run: LoggedRun, sent: Sent | None) -> str | None:
    if sent is None:
        return f"the context of {run.run_id} is not in the log, and is not compared"
    names = sent.missing if sent.turn == 1 else [*sent.missing, "the history"]
    named = ", ".join(names[:_NAMED_PIECES]) + " and more" * (len(names) > _NAMED_PIECES)
    return f"the context of {run.run_id} lacks {named}; only the rest is compared" if names else None


def _changes(a: Sent, b: Sent, prompts: list[str | None]) -> Iterator[Change]:
    lost = {*a.missing, *b.missing}
    if "system" not in lost:
        yield from changes("system", *(hermes_noise.undated(sent.system or "") for sent in (a, b)))
    if "tools" not in lost:
        old, new = _schemas(a), _schemas(b)
        # A schema that is lost has no name, so it could be any that only the other side has.
        unsure = (new.keys() - old if None in a.tools else set()) | (
            old.keys() - new if None in b.tools else set()
        )
        known = ({name: side[name] for name in side if name not in unsure} for side in (old, new))
        yield from changes("tools", *known)
    if a.turn == b.turn == 1:
        yield from _message_changes(a, b, prompts, lost)


def _schemas(sent: Sent) -> dict[str, Any]:
    """By name, and alike in every wire format."""
    return {
        wire.tool_name(schema): _plain_schema(schema) for schema in sent.tools if isinstance(schema, dict)
    }


def _plain_schema(schema: dict[str, Any]) -> dict[str, Any]:
    inner = schema.get("function") or schema.get("toolSpec")
    fields = dict(inner if isinstance(inner, dict) else schema)
    for key in ("input_schema", "inputSchema"):
        if isinstance(parameters := fields.pop(key, None), dict):
            fields["parameters"] = parameters.get("json", parameters)
    return {key: value for key, value in fields.items() if value and key not in ("name", "type")}


def _message_changes(a: Sent, b: Sent, prompts: list[str | None], lost: set[str]) -> Iterator[Change]:
    noise = hermes_noise.Noise(
        call for sent in (a, b) for _, answered in _with_results(sent.messages) for call in answered
    )
    histories, additions = [], []
    for sent, prompt in zip((a, b), prompts, strict=True):
        additions.append(noise.masked(_added_to_prompt(sent.messages, prompt)))
        histories.append(
            [
                None if f"messages[{number}]" in lost else _plain_message(message, answered, noise)
                for number, (message, answered) in enumerate(_with_results(sent.messages[:-1]))
            ]
        )
    yield from changes("history", *histories)
    if None not in additions:
        yield from changes("added_to_prompt", *additions)


def _added_to_prompt(messages: list[Any], prompt: str | None) -> str | None:
    """What Hermes put around it, such as recalled memories."""
    text = wire.text_of(messages[-1:])
    return text.replace(prompt, "", 1).strip() if prompt and prompt in text else None


def _with_results(messages: list[Any]) -> Iterator[tuple[Any, list[hermes_noise.Call]]]:
    """Each message, and the calls whose results it holds."""
    asked: dict[str, tuple[str, Any]] = {}
    for message in messages:
        asked |= {call_id: (tool, unfolded(arguments)) for call_id, tool, arguments in wire.calls_in(message)}
        yield (
            message,
            [
                (*asked.get(result.call_id, ("", None)), hermes_noise.unwrapped(wire.text_of(result.content)))
                for result in wire.results_in(message)
            ],
        )


def _plain_message(
    message: Any, answered: list[hermes_noise.Call], noise: hermes_noise.Noise
) -> dict[str, Any]:
    """Without call ids, which no two runs share."""
    calls = [
        {"tool": tool, "arguments": unfolded(arguments)} for _, tool, arguments in wire.calls_in(message)
    ]
    parts = {
        "role": wire.role_of(message),
        "text": noise.masked(_text_beside_results(message)),
        "calls": noise.masked(calls),
        "results": [noise.result(tool, text) for tool, _, text in answered],
    }
    return {name: part for name, part in parts.items() if part}


def _text_beside_results(message: Any) -> str:
    """Some formats put a person's words into the message that holds the results."""
    paths = [result.path for result in wire.results_in(message)]
    if not paths:
        return wire.text_of(message)
    blocks = {path[1] for path in paths if len(path) > 1}
    return wire.text_of(
        [each for n, each in enumerate(message["content"]) if n not in blocks] if blocks else ""
    )
