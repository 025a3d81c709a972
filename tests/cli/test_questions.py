"""An operator's questions: `runs`, `sessions`, `stats` and `load_runs`."""

import inspect
import math
import re
import time
import typing
from datetime import UTC, date, datetime, timedelta

import msgspec
import pytest
from support.fleet import DAY, NOON, add_run, append, called, rows, run_lines
from support.homes import PROJECT
from support.servers import DONE, call, reply
from support.stored_chats import Chat, open_database

import otel_hermes
from otel_hermes import load_runs

ADA = {"platform": "telegram", "origin": {"user_id": "4711", "user_name": "Ada"}}
JOB = {"platform": "cron", "origin": {"job_id": "j1", "job_name": "Stock"}, "prompt": "Check the shelves."}
LONG_NAME = "mcp__company_internal_knowledge_base__search_documents_by_"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Ada's chat is compressed into `chat-2` on the first day, and into `chat-3` on the second."""
    log, later = tmp_path_factory.mktemp("log"), NOON + DAY
    failing, chat = called(ms=900.0, error="boom"), {**ADA, "tags": {"arm": "a", "site": "shop"}}
    add_run(log, "hello", NOON, "chat-1", failing, usd=0.1, prompt="Grüße", moves_to="chat-2", **chat)
    add_run(log, "job-ok", NOON + 60, "cron_1", called(), tokens=900, usd=0.2, answer="12 Lamps", **JOB)
    child = {"kind": "subagent", "parent_run_id": "ask", "parent_seq": 0, "platform": "subagent"}
    add_run(log, "ask", later, "chat-2", called("delegate_task"), usd=0.4, moves_to="chat-3", **chat)
    add_run(log, "child", later + 1, "sub", called(ms=50.0), usd=0.8, model="Large[1m]", **child)
    add_run(log, "job-bad", later + 60, "cron_2", tokens=None, seconds=90, error="HTTP 401: key", **JOB)
    add_run(log, "bye", later + 120, "chat-3", tokens=5, tags={"arm": "b"}, **ADA)
    return log


@pytest.fixture
def ask(command, log):
    return lambda words, log=log: rows(command(*words.split(), "--json", "--log", log))


def columns(found, *names):
    return [tuple(row[name] for name in names) for row in found]


@pytest.mark.parametrize(
    ("options", "filters", "expected"),
    [
        ("", {}, "bye job-bad child ask job-ok hello"),
        ("--failed", {"failed": True}, "job-bad"),
        ("--grep GRÜSSE", {"grep": "GRÜSSE"}, "hello"),
        ("--grep lamps", {"grep": "lamps"}, "job-ok"),
        ("--grep boom", {"grep": "boom"}, ""),
        ("--platform Cron", {"platform": "Cron"}, "job-bad job-ok"),
        ("--user 4711", {"user": 4711}, "bye ask hello"),
        ("--user ada --until 2020-01-01", {"user": "ada", "until": date(2020, 1, 1)}, "hello"),
        ("--user '--%", {"user": "'--%"}, ""),
        ("--until 9999-12-31 --failed", {"until": math.inf, "failed": True}, "job-bad"),
        ("--since 1d", {"since": timedelta(days=1), "job": 12}, ""),
        ("--job j1", {"job": "j1"}, "job-bad job-ok"),
        ("--job stock --since 2020-01-02", {"job": "stock", "since": "2020-01-02"}, "job-bad"),
        ("--since 2020-01-02T12:02Z", {"since": datetime(2020, 1, 2, 12, 2, tzinfo=UTC)}, "bye"),
        ("--tag arm=a --tag site=shop", {"tags": {"arm": "a", "site": "shop"}}, "ask hello"),
        ("--tag arm=b --tag site=shop", {"tags": {"arm": "b", "site": "shop"}}, ""),
        ("--model Large[1m]", {"model": "Large[1m]"}, "child"),
        ("--model l*", {"model": "l*"}, "child"),
        ("--tool deleg*", {"tools": ["deleg*"]}, "ask"),
        ("--tool delegate_task", {"tools": "delegate_task"}, "ask"),
        ("--session ch", {"session": "ch"}, "bye ask hello"),
        ("--session chat-3", {"session": "chat-3"}, "bye ask hello"),
        ("--sort cost", {"sort": "cost"}, "child ask job-ok hello bye job-bad"),
        ("--sort tokens -n 2", {"sort": "tokens", "limit": 2}, "job-ok child"),
        ("--sort duration -n 1", {"sort": "duration", "limit": 1}, "job-bad"),
    ],
)
def test_runs_and_load_runs(ask, log, options, filters, expected):
    found = ask(f"runs {options}")
    assert [row["run_id"] for row in found] == expected.split()
    assert msgspec.to_builtins(load_runs(log, **filters)) == found


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("runs --session cron", "matches 2 sessions, among them cron_1, cron_2"),
        ("runs --tag arm", "is not NAME=VALUE"),
        ("runs --tag arm=a --tag arm=b", "two values"),
        ("stats --by week", "is not day, session, job, user, platform or tag:NAME"),
        ("stats --by tag:", "or tag:NAME"),
    ],
)
def test_a_wrong_question_is_told_why(command, log, words, cause):
    assert cause in command(*words.split(), "--log", log, status=2).err


@pytest.mark.parametrize("wrong", [{"sort": "size"}, {"limit": -1}, {"since": "6M"}, {"session": "cron"}])
def test_load_runs_refuses_a_wrong_filter(log, wrong):
    with pytest.raises(ValueError, match=str(*wrong.values())):
        load_runs(log, **wrong)


@pytest.mark.parametrize("name", ["runs", "stats"])
def test_released_abbreviations_still_work(command, ask, log, name):
    assert rows(command(name, "--j", "--u", "2020-01-01", "--log", log)) == ask(f"{name} --until 2020-01-01")


def test_load_runs_reads_the_profiles_log(log, tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    assert load_runs() == []
    (tmp_path / "otel-hermes").symlink_to(log)
    assert load_runs(failed=True)[0].origin == otel_hermes.Origin(job_id="j1", job_name="Stock")


def test_the_manuals_examples(log, command, capsys, monkeypatch):
    page = (PROJECT / "docs" / "questions.md").read_text()
    monkeypatch.setenv("OTEL_HERMES_LOG", str(log))
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr(time, "time", lambda: NOON + 2 * DAY)
    examples = re.findall(r"^otel-hermes ([^#]+)", page, re.M)
    assert [bool(command(*words.split()).out) for words in examples] == [True] * 7
    shown = re.findall(r"^\$ otel-hermes (.*)\n([^`]+)", page, re.M)
    assert len(shown) == 2
    for words, printed in shown:
        assert re.sub(r" +\n", "\n", command(*words.split()).out) == printed
    exec(re.findall(r"^```python\n([^`]+)", page, re.M)[0], {})
    assert capsys.readouterr().out == "job-bad Stock HTTP 401: key\n"
    assert all(f"`{name}`" in page for name in otel_hermes.RunSummary.__struct_fields__)


def test_every_type_that_is_returned_can_be_imported():
    public = {name: getattr(otel_hermes, name) for name in otel_hermes.__all__}
    pending, seen = list(public.values()), []
    for each in pending:
        pending += typing.get_args(each)
        if each in seen or not getattr(each, "__module__", "").startswith("otel_hermes"):
            continue
        seen.append(each)
        if inspect.isfunction(each):
            pending.append(typing.get_type_hints(each, localns=public).get("return"))
        elif inspect.isclass(each):
            members = {name: getattr(value, "fget", value) for name, value in vars(each).items()}
            pending += [
                member
                for name, member in (members | typing.get_type_hints(each, localns=public)).items()
                if not name.startswith("_")
            ]
    assert {each.__name__ for each in seen if inspect.isclass(each) and each not in public.values()} == set()
    assert otel_hermes.Origin in seen


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("day", [("2020-01-01", 2, 0, 2, 1000, 0.3), ("2020-01-02", 3, 1, 2, 205, 1.2)]),
        ("platform", [("telegram", 3, 0, 3, 305, 1.3), ("cron", 2, 1, 1, 900, 0.2)]),
        ("user", [("4711", 3, 0, 3, 305, 1.3), (None, 2, 1, 1, 900, 0.2)]),
        ("job --failed", [("j1", 1, 1, 0, None, None)]),
        ("tag:arm --user Ada", [("a", 2, 0, 3, 300, 1.3), ("b", 1, 0, 0, 5, None)]),
        ("session --session chat-2", [("chat-1", 3, 0, 3, 305, 1.3)]),
        ("session --since 2020-01-02", [("chat-1", 2, 0, 2, 205, 1.2), ("cron_2", 1, 1, 0, None, None)]),
    ],
)
def test_groups_hold_their_subagents_and_add_up(ask, options, expected):
    (stats,) = ask(f"stats --by {options}")
    names = ("key", "runs", "failed", "calls", "total_tokens", "estimated_cost_usd")
    assert columns(stats["groups"], *names) == expected
    assert sum(row["total_tokens"] or 0 for row in stats["groups"]) == (stats["total"]["total_tokens"] or 0)
    assert sum(row["calls"] for row in stats["groups"]) == sum(row["count"] for row in stats["tools"])


def test_a_tool_day_by_day(ask):
    (stats,) = ask("stats --by day --tool terminal")
    assert columns(stats["tools"], "tool", "count") == [("terminal", 3)]
    assert columns(stats["groups"], "key", "calls", "error_rate", "p95_ms") == [
        ("2020-01-01", 2, 0.5, 900),
        ("2020-01-02", 1, 0, 50),
    ]


def test_days_are_local(ask, monkeypatch):
    try:
        with monkeypatch.context() as changed:
            changed.setenv("TZ", "EAST-13")
            time.tzset()
            (stats,) = ask("stats --by day")
    finally:
        time.tzset()
    assert columns(stats["groups"], "key", "runs", "calls") == [("2020-01-02", 2, 2), ("2020-01-03", 3, 2)]


def test_a_session_is_one_row_across_compressions_and_days(ask):
    assert columns(found := ask("sessions"), "session_ids", "runs", "failed", "total_tokens", "prompt") == [
        (["chat-1", "chat-2", "chat-3"], 3, 0, 305, "Grüße"),
        (["cron_2"], 1, 1, None, JOB["prompt"]),
        (["cron_1"], 1, 0, 900, JOB["prompt"]),
    ]
    assert (found[0]["estimated_cost_usd"], found[0]["origin"]) == (1.3, ADA["origin"])
    assert ask("sessions --tag arm=b") == ask("sessions --session chat-2") == found[:1]
    assert ask("sessions --failed") == found[1:2] and ask("sessions --sort tokens -n 1") == found[2:]


@pytest.mark.parametrize(
    ("calls", "repeats"),
    [
        ([], 0),
        ([called(args={"a": 1, "b": 2}), called("other"), called(args={"b": 2, "a": 1})], 2),
        ([called(result=f"{n}% done") for n in range(3)], 1),
        ([called(args={"n": n}) for n in (1, 1.0, True)], 1),
        ([called(args={"say": "\ud83d"})] * 3, 3),
        ([called(), *[called(parent_seq=0)] * 3], 1),
        ([called(result=None) | {"omitted": ["result"]}] * 3, 1),
    ],
    ids=["none", "key order", "progress", "types", "surrogate", "nested", "withheld"],
)
def test_repeats(tmp_path, command, calls, repeats):
    add_run(tmp_path, "loop", NOON, "s", *calls)
    assert load_runs(tmp_path)[0].repeats == repeats
    assert ("repeats itself: one call 3 times" in command("runs", "--log", tmp_path).out) == (repeats == 3)


def test_the_search_that_hermes_warns_about_is_a_repeat_too(stage):
    result = stage.run(*[reply(call("search_files", pattern="absent")) for _ in range(3)], DONE)
    assert "_warning" in result["tool_call_log"][-1]["response"]
    assert load_runs(stage.log)[0].repeats == 3


@pytest.mark.parametrize(
    ("tool", "arguments", "at_least"),
    [
        ("read_file", {"path": __file__, "limit": 2}, 3),  # the first are answered, the rest refused
        ("search_files", {"pattern": "absent"}, 3),
        ("terminal", {"command": "exit 3"}, 6),
        ("execute_code", {"code": "1 / 0"}, 5),  # a kernel's first answer may differ
    ],
)
def test_a_real_loop_is_marked_though_hermes_counts_in_the_results(
    stage, command, tmp_path, tool, arguments, at_least
):
    database = open_database(tmp_path / "state.db")
    Chat(stage, database, "loop").say("Go.", *[reply(call(tool, **arguments)) for _ in range(6)], DONE)
    database.close()
    command("import", tmp_path / "state.db", "--log", tmp_path / "imported")
    for log in (stage.log, tmp_path / "imported"):
        assert load_runs(log)[0].repeats >= at_least
        assert "repeats itself" in command("show", "last", "--log", log).out


def test_a_run_that_was_interrupted_or_has_no_end_has_not_failed(tmp_path):
    for ending in ("interrupted", "empty", None):
        *lines, end = run_lines(str(ending), NOON, "s")
        end["metadata"]["finish_reason"] = ending
        append(tmp_path, NOON, [*lines, end] if ending else lines)
    assert [run.run_id for run in load_runs(tmp_path, failed=True)] == ["empty"]


@pytest.fixture
def at_80_columns(command, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    calls = [called(LONG_NAME + end, error="no such index", ms=123_456.0) for end in ("title", "author")]
    start = {"platform": "cron", "origin": {"job_id": "0123456789ab", "job_name": "[b]Stock\x1b[2J 棚卸"}}
    start |= {"model": "a-provider/" + "long-" * 12, "prompt": "Count the lamps. " * 20, "tokens": 10**9}
    session, error = "cron_0123456789ab_20200101_120000", "HTTP 429: the quota is used up"
    add_run(tmp_path, "0123456789abcdef", NOON, session, *calls, usd=1234.5, error=error, **start)

    def table(words):
        printed = command(*words.split(), "--log", tmp_path).out
        assert max(map(len, printed.splitlines())) <= 80 and "\x1b" not in printed
        return printed

    return table


def test_listings_at_80_columns_keep_who_what_and_the_error(at_80_columns):
    runs = at_80_columns("runs")
    assert all(
        each in runs for each in ("01234567", "[b]Stock", "Count the", "HTTP 429: the quota is used up")
    )
    assert re.match("started +run +ended .* who +prompt", runs)
    assert "$1,234.5000" in at_80_columns("runs --sort cost")
    assert re.search(
        r"cron_0123456789ab_20200101_120000 +1 +1 .b.Stock.*… Count the", at_80_columns("sessions")
    )


def test_stats_at_80_columns_fold_names_and_cut_no_figure(at_80_columns):
    table = at_80_columns("stats")
    first_column = "".join(line.split(" ")[0] for line in table.splitlines())
    assert f"{LONG_NAME}author{LONG_NAME}title" in first_column
    assert "…" not in table + at_80_columns("stats --by job") + at_80_columns("stats --by session --tool m*")
    assert table.count("100.0% 2.1 min 2.1 min") == table.count("$1,234.5000") == 2


def test_a_real_cron_job_is_listed_by_its_name_and_its_own_prompt(stage, command, request):
    from cron import jobs, scheduler

    job = jobs.create_job("Count the lamps.", "every 1h", name="Stock")
    request.addfinalizer(lambda: jobs.remove_job(job["id"]))
    prompt = scheduler._build_job_prompt(job)
    stage.model.script(*[reply(call("probe", say="pending")) for _ in range(3)], DONE, prompt=prompt)
    stage.agent(platform="cron", session_id=f"cron_{job['id']}_20260101_030000").run_conversation(prompt)

    (run,) = load_runs(stage.log, job="stock")
    assert (run.prompt, run.repeats) == ("Count the lamps.", 3) and not prompt.startswith("Count")
    for name in ("runs", "sessions"):
        assert re.search(r" Stock +Count the lamps\. *\n", command(name, "--log", stage.log).out)
    assert f"Stock ({job['id']})" in command("stats", "--by", "job", "--log", stage.log).out
