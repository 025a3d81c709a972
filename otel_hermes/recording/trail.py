"""Builds `content_segments`. Not from spans: some of what the model says has none, as in a Codex run."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from otel_hermes.content.arguments import clone
from otel_hermes.records import ContentSegment, ToolCallResult


class _Message(NamedTuple):
    turn: int
    text: str
    #: Its calls are those from this seq up to the next message's.
    first_seq: int


class Trail:
    def __init__(self, prompt: str) -> None:
        self._prompt = prompt
        self._messages: list[_Message] = []

    def add_message(self, turn: int, text: str, first_seq: int) -> None:
        self._messages.append(_Message(turn, text, first_seq))

    def segments(
        self, tool_call_log: list[ToolCallResult], final_response: str | None
    ) -> list[ContentSegment]:
        segments = [_segment(0, "user", self._prompt)]
        starts = [
            bisect_left(tool_call_log, each.first_seq, key=itemgetter("seq")) for each in self._messages
        ]
        for (turn, text, _), (start, stop) in zip(self._messages, pairwise([*starts, None]), strict=True):
            calls = tool_call_log[start:stop]
            asked = [
                {
                    "call_id": call["call_id"],
                    "tool_name": call["tool_name"],
                    "arguments": clone(call["arguments"]),
                }
                for call in calls
            ]
            segments.append(_segment(turn, "assistant", text, asked or None))
            segments += [
                _segment(turn, "tool", call["response"]) for call in calls if call["response"] is not None
            ]
        if final_response is not None:
            last = segments[-1]
            if last["role"] != "assistant" or last["tool_calls"]:  # Hermes wrote the answer itself
                segments.append(_segment(max(1, last["turn_index"]), "assistant", ""))
            segments[-1].update(content=final_response, is_final=True)
        return segments


def _segment(turn: int, role: str, content: str, calls: list[dict[str, Any]] | None = None) -> ContentSegment:
    return ContentSegment(turn_index=turn, role=role, content=content, tool_calls=calls, is_final=False)
