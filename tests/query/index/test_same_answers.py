"""Whatever has happened to a log, its index changes no answer."""

import gzip
import math
import random
import shutil
from collections import Counter
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fleet import DAY, NOON, append, called, run_lines

from otel_hermes.base.errors import UsageError
from otel_hermes.log import reading
from otel_hermes.log.pruning import Pruning
from otel_hermes.log.source import Source
from otel_hermes.model.calls import outcome_of
from otel_hermes.query import index, runs, stats
from otel_hermes.query.calls import Search
from otel_hermes.query.filters import CallFilter, RunFilter, mentions
from otel_hermes.query.index import building, files
from otel_hermes.query.session_summaries import summarize_sessions
from otel_hermes.query.summaries import summarize_runs

TEXTS = ["lamp", "Straße", 'say "É"', "a/b\\c", "\ud83d", '{"in": "caf\\u00e9"}', ""]
WANTED = ["LAMP", "strasse", '"é"', "b\\c", "café", "1e-07", "absent"]


class Log:
    """Each public method is something that can happen to it."""

    def __init__(self, folder, chance):
        self.folder, self._chance, self._count, self._held_back = folder, chance, 0, []
        self.append()

    def _run(self, at):
        pick, self._count = self._chance.choice, self._count + 1
        calls = [
            called(
                pick(["terminal", "read_file", "mcp_é"]),
                {"x": pick([1, 1e-7, "lamp"])},
                pick(TEXTS),
                pick([None, 5.0, self._chance.random()]),
                pick(["", "", "boom"]),
                **pick([{}, {}, {"parent_seq": 0}, {"seq": None}, {"replay_of": "r1"}]),
            )
            for _ in range(self._chance.randrange(5))
        ]
        return run_lines(
            f"r{self._count}",
            at,
            f"s{pick('123')}",
            *calls,
            tokens=pick([None, 7, 30]),
            usd=pick([None, 0.25, 0.5]),
            prompt=pick(TEXTS),
            answer=pick(TEXTS),
            error=pick([None, None, "refused"]),
            origin=pick([{}, {"job_id": "j", "job_name": "Stock"}]),
            tags=pick([{}, {"arm": "a"}, {"arm": "b"}]),
            **pick([{}, {}, {"moves_to": f"s{pick('345')}"}, {"parent_run_id": "r1", "parent_seq": 0}]),
        )

    def _any(self, pattern):
        found = sorted(self.folder.glob(pattern))
        return self._chance.sample(found, min(1, len(found)))

    def append(self):
        """The last run is still going, until the next time."""
        for at, lines in self._held_back:
            append(self.folder, at, lines)
        for number in range(3):
            lines = self._run(at := NOON + self._chance.randrange(2) * DAY + self._chance.randrange(4))
            cut = self._chance.randrange(1, len(lines)) if number == 2 else len(lines)
            append(self.folder, at, lines[:cut], ensure_ascii=self._chance.random() < 0.5)
        self._held_back = [(at, lines[cut:])]

    def tear(self):
        for path in self._any("*.jsonl"):
            path.write_bytes(path.read_bytes()[: -self._chance.choice([1, 30])])

    def edit(self):
        for path in self._any("*.jsonl"):
            path.write_bytes(path.read_bytes().replace(b'"s1"', b'"s2"').replace(b"terminal", b"computer"))

    def delete_a_line(self):
        for path in self._any("*.jsonl"):
            lines = path.read_bytes().splitlines(keepends=True) or [b""]
            del lines[self._chance.randrange(len(lines))]
            path.write_bytes(b"".join(lines))

    def save_on_windows(self):
        for path in self._any("*.jsonl"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))

    def compress(self):
        for path in self._any("*.jsonl"):
            with gzip.open(f"{path}.gz", "ab") as packed:
                packed.write(path.read_bytes())
            path.unlink()

    def delete_a_file(self):
        for path in self._any("*.jsonl*"):
            path.unlink()

    def prune_as_an_older_release(self):
        Pruning(f"s{self._chance.choice('123')}", None, False).carry_out(Source(self.folder))

    def damage_an_index(self):
        for path in self._any("index-*"):
            content = bytearray(path.read_bytes())
            content[self._chance.randrange(len(content))] ^= 1
            path.write_bytes(content)


EVENTS = ["append"] * 4 + [name for name in vars(Log) if not name.startswith("_")]


def answers(folder, text):
    source, later = Source(folder), NOON + 2
    questions = [
        lambda: list(summarize_runs(source, RunFilter())),
        lambda: list(summarize_runs(source, RunFilter(session="s3", since=later), "cost", 2)),
        lambda: list(summarize_runs(source, RunFilter(text=text))),
        lambda: summarize_sessions(source, RunFilter()),
        lambda: stats.gather(source, RunFilter()),
        lambda: stats.gather(source, RunFilter(job="stock", until=later + DAY), "tag:arm"),
        lambda: Search(source, CallFilter(session="s2", outcomes=["error"])).latest(3),
        lambda: runs.load(source, "last"),
    ]
    found, warnings = [], []
    with patch.object(reading, "warn", lambda message: warnings.append(message.replace(str(folder), ""))):
        for question in questions:
            try:
                found.append(question())
            except UsageError as error:
                found.append(str(error).replace(str(folder), ""))
    return found, warnings


def check_against_a_plain_scan(folder, text):
    source, whole_runs, calls = Source(folder), {}, []
    for day in source.days:
        calls += (of_day := list(source.calls(day)))
        runs.assemble([*source.run_lines(day), *of_day], whole_runs)
    for wanted in (CallFilter(), CallFilter(text=text), CallFilter(since=NOON + 2, tools=["*_*"])):
        assert list(Search(source, wanted).all()) == list(filter(wanted.predicate(), calls))
    slowest = sorted(calls, key=lambda call: call.duration_ms or -1, reverse=True)
    assert Search(source, CallFilter()).slowest(3) == slowest[:3]

    made = [call for call in calls if "replay_of" not in call.meta]
    for row in (tools := stats.gather(source, RunFilter()).tools):
        own = [call for call in made if call.name == row.tool]
        took = sorted(call.duration_ms for call in own if call.duration_ms)
        assert row.outcomes == Counter(map(outcome_of, own))
        assert row.p50_ms == (took[(len(took) - 1) // 2] if took else None)
    assert sum(row.count for row in tools) == len(made)

    listed = [run for run in whole_runs.values() if run.has_start or run.end or run.calls]
    assert {row.run_id: (row.finish_reason, row.repeats) for row in summarize_runs(source, RunFilter())} == {
        run.run_id: (run.status, run.repeats) for run in listed
    }
    assert {row.run_id for row in summarize_runs(source, RunFilter(text=text))} == {
        run.run_id for run in listed if mentions([run.start.prompt, run.final_response], text.casefold())
    }


@pytest.mark.slow
@settings(max_examples=40)
@given(st.integers(0, 2**32), st.lists(st.sampled_from(EVENTS), min_size=3, max_size=4))
def test_with_and_without_the_index(tmp_path_factory, seed, events):
    root, chance = tmp_path_factory.mktemp("history"), random.Random(seed)
    log, text = Log(root / "log", chance), chance.choice(WANTED)
    answers(log.folder, text)
    assert list(log.folder.glob("index-*"))
    for number, event in enumerate(events):
        getattr(log, event)()
        with (
            patch.multiple(building, _BATCH_OF_CALLS=2, _BATCH_OF_RUNS=2, _MOST_NUMBERS=2),
            patch.object(files, "_BLOCK", chance.choice([300, 1 << 18])),
        ):
            with_index = answers(log.folder, text)
        bare = shutil.copytree(log.folder, root / str(number), ignore=shutil.ignore_patterns("index-*"))
        with patch.object(index, "KEPT_FROM_BYTES", math.inf):
            assert with_index == answers(bare, text)
        assert not list(bare.glob("index-*"))
    check_against_a_plain_scan(log.folder, text)
