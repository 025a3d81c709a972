"""The log's writer, for tool calls made anywhere."""

from __future__ import annotations

import contextlib
import copy
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from otel_hermes.base import enclosing, guard
from otel_hermes.config import environment
from otel_hermes.content.bounds import LOG_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import images_only
from otel_hermes.log import writing
from otel_hermes.log.append import LineFile
from otel_hermes.model.calls import LoggedCall

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass
class RunningCall:
    """What `record` yields. Set `result`; set `error` for a failure that raises nothing."""

    name: str
    args: Any
    call_id: str
    meta: dict[str, Any]
    result: Any = None
    error: str = ""


_RunningCall = RunningCall  # its name in pickles of earlier releases


class Recording:
    """What `record` returns: one block, for `with` or `async with`, or a decorator."""

    def __init__(self, manager: contextlib.AbstractContextManager[RunningCall]) -> None:
        self._manager = manager

    def __enter__(self) -> RunningCall:
        return self._manager.__enter__()

    def __exit__(self, *raised: Any) -> None:
        self._manager.__exit__(*raised)

    async def __aenter__(self) -> RunningCall:
        return self.__enter__()

    async def __aexit__(self, *raised: Any) -> None:
        self.__exit__(*raised)

    def __call__(self, function: _Function) -> _Function:
        return cast(contextlib.ContextDecorator, self._manager)(function)


class ToolCallLogger:
    """Appends one JSON line per tool call to `path`. Threads and processes may share the file.

    `meta` goes on every line. Inside a Hermes tool it gains `hermes_run_id`, `hermes_seq` and
    `hermes_call_id`. Values are redacted only with `redact=True`. A line that cannot be written gives
    one warning and raises nothing.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, meta: Mapping[str, Any] | None = None, redact: bool = False
    ) -> None:
        self._path = Path(path).expanduser().absolute()
        self._meta = dict(meta or {})
        self._redact = redact
        self._file = LineFile(str(self._path))
        with contextlib.suppress(OSError):  # the first line reports it
            self._path.parent.mkdir(parents=True, exist_ok=True)

    def log(
        self,
        name: str,
        args: Any = None,
        result: Any = None,
        *,
        error: str | BaseException | None = None,
        call_id: str = "",
        meta: Mapping[str, Any] | None = None,
        started_at: float | None = None,
        ended_at: float | None = None,
        duration_ms: float | None = None,
    ) -> None:
        """Log a call that is over. Times are epoch seconds; with none, its duration is unknown."""
        ended_at = time.time() if ended_at is None else float(ended_at)
        if started_at is None:
            started_at = ended_at - (duration_ms or 0) / 1000
        elif duration_ms is None:
            duration_ms = round(max(0.0, ended_at - started_at) * 1000, 3)
        if isinstance(error, BaseException):
            error, error_type = guard.describe(error), "exception"
        else:
            error_type = "tool_error" if error else ""
        redactor = environment.current(self._path, {}).redactor if self._redact else images_only()
        cleaner = Cleaner(redactor, LOG_VALUE_BYTES)
        record = LoggedCall(
            name=name if isinstance(name, str) else repr(name),
            args={} if args is None else args,
            result=result,
            started_at=float(started_at),
            ended_at=ended_at,
            call_id="" if call_id is None else str(call_id),
            error=str(error) if error else "",
            meta=cleaner.field("meta", {**enclosing.call_keys(), **self._meta, **(meta or {})}),
            duration_ms=None if duration_ms is None else float(duration_ms),
            outcome="error" if error_type else "success",
            error_type=error_type or None,
        )
        self._file.append(writing.encode(record, cleaner, without="duration_source"))  # its clock is unknown

    def record(
        self, name: str, args: Any = None, *, call_id: str = "", meta: Mapping[str, Any] | None = None
    ) -> Recording:
        """Time a `with` or `async with` block and log it. An exception is logged, then raised again."""
        return Recording(self._record(name, args, call_id, meta))

    @contextlib.contextmanager
    def _record(
        self, name: str, args: Any, call_id: str, meta: Mapping[str, Any] | None
    ) -> Iterator[RunningCall]:
        within = enclosing.call_keys()  # by the block's end, Hermes may have given up on the call
        call = RunningCall(name, {} if args is None else args, call_id, dict(meta or {}))
        given = asked = call.args
        with contextlib.suppress(Exception):  # not everything can be copied
            asked = copy.deepcopy(given)  # the tool may change its arguments
        raised: BaseException | None = None
        started_at, began = time.time(), time.perf_counter()
        try:
            yield call
        except BaseException as error:
            raised = error
            raise
        finally:
            seconds = time.perf_counter() - began
            with guard.Guard("ToolCallLogger.record"):
                self.log(
                    call.name,
                    asked if call.args is given else call.args,
                    call.result,
                    error=call.error if raised is None else raised,
                    call_id=call.call_id,
                    meta={**within, **self._meta, **call.meta},
                    started_at=started_at,
                    ended_at=started_at + seconds,
                    duration_ms=round(seconds * 1000, 4),
                )
