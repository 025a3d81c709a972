"""Tool frames that go out with no timing are a fault: one warning, and a check that `doctor` fails."""

from __future__ import annotations

from pathlib import Path

from otel_hermes.base import guard
from otel_hermes.hermes import reporting, status
from otel_hermes.hermes.status import Problem

#: Also the key of the warning that the connection's patch point is missing, which says the same.
_WARNING = "point ACP connection"
_OUT_OF_REACH, _NOT_STORED, _NO_SERVER = "frames", "timing", "ACP frames"

_is_reached = False


def connection_reached() -> None:
    global _is_reached
    _is_reached = True
    reporting.report_as("ACP server")


def expect_connection_here() -> None:
    """This process has built tool frames."""
    if not _is_reached:
        frames_went_around()


def frames_went_around() -> None:
    detail = "ACP tool frames have no timing: they do not pass through the SDK's `session_update`"
    _complain(_OUT_OF_REACH, Problem(detail, "update otel-hermes, or report this with your Hermes version"))
    reporting.report_as("ACP server")


def missed_a_replay() -> None:
    message = "an ACP replay began before the plugin loaded, so it has no timing. Load the session again"
    guard.warn_once("point ACP history", message)


def lacks_server(home: Path) -> bool:
    """Whether this is a gateway, and no ACP server that could send its events' frames has the plugin."""
    return reporting.is_gateway() and all(each.role != "ACP server" for each in status.read_all(home))


def expect_server(home: Path, lacked_one_at_start: bool) -> None:
    """A run has passed on tool events. The editor may have come, or gone, in the middle of it."""
    if not (lacked_one_at_start and lacks_server(home)):
        reporting.problems.pop(_NO_SERVER, None)
    else:
        detail = "an ACP session's tool frames had no timing: no ACP server is running with the plugin"
        _complain(
            _NO_SERVER, Problem(detail, "have the editor run `hermes acp` in this profile, and restart it")
        )


def found_no_timing(database: Path) -> None:
    detail = f"ACP tool frames have no timing: whatever runs the agent has stored none in {database}"
    _complain(_NOT_STORED, Problem(detail, "enable the plugin, then run `hermes gateway restart`"))


def found_timing() -> None:
    reporting.problems.pop(_NOT_STORED, None)


def _complain(subject: str, problem: Problem) -> None:
    reporting.problems[subject] = problem
    guard.warn_once(_WARNING, f"{problem.detail}. Try `otel-hermes doctor`")
