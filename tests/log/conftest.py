import json

import pytest

from otel_hermes.log import layout

#: 2020-01-01, 00:00 UTC.
FIRST_DAY = 1_577_836_800


class WrittenLog:
    """A log folder, to which lines are added as an agent would."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def path(self, kind, day=1):
        return self.folder / layout.file_name(kind, layout.day_of(self.noon(day)))

    def noon(self, day):
        return FIRST_DAY + (day - 0.5) * 86400

    def add(self, kind, day=1, **keys):
        with self.path(kind, day).open("a") as file:
            print(json.dumps({"v": 1, **keys}, separators=(",", ":")), file=file)

    def call(self, run_id, session, day=1, result="", name="probe"):
        meta = {"run_id": run_id, "session_id": session}
        self.add("tools", day, name=name, args={}, result=result, ended_at=self.noon(day), meta=meta)

    def run(self, run_id, session, day=1, result="", ended=True, **start):
        at = self.noon(day)
        self.add("runs", day, type="run_start", run_id=run_id, started_at=at, session_id=session, **start)
        self.call(run_id, session, day, result)
        if ended:
            self.add(
                "runs", day, type="run_end", run_id=run_id, ended_at=at, metadata={"session_id": session}
            )

    def contents(self):
        """Of every file, hidden ones too."""
        return {path.name: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def holds(self, text):
        return any(text.encode() in content for content in self.contents().values())


@pytest.fixture
def written(tmp_path):
    return WrittenLog(tmp_path / "log")


@pytest.fixture
def prune(written, command):
    return lambda *options, status=0: command("prune", *options, "--log", written.folder, status=status)
