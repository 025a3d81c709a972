import pytest

from otel_hermes.query import index
from otel_hermes.query.index.files import LogFile


@pytest.fixture(autouse=True)
def small_days_are_indexed(monkeypatch):
    monkeypatch.setattr(index, "KEPT_FROM_BYTES", 0)


@pytest.fixture
def parsed(monkeypatch):
    """The lines that were read to build an index."""
    lines, blocks = [], LogFile.blocks

    def counted(log, offset):
        for start, block in blocks(log, offset):
            lines.extend(block.splitlines())
            yield start, block

    monkeypatch.setattr(LogFile, "blocks", counted)
    return lines
