"""Which call a live frame is about, however the frames and the store lag behind each other."""

from hypothesis import given
from hypothesis import strategies as st

from otel_hermes.hermes.acp.following import FramesOfId
from otel_hermes.hermes.acp.matching import Timed
from otel_hermes.hermes.acp.store import Announcement


def announced(at, settled_at=None):
    return Announcement(at, settled_at, Timed("", ""))


def send(frames, stored, arrived, terminal=False):
    found = frames.candidates(stored) if frames.add(terminal, arrived) else []
    if len(found) == 1:
        frames.place(found[0])
        return found[0]


@given(st.lists(st.sampled_from(["announce", "write", "send"]), max_size=60), st.integers(0, 3))
def test_a_frame_has_its_own_call_or_none(steps, older):
    frames, calls = FramesOfId(since=10), []
    before = [announced(n + 1, n + 1) for n in range(older)]
    written = sent = 0
    for moment, step in enumerate(steps, 11):
        if step == "announce":
            calls.append(announced(moment))
        elif step == "write":
            written = len(calls)
        elif sent < 2 * len(calls):
            (number, terminal), sent = divmod(sent, 2), sent + 1
            found = send(frames, before + calls[:written], moment, bool(terminal))
            assert found in (calls[number], None)
            if written == len(calls) == number + 1:  # nothing lags, whatever did before
                assert found is calls[number]


def test_a_lost_row_costs_only_its_own_frame():
    frames, later = FramesOfId(since=0), announced(3)
    assert [send(frames, [], 2), send(frames, [], 2.5, True), send(frames, [later], 4)] == [None, None, later]


def test_a_lost_frame_lends_its_call_to_no_other():
    frames, stored = FramesOfId(since=0), [announced(1), announced(2), announced(4)]
    assert [send(frames, stored, 3), send(frames, stored, 3.5, True), send(frames, stored, 5)] == [None] * 3


def test_a_call_that_was_running_when_the_session_was_loaded():
    frames, stored = FramesOfId(since=10), [announced(1, 2), announced(9, 11), announced(13)]
    assert [send(frames, stored, 12, True), send(frames, stored, 14)] == stored[1:]


def test_calls_that_share_an_id_while_they_run_have_no_duration():
    frames, stored = FramesOfId(since=0), [announced(1), announced(3), announced(7)]
    found = [
        send(frames, stored, at, terminal)
        for at, terminal in ((2, 0), (4, 0), (5, 1), (6, 1), (8, 0), (9, 1))
    ]
    assert found == [stored[0], stored[1], None, None, stored[2], stored[2]]
