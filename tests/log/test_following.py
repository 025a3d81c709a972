"""`tail`, while the log is rewritten under it."""

import os

import pytest

from otel_hermes import ToolCallLogger
from otel_hermes.log.following import Follower


def news(follower):
    return [call.name for call in follower.news()]


@pytest.mark.parametrize("is_idle", [False, True])
@pytest.mark.parametrize("sessions", [["a"], ["b"], ["a", "c"], ["a", "b", "c"]], ids="".join)
def test_no_call_is_skipped_or_repeated_after_a_prune(written, prune, sessions, is_idle):
    for name in "abc":
        written.call(name, name, result="r" * 600_000)
    if is_idle:
        os.utime(written.path("tools"), (1, 1))
    follower, logger = Follower(written.folder), ToolCallLogger(written.path("tools"))
    logger.log("seen", meta={"session_id": "a"})
    assert news(follower) == ["seen"]
    logger.log("just before")
    for session in sessions:
        prune("--session", session)
    logger.log("just after")
    assert news(follower) == ["just before", "just after"]
    written.call("d", "d", name="later")
    assert (news(follower), news(follower)) == (["later"], [])


def test_a_rewritten_file_with_the_old_inode_and_more_bytes(written):
    written.call("a", "a", name="gone")
    follower = Follower(written.folder)
    written.path("tools").write_bytes(b"")
    for name in ("next", "last"):
        written.call("a", "a", name=name)
    assert news(follower) == ["next", "last"]


def test_equal_lines_are_each_shown_once(written, prune):
    written.call("a", "a")
    written.call("b", "b")
    follower = Follower(written.folder)
    written.call("b", "b")
    prune("--session", "a")
    assert news(follower) == ["probe"]


def test_a_line_that_prune_carries_over_late_is_not_repeated(written):
    written.call("a", "a")
    follower = Follower(written.folder)
    written.call("b", "b", name="late")
    assert news(follower) == ["late"]
    written.path("tools").write_bytes(b"")
    assert news(follower) == []
    written.call("b", "b", name="late")
    assert news(follower) == []


def test_no_file_is_open_while_a_call_is_printed(written):
    follower = Follower(written.folder)
    written.call("a", "a")
    descriptors = len(os.listdir("/dev/fd"))
    assert [len(os.listdir("/dev/fd")) for _ in follower.news()] == [descriptors]
