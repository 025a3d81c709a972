import pytest

from otel_hermes.query import index
from otel_hermes.query.index import building


@pytest.fixture(autouse=True)
def small_days_are_indexed(monkeypatch):
    monkeypatch.setattr(index, "KEPT_FROM_BYTES", 0)


@pytest.fixture
def parsed(monkeypatch):
    """The lines that were read to build an index."""
    lines, parse = [], building.parse
    monkeypatch.setattr(building, "parse", lambda line: lines.append(line) or parse(line))
    return lines
