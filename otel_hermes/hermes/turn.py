"""The calls of one model response, followed through Hermes' repairs to their end.

Ids cannot be trusted to do that: providers reuse them, within one response too, and Hermes renames them.
"""

from __future__ import annotations

import enum
import json
import threading
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

from otel_hermes.content.arguments import parse_arguments, snapshot
from otel_hermes.hermes import text, verdicts
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.requests import SentCall
from otel_hermes.recording.calls import OpenCall, Verdict
from otel_hermes.recording.run import Run
from otel_hermes.records import Outcome


class CloseReason(enum.Enum):
    """Why the calls that are still open get settled."""

    NEXT_REQUEST = enum.auto()
    INTERRUPT = enum.auto()
    LIMIT = enum.auto()
    END = enum.auto()


@dataclass(slots=True, eq=False)
class RequestedCall:
    """A call as it stands in the history, before Tool Search unwraps it."""

    call: OpenCall
    name: str
    text: str
    kept: bool = False
    in_batch: bool = False
    claimed: bool = False


class TurnListener(Protocol):
    def call_kept(self, requested: RequestedCall) -> None:
        """The call has a place in the history."""

    def turn_closed(self, result_rows: dict[RequestedCall, str]) -> None:
        """Every call is settled, and the history holds these results."""

    def run_ended(self) -> None: ...


def id_key(call_id: Any) -> str:
    """Codex joins two ids with a bar, and releases differ in whether they pass on both."""
    return str(call_id or "").partition("|")[0].strip()


class Turn:
    def __init__(
        self, run: Run, agent: Any, listener: TurnListener | None, finish_reason: str | None
    ) -> None:
        self._run, self._agent, self._listener = run, agent, listener
        self._finish_reason = finish_reason
        self._lock = threading.Lock()
        self._by_object: dict[int, tuple[Any, RequestedCall]] = {}
        self._by_id: defaultdict[str, deque[RequestedCall]] = defaultdict(deque)
        self._requested: list[RequestedCall] = []
        #: The calls as the model sent them, for the log.
        self.as_sent: list[SentCall] = []
        #: The response's row in the history, if Hermes kept it.
        self.row: Any = None
        self.batch_begun = False
        self._batch_failed = False

    def ask(self, call_id: Any, name: Any, arguments: Any, cut_off: bool = False) -> RequestedCall:
        call_id, name, written = str(call_id or ""), str(name or ""), text.of_arguments(arguments)
        parsed = None if cut_off else parse_arguments(written)
        sent = "" if cut_off else written
        record = LoggedCall(
            name=name, args=parsed or {}, call_id=call_id, raw_arguments=sent if parsed is None else None
        )
        call = self._run.ask(record)
        self.as_sent.append(SentCall(call.seq, call_id, name, sent))
        valid = getattr(self._agent, "valid_tool_names", None)
        if valid is not None and name not in valid:
            repair = getattr(self._agent, "_repair_tool_call", None)
            record.name = (repair(name) if repair else None) or name
            call.known = record.name in valid
        self._requested.append(requested := RequestedCall(call, record.name, written))
        return requested

    # ---- Before the tools run

    def keep(self, tool_calls: list[Any]) -> None:
        """Hermes goes on with these: ours, in order, less any that it dropped."""
        if all(id(each) in self._by_object for each in tool_calls):
            return
        position, sent = 0, len(self._requested)
        for each in tool_calls:
            name, written = str(each.function.name or ""), text.of_arguments(each.function.arguments)
            index = self._index_of(range(position, sent), name, written, each.id)
            if index is None:  # from 0.22 one Tool Search call can become several
                requested = self.ask(each.id, name, written)
            else:
                requested, position = self._requested[index], index + 1
            requested.kept, requested.name, requested.text = True, name, written
            requested.call.record.call_id, requested.call.record.name = str(each.id or ""), name
            self._by_object[id(each)] = each, requested
            self._by_id[id_key(getattr(each, "call_id", None) or each.id)].append(requested)
        for requested in self._requested:
            if not requested.kept:
                requested.call.settle(self._why_dropped(requested), None)
            elif self._listener:
                self._listener.call_kept(requested)

    def _index_of(self, indexes: range, name: str, written: str, call_id: Any) -> int | None:
        """The first with this name and these arguments, else the first with this id."""
        for index in indexes:
            if (requested := self._requested[index]).text == written and requested.name == name:
                return index
        key = id_key(call_id)
        return next((i for i in indexes if id_key(self._requested[i].call.record.call_id) == key), None)

    def _why_dropped(self, dropped: RequestedCall) -> Verdict:
        record = dropped.call.record
        repeats = any(
            each.kept
            and each.name == dropped.name
            and (each.call.record.args, each.call.record.raw_arguments) == (record.args, record.raw_arguments)
            for each in self._requested
        )
        return Verdict("skipped", "duplicate" if repeats or dropped.name != "delegate_task" else "limit")

    def begin_batch(self, tool_calls: list[Any], messages: list[Any]) -> None:
        self.batch_begun = True
        for each in tool_calls:
            self._by_object[id(each)][1].in_batch = True
        # From 0.19, unknown names are answered first and the other calls still run.
        if rejected := [
            requested for requested in self._requested if requested.kept and not requested.in_batch
        ]:
            result_rows = self._result_rows(messages)
            for requested in rejected:
                requested.claimed = True
                requested.call.settle(
                    _rejection(requested.call, "error") or _SIBLING, result_rows.get(requested)
                )

    # ---- While they run

    def claim(self, call_id: Any, name: str, arguments: Any) -> OpenCall | None:
        """The call that Hermes is about to run, with the name and arguments that it runs under."""
        with self._lock:
            waiting = self._by_id[id_key(call_id)]
            while len(waiting) > 1 and waiting[0].claimed:
                waiting.popleft()
            if (requested := _best_match(waiting, name, arguments, unclaimed=True)) is None:
                return None
            requested.claimed = True
        call = requested.call
        call.record.name, call.known = name, True
        if isinstance(arguments, dict) and arguments != call.record.args:
            call.record.args = snapshot(arguments)
        return call

    def find(self, call_id: Any, name: str, arguments: Any) -> OpenCall | None:
        """The call that an event is about, which may be running or even over."""
        key = id_key(call_id)
        requested = _best_match(
            [each for each in self._requested if id_key(each.call.record.call_id) == key], name, arguments
        )
        if requested is None:
            return None
        return (
            requested.call
            if requested.claimed
            else self.claim(call_id, name, arguments or requested.call.record.args)
        )

    def running_calls(self) -> list[OpenCall]:
        return [each.call for each in self._requested if each.call.started and not each.call.settled]

    # ---- Afterwards

    def end_batch(self, messages: list[Any], error: BaseException | None) -> None:
        if isinstance(error, Exception):  # Hermes' loop is about to write rows for the rest
            self._batch_failed = True
        else:
            interrupted = error is not None or getattr(self._agent, "_interrupt_requested", False)
            self.close(CloseReason.INTERRUPT if interrupted else CloseReason.END, messages)

    def close(self, reason: CloseReason, *histories: Any) -> None:
        left = [requested for requested in self._requested if not requested.call.settled]
        if not left and not self._listener:
            return
        result_rows = next(filter(None, map(self._result_rows, histories)), {})
        has_rejected_call = any(_rejection(requested.call, "error") for requested in self._requested)
        for requested in left:
            row = result_rows.get(requested)
            requested.call.settle(self._final_verdict(requested, row, reason, has_rejected_call), row)
        if self._listener:
            self._listener.turn_closed(result_rows)
            self._listener = None

    def _final_verdict(
        self, requested: RequestedCall, row: str | None, reason: CloseReason, has_rejected_call: bool
    ) -> Verdict:
        call = requested.call
        if call.started is not None:
            return Verdict("error", "cancelled")
        if row is None and reason is CloseReason.NEXT_REQUEST and not requested.in_batch:
            cut = self._finish_reason in ("length", "incomplete")
            return _rejection(call, "retry") or Verdict(
                "retry", "sibling" if has_rejected_call else "truncated" if cut else "discarded"
            )
        skipped = row is not None and row.startswith(("[Tool execution cancelled", "[Tool execution skipped"))
        if skipped or (row is None and reason is CloseReason.INTERRUPT):
            return _INTERRUPTED
        if rejection := _rejection(call, "error"):
            return rejection
        if reason is CloseReason.INTERRUPT and requested.in_batch:
            return _INTERRUPTED
        if self._batch_failed:
            return Verdict("skipped", "aborted")
        if has_rejected_call and not requested.in_batch and (row is None or row.startswith("Skipped")):
            return _SIBLING
        if row is not None:  # it ran where we could not see it
            return verdicts.judge_row(call.record.name, row, call.record.args)
        if reason is CloseReason.LIMIT:
            return Verdict("skipped", "limit")
        return Verdict("skipped", "truncated" if self._finish_reason == "length" else "discarded")

    def _result_rows(self, messages: Any) -> dict[RequestedCall, str]:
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
        result_rows = {}
        for requested in sorted(
            (each for each in self._requested if each.kept), key=lambda each: each.in_batch
        ):
            if queue := rows.get(id_key(requested.call.record.call_id)):
                result_rows[requested] = queue.popleft()
        return result_rows


_INTERRUPTED = Verdict("skipped", "interrupted")
_SIBLING = Verdict("skipped", "sibling")


def _rejection(call: OpenCall, outcome: Outcome) -> Verdict | None:
    if not call.known:
        return Verdict(outcome, "unknown_tool")
    return None if call.record.raw_arguments is None else Verdict(outcome, "invalid_arguments")


def _best_match(
    candidates: Collection[RequestedCall], name: str, arguments: Any, unclaimed: bool = False
) -> RequestedCall | None:
    """Among calls that share an id: the one with these arguments, else this name, else the first."""
    best, best_score = None, -1
    for requested in candidates:
        call, record = requested.call, requested.call.record
        if unclaimed and requested.claimed:
            continue
        if len(candidates) == 1 or (
            record.name == name and record.args == arguments and record.raw_arguments is None
        ):
            return requested
        wrapped = requested.name != name and json.dumps(name) in requested.text  # by Tool Search
        score = 8 * (wrapped and record.args.get("arguments") == arguments) + 4 * (not call.settled)
        score += 2 * (record.raw_arguments is None) + (record.name == name or wrapped)
        if score > best_score:
            best, best_score = requested, score
    return best
