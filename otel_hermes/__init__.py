"""See what a Hermes Agent did with its tools.

The names in ``__all__`` are the whole public interface; every submodule is private. They load on
first use, because Hermes imports this package for commands that never run an agent.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from otel_hermes.base.version import __version__ as __version__
    from otel_hermes.config.tags import tags
    from otel_hermes.instrumentor import HermesInstrumentor
    from otel_hermes.log.load import load_tool_log
    from otel_hermes.log.logger import Recording, RunningCall, ToolCallLogger
    from otel_hermes.model.calls import LoggedCall
    from otel_hermes.model.runs import Origin
    from otel_hermes.query.diff import Difference
    from otel_hermes.query.diff_values import Change
    from otel_hermes.query.load import load_runs
    from otel_hermes.query.summaries import RunSummary
    from otel_hermes.records import (
        AuxiliaryUsage,
        ContentSegment,
        RunKeys,
        RunMetadata,
        ToolCallResult,
        last_run,
    )
    from otel_hermes.replaying import Replay, replay

__all__ = [
    "AuxiliaryUsage",
    "Change",
    "ContentSegment",
    "Difference",
    "HermesInstrumentor",
    "LoggedCall",
    "Origin",
    "Recording",
    "Replay",
    "RunKeys",
    "RunMetadata",
    "RunSummary",
    "RunningCall",
    "ToolCallLogger",
    "ToolCallResult",
    "last_run",
    "load_runs",
    "load_tool_log",
    "register",
    "replay",
    "tags",
]

_HOMES = {
    "__version__": "base.version",
    "AuxiliaryUsage": "records",
    "Change": "query.diff_values",
    "ContentSegment": "records",
    "Difference": "query.diff",
    "HermesInstrumentor": "instrumentor",
    "LoggedCall": "model.calls",
    "Origin": "model.runs",
    "Recording": "log.logger",
    "Replay": "replaying",
    "RunKeys": "records",
    "RunMetadata": "records",
    "RunSummary": "query.summaries",
    "RunningCall": "log.logger",
    "ToolCallLogger": "log.logger",
    "ToolCallResult": "records",
    "last_run": "records",
    "load_runs": "query.load",
    "load_tool_log": "log.load",
    "replay": "replaying",
    "tags": "config.tags",
}


if not TYPE_CHECKING:  # seeing this, a type checker would allow any name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_submodule(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


def register(ctx: Any) -> None:
    """Hermes calls this when it loads the plugin."""
    _submodule("plugin").register(ctx)


def _submodule(name: str) -> Any:
    """Import from the one copy that is named ``otel_hermes``.

    Hermes loads a plugin folder under another name, once for each profile. Every such copy hands
    over to the installed package or, with none, to this folder under its proper name. So there is
    one set of patches, and results unpickle.
    """
    if "otel_hermes" not in sys.modules and importlib.util.find_spec("otel_hermes") is None:
        spec = importlib.util.spec_from_file_location("otel_hermes", __file__)
        assert spec is not None and spec.loader is not None
        sys.modules["otel_hermes"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["otel_hermes"])
    return importlib.import_module(f"otel_hermes.{name}")
