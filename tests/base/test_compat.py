"""Private names can change in any release. These fail when one does."""

import ast
import contextvars
import os
from pathlib import Path

from opentelemetry import metrics, trace
from opentelemetry.instrumentation.utils import is_instrumentation_enabled
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import SpanLimits, TracerProvider

from otel_hermes.base import compat


def test_raw_environment(monkeypatch):
    before = dict(compat.raw_environment())
    assert type(compat.raw_environment()) is dict
    monkeypatch.setenv("ADDED", "é")
    added = compat.raw_environment().items() - before.items()
    assert [tuple(map(os.fsdecode, pair)) for pair in added] == [("ADDED", "é")]


def test_is_being_imported(tmp_path, monkeypatch):
    lines = (
        "import sys, otel_hermes.base.compat as compat",
        "seen = compat.is_being_imported(sys.modules[__name__])",
    )
    (tmp_path / "looks_at_itself.py").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    import looks_at_itself

    assert looks_at_itself.seen and not compat.is_being_imported(looks_at_itself)


def test_suppress_instrumentation():
    context = contextvars.copy_context()
    context.run(compat.suppress_instrumentation)
    assert is_instrumentation_enabled() and not context.run(is_instrumentation_enabled)


def test_span_limits():
    provider = TracerProvider(span_limits=SpanLimits(max_attribute_length=7), shutdown_on_exit=False)
    assert compat.span_limits(provider).max_span_attribute_length == 7
    assert compat.span_limits(trace.NoOpTracerProvider()) is None


def test_is_placeholder():
    assert all(map(compat.is_placeholder, (trace.get_tracer_provider(), metrics.get_meter_provider())))
    real = TracerProvider(shutdown_on_exit=False), MeterProvider(shutdown_on_exit=False)
    assert not any(map(compat.is_placeholder, (*real, trace.NoOpTracerProvider())))


def private_names(path):
    """Those that a module reads from another object, or imports."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Attribute(value=ast.Name(id="self")):
                continue
            case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=name):
                pass
            case ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[_, ast.Constant(value=name), *_]):
                pass
            case _:
                continue
        yield from (part for part in name.split(".") if part.startswith("_") and not part.endswith("__"))


def test_no_other_module_uses_a_private_name():
    package = Path(compat.__file__).parents[1]
    found = {str(path.relative_to(package)): set(private_names(path)) for path in package.rglob("*.py")}
    assert "_span_limits" in found.pop("base/compat.py")
    of_hermes = {
        *("_deduplicate_tool_calls", "_disable_streaming", "_get_transport"),
        *("_interrupt_requested", "_is_anthropic_oauth", "_memory_write_origin", "_repair_tool_call"),
        *("_session_messages", "_VAR_MAP"),
    }
    for module, names in found.items():
        public = {"_asdict", "_replace"}  # of named tuples
        assert names - public - (of_hermes if module.startswith("hermes/") else set()) == set(), module
