"""Settling a turn, step by step. `test_outcomes.py` shows that real Hermes takes these steps."""

from types import SimpleNamespace

import pytest

from otel_hermes.hermes.turn import CloseReason, Turn
from otel_hermes.recording.calls import Verdict

GOOD, OTHER = ("a", "probe", '{"n": 1}'), ("b", "probe", '{"n": 2}')
UNKNOWN, BAD_JSON = ("c", "zzqqxx", "{}"), ("d", "probe", "{bad")
NEXT_REQUEST, INTERRUPT, LIMIT, END = CloseReason


class Response:
    """One response's calls, each an id, a name and the text of its arguments. It listens to its turn."""

    def __init__(self, run, *calls, finish_reason="tool_calls"):
        self._run, self.heard = run, []
        run.add_message("")
        self.turn = Turn(
            run, SimpleNamespace(valid_tool_names={"probe", "delegate_task"}), self, finish_reason
        )
        for call in calls:
            self.turn.ask(*call)

    def call_kept(self, requested):
        self.heard.append(requested.call.seq)

    def turn_closed(self, result_rows):
        self.heard.append({requested.call.seq: row for requested, row in result_rows.items()})

    def keep(self, *calls):
        self.kept = [
            SimpleNamespace(id=id, function=SimpleNamespace(name=name, arguments=text))
            for id, name, text in calls
        ]
        self.turn.keep(self.kept)
        self.turn.row = {"role": "assistant", "tool_calls": [{"id": id} for id, _, _ in calls]}

    def begin_batch(self, *calls):
        self.keep(*calls)
        self.turn.begin_batch(self.kept, self.history())

    def history(self, *rows):
        return [self.turn.row, *({"role": "tool", "tool_call_id": id, "content": text} for id, text in rows)]

    def entries(self, *fields):
        entries = self._run.finish(True)["tool_call_log"]
        return [tuple(entry[name] for name in fields or ("outcome", "error_type")) for entry in entries]


@pytest.fixture
def response(recorder):
    return lambda *calls, **options: Response(recorder.start(), *calls, **options)


@pytest.mark.parametrize(
    ("calls", "finish_reason", "reason", "expected"),
    [
        ([GOOD], "tool_calls", NEXT_REQUEST, [("retry", "discarded")]),
        ([GOOD], "length", NEXT_REQUEST, [("retry", "truncated")]),
        (
            [BAD_JSON, GOOD],
            "tool_calls",
            NEXT_REQUEST,
            [("retry", "invalid_arguments"), ("retry", "sibling")],
        ),
        ([UNKNOWN], "tool_calls", NEXT_REQUEST, [("retry", "unknown_tool")]),
        ([UNKNOWN, GOOD], "tool_calls", END, [("error", "unknown_tool"), ("skipped", "sibling")]),
        ([UNKNOWN, GOOD], "tool_calls", INTERRUPT, [("skipped", "interrupted")] * 2),
        ([GOOD], "tool_calls", LIMIT, [("skipped", "limit")]),
        ([GOOD], "length", END, [("skipped", "truncated")]),
        ([GOOD], "tool_calls", END, [("skipped", "discarded")]),
    ],
)
def test_a_response_that_never_reaches_the_history(response, calls, finish_reason, reason, expected):
    sent = response(*calls, finish_reason=finish_reason)
    sent.turn.close(reason, [])
    assert sent.entries() == expected


def test_dropped_calls_are_settled_at_once(response, recorder):
    first, second = (("x", "delegate_task", f'{{"goal": {n}}}') for n in (1, 2))
    sent = response(GOOD, ("again", *GOOD[1:]), first, second)
    sent.keep(GOOD, first)
    assert [(span.record.meta["seq"], span.record.error_type) for span in recorder.spans] == [
        (1, "duplicate"),
        (3, "limit"),
    ]
    assert sent.heard == [0, 2]


def test_a_rejected_call_and_its_sibling_keep_what_the_model_was_told(response):
    sent = response(UNKNOWN, GOOD)
    sent.keep(UNKNOWN, GOOD)
    sent.turn.close(NEXT_REQUEST, sent.history(("c", "No such tool"), ("a", "Skipped: another was bad")))
    assert sent.entries("outcome", "error_type", "response") == [
        ("error", "unknown_tool", "No such tool"),
        ("skipped", "sibling", "Skipped: another was bad"),
    ]


def test_calls_that_ran_unseen_are_judged_by_their_rows(response):
    sent = response(GOOD, OTHER)
    sent.begin_batch(GOOD, OTHER)
    sent.turn.end_batch(sent.history(("b", '{"error": "boom"}'), ("a", "fine")), None)
    assert sent.entries("outcome", "duration_ms") == [("success", None), ("error", None)]
    assert sent.heard == [0, 1, {0: "fine", 1: '{"error": "boom"}'}]


def test_an_interrupt_cancels_what_runs_and_skips_the_rest(response):
    sent = response(GOOD, OTHER)
    sent.begin_batch(GOOD, OTHER)
    running = sent.turn.claim("a", "probe", {"n": 1})
    running.start()
    sent.turn.end_batch(sent.history(), KeyboardInterrupt())
    running.settle(Verdict("success"), "too late")
    assert sent.entries() == [("error", "cancelled"), ("skipped", "interrupted")]


def test_a_batch_in_which_hermes_fails(response):
    sent = response(GOOD)
    sent.begin_batch(GOOD)
    sent.turn.end_batch(sent.history(), RuntimeError())
    sent.turn.close(NEXT_REQUEST, sent.history(("a", "Error executing tool: it broke")))
    assert sent.entries("outcome", "error_type", "response") == [
        ("skipped", "aborted", "Error executing tool: it broke")
    ]


def test_calls_that_share_an_id_are_told_apart_by_their_arguments(response):
    calls = [("same", "probe", f'{{"n": {n}}}') for n in range(3)]
    sent = response(*calls)
    sent.begin_batch(*calls)
    assert [sent.turn.claim("same", "probe", {"n": n}).seq for n in (2, 0, 1)] == [2, 0, 1]
    assert sent.turn.claim("same", "probe", {"n": 0}) is None


def test_rows_of_an_earlier_turn_with_the_same_id_are_not_taken(response):
    sent = response(GOOD)
    sent.keep(GOOD)
    earlier = [{"role": "assistant", "tool_calls": [{"id": "a", "old": True}]}, sent.history(("a", "old"))[1]]
    sent.turn.close(NEXT_REQUEST, earlier)
    assert sent.entries("outcome", "response") == [("retry", None)]
