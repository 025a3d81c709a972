"""What a run's line and span say of its origin and tags, at each capture."""

import json

import msgspec
import pytest
from support.recorder import outlets

from otel_hermes.config.environment import Environment
from otel_hermes.content.bounds import LOG_VALUE_BYTES, SPAN_VALUE_BYTES
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.log import writing
from otel_hermes.model.runs import FinishedRun, Origin, RunEnd, RunStart

ALWAYS = {"chat_type": "dm", "job_id": "j1", "job_name": "stock", "kanban_task": "t1", "skills": ["tidy"]}
IDS, NAME = {"user_id": "4711", "chat_id": "99"}, {"user_name": "Ada"}
ON_THE_SPAN = {
    "user_id": "user.id",
    "user_name": "user.name",
    "chat_id": "hermes.chat.id",
    "job_id": "hermes.job.id",
    "job_name": "hermes.job.name",
    "kanban_task": "hermes.kanban.task",
    "skills": "hermes.skills",
}


@pytest.fixture
def written(tmp_path):
    def write(capture="all", variables=None, **fields):
        start = RunStart(run_id="r", started_at=1.0, **fields)
        _, span = outlets(FinishedRun(start, RunEnd(run_id="r", ended_at=2.0)), capture, **variables or {})
        line = writing.encode(start, Cleaner(Environment(tmp_path, {}).redactor, LOG_VALUE_BYTES), capture)
        msgspec.json.decode(line, type=RunStart)
        return json.loads(line), json.loads(json.dumps(dict(span.attributes)))

    return write


@pytest.mark.parametrize(
    ("capture", "kept"), [("none", ALWAYS), ("arguments", ALWAYS | IDS), ("all", ALWAYS | IDS | NAME)]
)
def test_each_capture(written, capture, kept):
    origin = Origin(**ALWAYS, **IDS, **NAME)
    line, span = written(capture, origin=origin, tags={"arm": "b"}, own_prompt="Count.")
    assert (line["origin"], line["tags"], span["hermes.tag.arm"]) == (kept, {"arm": "b"}, "b")
    assert [span.get(name) for name in ON_THE_SPAN.values()] == [kept.get(key) for key in ON_THE_SPAN]
    assert line["own_prompt"] == ("Count." if capture == "all" else None)
    assert line.get("omitted") == (None if capture == "all" else ["own_prompt", "origin"])


def test_secrets_are_redacted(written):
    token = "ghp_" + "a1B2" * 9
    tags = {"password": "hunter2hunter2", "note": token, token: "x", "arm": "b"}
    line, span = written(origin=Origin(user_name=token, job_name=token), tags=tags)
    assert line["tags"] == {"password": "[REDACTED]", "note": "[REDACTED]", "[REDACTED]": "x", "arm": "b"}
    assert all(span[f"hermes.tag.{name}"] == value for name, value in line["tags"].items())
    assert token not in json.dumps([line, span]) and sorted(line["redacted"]) == ["origin", "tags"]


def test_huge_and_malformed_tags_cost_no_other(written):
    line, span = written(
        tags={"big": "é" * LOG_VALUE_BYTES, "n" * 5000: "x", "a\ud800": "\ud800", "arm": "b"}
    )
    assert (line["tags"]["arm"], line["truncated"], span["hermes.tag.arm"]) == ("b", ["tags"], "b")
    assert len(span["hermes.tag.big"].encode()) <= SPAN_VALUE_BYTES and max(map(len, span)) < 200
    assert span["hermes.tag.a\ufffd"] == "\ufffd"


def test_too_many_tags_push_nothing_off_the_span(written, caplog):
    _, plain = written()
    line, span = written(tags={f"t{n}": "x" for n in range(200)})
    assert span == plain | {f"hermes.tag.t{n}": "x" for n in range(64)} and len(line["tags"]) == 200
    assert "only the first 64 of 200" in caplog.text
