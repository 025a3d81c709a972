"""Takes Hermes' tools away, in the replay's own process. Unlike all our other patches, these fail closed.

Hermes' batch executor is replaced as a whole, so nothing below it runs: no guard, no checkpoint, no
subagent. Every other way to a tool is sealed as well, and stops the replay if it is ever taken.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from otel_hermes.base.errors import Failure
from otel_hermes.hermes import patching, points

_SPAWNING = (
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.posix_spawn",
    "os.spawn",
    "os.fork",
    "os.forkpty",
)


class Stop(BaseException):
    """Ends the run. Hermes turns any `Exception` into a tool result and goes on."""


def refuse(cause: str) -> NoReturn:
    raise Failure(f"refusing to replay, because interception cannot be verified on this Hermes: {cause}")


def install(executor: Callable[..., None]) -> None:
    for place in points.needed(replay=True):
        if not patching.resolve(place):
            refuse(f"{place.targets[0]} is missing")
    replacements = {points.REPLAY_EXECUTOR: executor, points.REPLAY_REVIEW: lambda *_, **__: None}
    for place in points.REPLAY:
        if found := patching.resolve(place):
            setattr(*found, replacements.get(place) or _seal(place.targets[0], getattr(*found)))


def forbid_provider_tools(agent: Any) -> None:
    """For some providers Hermes swaps `web_search` for one that the provider runs, out of our sight."""

    def checked(send: Callable[..., Any], request: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        for tool in request.get("tools") or ():
            if (kind := tool.get("type", "function")) not in ("function", "custom"):
                raise Stop(f"{agent.provider} would run {kind} itself, so the request was not sent")
        return send(request, *args, **kwargs)

    for name in ("_interruptible_api_call", "_interruptible_streaming_api_call"):
        setattr(agent, name, functools.partial(checked, getattr(agent, name)))


def forbid_programs() -> None:
    """A last line of defence, against a path that a later Hermes may add."""

    def refuse_to_spawn(event: str, _args: tuple[Any, ...]) -> None:
        if event in _SPAWNING:
            raise PermissionError("a replay starts no programs")

    sys.addaudithook(refuse_to_spawn)


def _seal(target: str, original: Any) -> Callable[..., Any]:
    @functools.wraps(original)  # the table of patch points reads signatures
    def sealed(*_: Any, **__: Any) -> NoReturn:
        raise Stop(f"Hermes tried to run a tool through {target}, and was stopped")

    return sealed
