"""The calls of one model response, followed through Hermes' repairs to their end.

Ids cannot be trusted to do that: providers reuse them, within one response too, and Hermes renames them.
"""

from __future__ import annotations

import enum
import json
import threading
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from otel_hermes.hermes import text, verdicts
from otel_hermes.recording.run import Call
from otel_hermes.records import Verdict

if TYPE_CHECKING:
    from otel_hermes.hermes.state import RunContext


class CloseReason(enum.Enum):
    """When the calls that are still open get settled."""

    NEXT_REQUEST = enum.auto()
    INTERRUPT = enum.auto()
    LIMIT = enum.auto()
    END = enum.auto()


@dataclass(slots=True, eq=False)
class RequestedCall:
    """A call as it stands in the history, before Tool Search unwraps it."""

    call: Call
    name: str
    text: str
    kept: bool = False
    in_batch: bool = False
    claimed: bool = False


def id_key(call_id: Any) -> str:
    """Codex joins two ids with a bar, and releases differ in whether they pass on both."""
    return str(call_id or "").partition("|")[0].strip()


class Turn:
    def __init__(self, context: RunContext, finish_reason: str | None) -> None:
        self._run, self._agent, self._acp = context.run, context.agent, context.acp
        self._finish_reason = finish_reason
        self._lock = threading.Lock()
        self._by_object: dict[int, tuple[Any, RequestedCall]] = {}
        self._by_id: defaultdict[str, deque[RequestedCall]] = defaultdict(deque)
        self.asked: list[RequestedCall] = []
        #: The calls as the model sent them, for the log.
        self.as_sent: list[dict[str, Any]] = []
        #: The response's row in the history, if Hermes kept it.
        self.row: Any = None
        self.batch_begun = False
        self._batch_failed = False

    def ask(self, call_id: Any, name: Any, arguments: Any, cut_off: bool = False) -> RequestedCall:
        call_id, name, written = str(call_id or ""), str(name or ""), text.of_arguments(arguments)
        parsed = None if cut_off else text.parse_arguments(written)
        call = self._run.ask(
            call_id, name, parsed or {}, None if parsed is not None else "" if cut_off else written
        )
        self.as_sent.append(
            {"seq": call.seq, "id": call_id, "name": name, "arguments": "" if cut_off else written}
        )
        valid = getattr(self._agent, "valid_tool_names", None)
        if valid is not None and name not in valid:
            repair = getattr(self._agent, "_repair_tool_call", None)
            call.name = (repair(name) if repair else None) or name
            call.known = call.name in valid
        self.asked.append(asked := RequestedCall(call, call.name, written))
        return asked

    # ---- Before the tools run

    def keep(self, tool_calls: list[Any]) -> None:
        """Hermes goes on with these: ours, in order, less any that it dropped."""
        if all(id(each) in self._by_object for each in tool_calls):
            return
        position, sent = 0, len(self.asked)
        for each in tool_calls:
            name, written = str(each.function.name or ""), text.of_arguments(each.function.arguments)
            rest = range(position, sent)
            index = next(
                (i for i in rest if self.asked[i].text == written and self.asked[i].name == name), None
            )
            if index is None:
                index = next((i for i in rest if id_key(self.asked[i].call.call_id) == id_key(each.id)), None)
            if index is None:  # from 0.22 one Tool Search call can become several
                asked = self.ask(each.id, name, written)
            else:
                asked, position = self.asked[index], index + 1
            asked.kept, asked.name, asked.text = True, name, written
            asked.call.call_id, asked.call.name = str(each.id or ""), name
            self._by_object[id(each)] = each, asked
            self._by_id[id_key(getattr(each, "call_id", None) or each.id)].append(asked)
        for asked in self.asked:
            if not asked.kept:
                self._run.settle(asked.call, self._why_dropped(asked), None)
            elif self._acp:
                self._acp.expect(asked)

    def _why_dropped(self, dropped: RequestedCall) -> Verdict:
        call = dropped.call
        repeats = any(
            each.kept
            and each.name == dropped.name
            and (each.call.arguments, each.call.raw_arguments) == (call.arguments, call.raw_arguments)
            for each in self.asked
        )
        return Verdict("skipped", "duplicate" if repeats or dropped.name != "delegate_task" else "limit")

    def begin_batch(self, tool_calls: list[Any], messages: list[Any]) -> None:
        self.batch_begun = True
        for each in tool_calls:
            self._by_object[id(each)][1].in_batch = True
        # From 0.19, unknown names are answered first and the other calls still run.
        if rejected := [asked for asked in self.asked if asked.kept and not asked.in_batch]:
            told = self._told(messages)
            for asked in rejected:
                asked.claimed = True
                self._run.settle(asked.call, _rejection(asked.call, "error") or _SIBLING, told.get(asked))

    # ---- While they run

    def claim(self, call_id: Any, name: str, arguments: Any) -> Call | None:
        """The call that Hermes is about to run, with the name and arguments that it runs under."""
        with self._lock:
            waiting = self._by_id[id_key(call_id)]
            while len(waiting) > 1 and waiting[0].claimed:
                waiting.popleft()
            if (asked := _best_match(waiting, name, arguments, unclaimed=True)) is None:
                return None
            asked.claimed = True
        call = asked.call
        call.name, call.known = name, True
        if isinstance(arguments, dict) and arguments != call.arguments:
            call.arguments = text.snapshot(arguments)
        return call

    def find(self, call_id: Any, name: str, arguments: Any) -> Call | None:
        """The call that an event is about, which may be running or even over."""
        key = id_key(call_id)
        asked = _best_match(
            [each for each in self.asked if id_key(each.call.call_id) == key], name, arguments
        )
        if asked is None:
            return None
        return asked.call if asked.claimed else self.claim(call_id, name, arguments or asked.call.arguments)

    # ---- Afterwards

    def end_batch(self, messages: list[Any], error: BaseException | None) -> None:
        if isinstance(error, Exception):  # Hermes' loop is about to write rows for the rest
            self._batch_failed = True
        else:
            interrupted = error is not None or getattr(self._agent, "_interrupt_requested", False)
            self.close(CloseReason.INTERRUPT if interrupted else CloseReason.END, messages)

    def close(self, reason: CloseReason, *histories: Any) -> None:
        left = [asked for asked in self.asked if not asked.call.settled]
        if not left and not self._acp:
            return
        told = next(filter(None, map(self._told, histories)), {})
        has_rejected_call = any(_rejection(asked.call, "error") for asked in self.asked)
        for asked in left:
            self._run.settle(
                asked.call,
                self._final_verdict(asked, told.get(asked), reason, has_rejected_call),
                told.get(asked),
            )
        if self._acp:
            self._acp.note_rows(told)
            self._acp = None

    def _final_verdict(
        self, asked: RequestedCall, told: str | None, reason: CloseReason, has_rejected_call: bool
    ) -> Verdict:
        call = asked.call
        if call.started is not None:
            return Verdict("error", "cancelled")
        if told is None and reason is CloseReason.NEXT_REQUEST and not asked.in_batch:
            cut = self._finish_reason in ("length", "incomplete")
            return _rejection(call, "retry") or Verdict(
                "retry", "sibling" if has_rejected_call else "truncated" if cut else "discarded"
            )
        skipped = told is not None and told.startswith(
            ("[Tool execution cancelled", "[Tool execution skipped")
        )
        if skipped or (told is None and reason is CloseReason.INTERRUPT):
            return _INTERRUPTED
        if rejection := _rejection(call, "error"):
            return rejection
        if reason is CloseReason.INTERRUPT and asked.in_batch:
            return _INTERRUPTED
        if self._batch_failed:
            return Verdict("skipped", "aborted")
        if has_rejected_call and not asked.in_batch and (told is None or told.startswith("Skipped")):
            return _SIBLING
        if told is not None:  # it ran where we could not see it
            return verdicts.judge_row(call.name, told)
        if reason is CloseReason.LIMIT:
            return Verdict("skipped", "limit")
        return Verdict("skipped", "truncated" if self._finish_reason == "length" else "discarded")

    def _told(self, messages: Any) -> dict[RequestedCall, str]:
        """What the model was told of each call. Only the end of the history is read."""
        rows: defaultdict[str, deque[str]] = defaultdict(deque)
        if not isinstance(messages, list) or (self.row is None and not self.batch_begun):
            return {}
        for row in reversed(messages):
            if not isinstance(row, dict):
                continue
            if row.get("role") == "tool":
                rows[id_key(row.get("tool_call_id"))].appendleft(text.of_content(row.get("content")))
            elif row.get("tool_calls"):
                if self.row is not None and row["tool_calls"] != self.row.get("tool_calls"):
                    return {}
                break
        told = {}
        for asked in sorted((each for each in self.asked if each.kept), key=lambda each: each.in_batch):
            if queue := rows.get(id_key(asked.call.call_id)):
                told[asked] = queue.popleft()
        return told


_INTERRUPTED = Verdict("skipped", "interrupted")
_SIBLING = Verdict("skipped", "sibling")


def _rejection(call: Call, outcome: Any) -> Verdict | None:
    if not call.known:
        return Verdict(outcome, "unknown_tool")
    return None if call.raw_arguments is None else Verdict(outcome, "invalid_arguments")


def _best_match(candidates: Any, name: str, arguments: Any, unclaimed: bool = False) -> RequestedCall | None:
    """Among calls that share an id: the one with these arguments, else this name, else the first."""
    best, best_score = None, -1
    for asked in candidates:
        call = asked.call
        if unclaimed and asked.claimed:
            continue
        if len(candidates) == 1 or (
            call.name == name and call.arguments == arguments and call.raw_arguments is None
        ):
            return asked  # type: ignore[no-any-return]
        wrapped = asked.name != name and json.dumps(name) in asked.text  # by Tool Search
        score = 8 * (wrapped and call.arguments.get("arguments") == arguments) + 4 * (not call.settled)
        score += 2 * (call.raw_arguments is None) + (call.name == name or wrapped)
        if score > best_score:
            best, best_score = asked, score
    return best
