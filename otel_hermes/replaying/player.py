"""Plays a replay. Runs in a child process with a scratch home."""

from __future__ import annotations

import json
import os
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from otel_hermes import records
from otel_hermes.config import environment
from otel_hermes.content.arguments import parse_arguments
from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.hermes import (
    activation,
    interception,
    patching,
    points,
    runs,
    scripting,
    state,
    text,
    verdicts,
)
from otel_hermes.hermes.interception import Stop
from otel_hermes.offline import child
from otel_hermes.offline.model import ScriptedModel, response
from otel_hermes.recording.calls import Verdict

_CANARY = "otel_hermes_canary"
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


class _Answers:
    """The logged results. Equal calls get theirs in order, and each is given once."""

    def __init__(self, answers: list[dict[str, Any]]) -> None:
        self.left = dict(enumerate(answers))
        self._redactor = environment.current(Path.cwd(), {}).redactor
        self._queues: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)
        for index, answer in self.left.items():
            for key in {self._key(*form) for form in answer["forms"]}:
                self._queues[key].append(index)

    def _key(self, name: str, written: str) -> tuple[str, str]:
        """The log holds arguments redacted, so that is how they are compared."""
        parsed = parse_arguments(written)
        cleaned = Cleaner(self._redactor, LOG_VALUE_BYTES).field("", written if parsed is None else parsed)
        return name, json.dumps(cleaned, sort_keys=True, ensure_ascii=False)

    def take(self, name: str, written: str) -> dict[str, Any]:
        key = self._key(name, written)
        while self._queues[key]:
            if answer := self.left.pop(self._queues[key].popleft(), None):
                return answer
        expected = next((each for each in self.left.values() if each["name"] == name), None)
        hint = f"; the log has it with {self._key(*expected['forms'][0])[1][:400]}" if expected else ""
        raise Stop(f"the model called {name} with {key[1][:400]}, which has no recorded match{hint}")


class _Player:
    def __init__(self) -> None:
        self.model = ScriptedModel()
        self.answers = _Answers([])
        self.cut_short = False

    def execute(self, agent: Any, assistant_message: Any, messages: list[Any]) -> None:
        turn = state.current_turn()
        for asked in assistant_message.tool_calls:
            name, written = asked.function.name, text.of_arguments(asked.function.arguments)
            try:
                answer = self.answers.take(name, written)
            except Stop:
                if turn and (call := turn.claim(asked.id, name, parse_arguments(written))):
                    call.settle(Verdict("skipped", "diverged"), None)
                raise
            result = answer["result"]
            if turn and (call := turn.claim(asked.id, answer["name"], answer["arguments"])):
                verdict = Verdict(answer["outcome"], answer["error_type"], answer["error"])
                if not answer["outcome"]:
                    verdict = verdicts.judge(call.record.name, result, call.record.args)
                call.settle(verdict, result)
            messages.append(scripting.result_row(answer["name"], result or "", asked.id))
        if self.cut_short and not self.model.responses:
            agent.interrupt()

    def drop_duplicates(self, hermes_own: Callable[[list[Any]], list[Any]], calls: list[Any]) -> list[Any]:
        if (logged := self.model.latest.get("duplicates")) is None:
            return hermes_own(calls)
        return [call for index, call in enumerate(calls) if index not in logged]

    def verify(self) -> None:
        """Has the real loop call a real, registered tool, and checks that it was answered without running."""
        ran: list[Any] = []
        scripting.register_tool(_CANARY, lambda *args, **_: ran.append(args))
        answer = {"forms": [(_CANARY, "{}")], "name": _CANARY, "arguments": {}, "result": "from the log"}
        self.answers = _Answers([{**answer, "outcome": "success", "error_type": None, "error": ""}])
        self.model.responses.extend([response(None, [("canary", _CANARY, "{}")]), response("done")])
        agent = self.model.new_agent("canary", enabled_toolsets=[_CANARY])
        try:
            result = agent.run_conversation("canary")
        except Stop as stop:
            interception.refuse(str(stop))
        result_rows = [row.get("content") for row in result["messages"] if row.get("role") == "tool"]
        recorded = [entry["response"] for entry in result.get("tool_call_log", ())]
        if ran or result_rows != ["from the log"] or recorded != result_rows:
            interception.refuse("a trial call was not answered from the log")
        if missing := [place.name for place in points.needed() if not patching.is_applied(place)]:
            interception.refuse(f"the {missing[0]} point could not be patched")


def play(job: dict[str, Any]) -> dict[str, Any]:
    if "live" not in job:
        child.stay_offline()
    player = _Player()
    interception.install(lambda agent, message, messages, *_, **__: player.execute(agent, message, messages))
    activation.activate()
    log, os.environ["OTEL_HERMES_LOG"] = os.environ["OTEL_HERMES_LOG"], "off"
    player.verify()
    os.environ["OTEL_HERMES_LOG"] = log

    player.answers, player.cut_short = _Answers(job["answers"]), job["cut_short"]
    player.model.responses = deque(job["responses"])
    options: dict[str, Any] = {
        "enabled_toolsets": [_CANARY],
        "max_iterations": int(min(job["max_iterations"] or 10**6, 10**6)),
    }
    agent = (
        scripting.new_agent(**job["live"], **options)
        if "live" in job
        else player.model.new_agent(job["model"], **options)
    )
    schemas = [
        scripting.built_in_schema(name) or _inferred_schema(name, job["answers"]) for name in job["tools"]
    ]
    scripting.offer_tools(agent, schemas)
    scripting.wrap_deduplication(agent, player.drop_duplicates)
    interception.forbid_provider_tools(agent)
    interception.forbid_programs()
    runs.REPLAY_OF.set(job["replay_of"])
    divergence = None
    try:
        result = agent.run_conversation(job["prompt"], conversation_history=job["history"] or None)
        if "live" in job and result.get("failed"):
            divergence = f"the model failed: {result.get('error')}"
    except Stop as stop:
        divergence = str(stop)
    keys = records.last_run(agent)
    assert keys is not None
    return {
        "run_id": keys["metadata"]["run_id"],
        "tool_call_log": keys["tool_call_log"],
        "divergence": divergence,
    }


def _inferred_schema(name: str, answers: list[dict[str, Any]]) -> dict[str, Any]:
    """For a plugin's or an MCP server's tool: what its logged calls show."""
    used = {
        key: value
        for each in answers
        if each["name"] == name
        for key, value in (each["arguments"] or {}).items()
    }
    properties = {key: {"type": _JSON_TYPES.get(type(value), "string")} for key, value in used.items()}
    for each in properties.values():
        if each["type"] == "array":
            each["items"] = {}  # type: ignore[assignment]
    return {"name": name, "description": name, "parameters": {"type": "object", "properties": properties}}
