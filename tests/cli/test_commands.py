"""The commands that read the log."""

import json
import os
import pty
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support.homes import FIXTURES
from support.servers import DONE, call, reply

from otel_hermes import ToolCallLogger, load_tool_log

FIXTURE = FIXTURES / "log-v1"
NASTY = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e[bold red]x[/nope] :smile:"


def rows(printed):
    return [json.loads(line) for line in printed.out.splitlines()]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "mine.jsonl"
    logger = ToolCallLogger(path)
    day = 1_700_000_000
    for n in range(1, 101):
        meta = {"run_id": f"run-{n % 2}", "session_id": f"s{n % 4}"}
        error = "boom" if n % 10 == 0 else None
        result = json.dumps({"text": f'Café "{n}"'})
        logger.log(
            "fetch" if n <= 80 else "save",
            {"n": n},
            result,
            error=error,
            meta=meta,
            started_at=day + n * 3600,
            ended_at=day + n * 3600 + 1,
            duration_ms=n * 37 % 101,
        )
    return path


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["--tool", "sa*", "--outcome", "error"], [90, 100]),
        (["--run", "run-0", "--session", "s2", "--limit", "2"], [94, 98]),
        (["--grep", 'CAFÉ "17"'], [17]),
        (["--grep", "boom", "--until", "2023-11-16T00:00Z"], [10, 20]),
        (["--since", "2023-11-19T01:00+00:00"], [99, 100]),
        (["--since", "1h"], []),
        (["--since", "2023-11-14", "--until", "2023-11-14"], [1]),
        (["--sort", "duration", "-n", "2"], [30, 60]),
    ],
)
def test_calls(log, command, filters, expected):
    assert [row["args"]["n"] for row in rows(command("calls", "--log", log, "--json", *filters))] == expected


def test_stats(log, command):
    fetch, save = json.loads(command("stats", "--log", log, "--json").out)["tools"]
    durations = sorted(n * 37 % 101 for n in range(1, 81))
    assert (fetch["count"], fetch["error_rate"], fetch["p50_ms"], fetch["p95_ms"]) == (
        80,
        0.1,
        durations[39],
        durations[75],
    )
    assert save["errors"] == 2
    (model,) = json.loads(command("stats", "--log", FIXTURE, "--json").out)["models"]
    assert (model["runs"], model["input_tokens"], model["cache_read_tokens"]) == (3, 1000, 400)


def test_runs_and_show_read_a_loggers_file(log, command):
    assert [
        (row["run_id"], row["calls"], row["errors"]) for row in rows(command("runs", "--log", log, "--json"))
    ] == [("run-0", 50, 10), ("run-1", 50, 0)]
    assert command("show", "run-1", "--log", log).out.count("fetch") == 40
    assert '"n": 5' in command("show", "run-1", 2, "--log", log).out


def test_show_nests_subagents_and_inner_calls(command):
    first = rows(command("runs", "--json", "--log", FIXTURE))[-1]
    for reference in (first["run_id"][:6], first["trace_id"]):
        steps = re.findall(
            r"^ *\d* ( *(?:execute_code|delegate_task|subagent|terminal))",
            command("show", reference, "--log", FIXTURE).out,
            re.M,
        )
        assert [step.strip() for step in steps] == [
            "execute_code",
            "terminal",
            "delegate_task",
            "subagent",
            "terminal",
        ]


def test_show_last_does_not_read_older_days(tmp_path, command, monkeypatch):
    shutil.copytree(FIXTURE, tmp_path / "log")
    for kind in ("tools", "runs"):
        (tmp_path / "log" / f"{kind}-2001-01-01.jsonl").write_text("garbage\n")
    opened, open_ = [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *how, **options: opened.append(path.name) or open_(path, *how, **options)
    )
    command("show", "last", "--log", tmp_path / "log")
    assert [name for name in opened if "runs-" in name] and not [name for name in opened if "2001" in name]


def test_a_run_whose_first_line_is_damaged_still_shows(tmp_path, command):
    shutil.copytree(FIXTURE, tmp_path / "log")
    (path,) = (tmp_path / "log").glob("runs-*")
    first, rest = path.read_bytes().split(b"\n", 1)
    path.write_bytes(first[:80] + b"\n" + rest)
    assert "delegate_task" in command("show", json.loads(first)["run_id"], "--log", tmp_path / "log").out


@pytest.mark.parametrize(
    "arguments",
    [
        ["calls"],
        ["runs"],
        ["stats"],
        ["show", "last"],
        ["show", "last", "0"],
        ["calls", "--json"],
        ["diff", "a", "b"],
    ],
)
@pytest.mark.parametrize("columns", ["", "30", "200"])
def test_untrusted_text_stays_text(tmp_path, command, monkeypatch, arguments, columns):
    for run_id in "ab":
        ToolCallLogger(tmp_path / "t.jsonl").log(
            NASTY, {NASTY: NASTY + run_id}, NASTY, error=NASTY, meta={"run_id": run_id + NASTY}
        )
    monkeypatch.setenv("COLUMNS", columns)
    printed = command(*arguments, "--log", tmp_path / "t.jsonl", status=int(arguments[0] == "diff")).out
    assert printed and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e😄]", printed)
    if arguments[-1] == "0":
        assert "[bold red]x[/nope] :smile:" in printed


@pytest.mark.parametrize("name", ["calls", "runs", "stats"])
def test_narrow_terminals(command, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "50")
    assert max(map(len, command(name, "--log", FIXTURE).out.splitlines())) <= 50


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal_unless_no_color(home, no_color):
    reader, writer = pty.openpty()
    environment = home.environment(TERM="xterm", NO_COLOR=no_color)
    subprocess.run(
        ["otel-hermes", "calls", "-n", "3", "--log", FIXTURE], stdout=writer, env=environment, check=True
    )
    os.close(writer)
    assert (b"\x1b[" in os.read(reader, 65536)) == (not no_color)


def test_a_closed_pipe_is_no_error(home, log):
    log.write_bytes(log.read_bytes() * 100)
    for arguments in ("calls", "calls --json", "show run-0"):
        done = home.run("bash", "-c", f"set -o pipefail; otel-hermes {arguments} --log {log} | head -1")
        assert (done.stdout.count("\n"), done.stderr) == (1, "")


def test_an_empty_log_says_what_to_do(tmp_path, command, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    for name in ("calls", "runs", "stats"):
        assert (
            "plugins enable" in command(name).err and "plugins enable" in command(name, "--log", tmp_path).err
        )


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["nonsense"],
        ["calls", "--since", "soon"],
        ["calls", "--log", "/no/such"],
        ["show", "nope"],
        ["show", "run-"],
        ["show", "run-1", "999"],
        ["prune"],
        ["prune", "--before", "6M"],
        ["prune", "--before", "6m"],
    ],
)
def test_a_wrong_call_is_one_line_and_status_2(log, command, arguments):
    where = ["--log", log] if arguments[:1] in (["show"], ["prune"]) else []
    assert len(command(*arguments, *where, status=2).err.splitlines()) == 1


def test_the_default_folder_follows_the_profile_and_its_dotenv(tmp_path, command, monkeypatch):
    profile = tmp_path / "profiles" / "work"
    profile.mkdir(parents=True)
    (tmp_path / "active_profile").write_text("work\n")
    (profile / ".env").write_bytes(f'\ufeffexport OTEL_HERMES_LOG="{FIXTURE}"\r\n'.encode())
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    assert len(rows(command("runs", "--json"))) == 3


def test_reading_imports_neither_hermes_nor_opentelemetry(home, tmp_path):
    script = f"""
        from otel_hermes import ToolCallLogger, cli, load_tool_log
        ToolCallLogger({str(tmp_path / "t.jsonl")!r}, redact=True).log("x", {{}})
        load_tool_log({str(FIXTURE)!r})
        for words in ("runs", "calls", "stats", "show last", "diff last last", "prune --session x --dry-run"):
            assert cli.main([*words.split(), "--log", {str(FIXTURE)!r}]) == 0
        import otel_hermes.cli.tail
        heavy = ("opentelemetry", "hermes", "run_agent", "agent", "wrapt")
        print([name for name in sys.modules if name.startswith(heavy)])
    """
    assert home.python(script).stdout.endswith("[]\n")


def test_tail_follows_across_midnight(home):
    old, new = (ToolCallLogger(home.log / f"tools-2030-01-0{day}.jsonl") for day in (1, 2))
    for name in ("too early", "earlier"):
        old.log(name, {})
    with home.start("otel-hermes", "tail", "--json", "-n", "1") as tail:
        try:
            assert json.loads(tail.stdout.readline())["name"] == "earlier"
            for logger, name in ((new, "after midnight"), (old, "a run that began before")):
                logger.log(name, {})
                assert json.loads(tail.stdout.readline())["name"] == name
            with open(home.log / "tools-2030-01-02.jsonl", "a", buffering=1) as file:
                for half in ('{"name": "in two', ' writes", "args": {}}\n'):
                    print(half, end="", file=file, flush=True)
                    time.sleep(0.3)
            assert json.loads(tail.stdout.readline())["name"] == "in two writes"
        finally:
            tail.kill()


def test_prune_takes_a_session_with_its_subagents(tmp_path, command):
    folder = shutil.copytree(FIXTURE, tmp_path / "log")
    killed, _, first = rows(command("runs", "--json", "--log", folder))
    assert (
        json.loads(
            command("prune", "--session", first["session_id"], "--dry-run", "--json", "--log", folder).out
        )["runs"]
        == 2
    )
    assert len(load_tool_log(folder)) == 11
    command("prune", "--session", first["session_id"], "--log", folder)
    assert rows(command("runs", "--json", "--log", folder)) == [killed]
    assert not any(first["trace_id"] in path.read_text() for path in folder.iterdir())
    (folder / "other.jsonl").write_text("not ours")
    assert "0 runs" in command("prune", "--before", "2001-01-01", "--log", folder).out
    command("prune", "--before", "2999-01-01", "--log", folder)
    assert [path.name for path in folder.iterdir()] == ["other.jsonl"]


def test_a_dry_run_writes_nothing(tmp_path, command):
    folder = shutil.copytree(FIXTURE, tmp_path / "log")
    os.utime(folder, (1, 1))
    assert (
        "3 runs and 11 calls" in command("prune", "--before", "2999-01-01", "--dry-run", "--log", folder).out
    )
    assert folder.stat().st_mtime == 1


def test_diff_ignores_ids_times_and_the_order_of_finishing(stage, command, tool, monkeypatch):
    from agent import tool_dispatch_helpers

    delays = iter([0.3, 0, 0, 0.3])

    @tool
    def racing(args):
        time.sleep(next(delays))
        return json.dumps(args)

    monkeypatch.setattr(tool_dispatch_helpers, "_PARALLEL_SAFE_TOOLS", {"racing"})
    first, second = (
        stage.run(
            reply(call("racing", n=1), call("racing", n=2)), reply(call("execute_code", code="print(1)"))
        )["metadata"].run_id
        for _ in range(2)
    )
    assert "No difference" in command("diff", first, second).out


def test_diff_names_the_first_call_that_parts(stage, command, tmp_path):
    def play(data, *extra):
        (tmp_path / "data").write_text(json.dumps(data))
        calls = (
            call("probe", say="same"),
            *extra,
            call("probe", file=str(tmp_path / "data")),
            call("probe", say="end"),
        )
        return stage.run(reply(*calls), DONE)["metadata"].run_id

    good = play({"rows": [{"price": 5}], "notes": "a\nb\nc", "same": 1})
    bad = play({"same": 1, "rows": [{"price": -5}], "notes": "a\nB\nc"})
    printed = command("diff", good, bad, status=1).out
    assert "The runs part at call 1 (probe)" in printed and "result.same" not in printed
    assert "  result.rows[0].price\n    - 5\n    + -5\n" in printed and "    - b\n    + B\n" in printed
    longer = play({"rows": [{"price": 5}], "notes": "a\nb\nc", "same": 1}, call("probe", say="extra"))
    (difference,) = json.loads(command("diff", good, longer, "--json", status=1).out)["differences"]
    assert (difference["seq_a"], difference["seq_b"]) == (None, 1)


@pytest.mark.parametrize("capture", ["none", "arguments", "all"])
def test_export_gives_the_live_trace(stage, command, collectors, monkeypatch, capture):
    from support.servers import wait_for

    monkeypatch.setenv("OTEL_HERMES_CAPTURE", capture)
    goal = stage.model.script(
        reply(call("terminal", command="true")), DONE, prompt="Look into the subagent's matter."
    )
    calls = (
        call("probe", password="hunter22", throw="x"),
        call("probe", veto=1),
        call("delegate_task", goal=goal),
    )
    result = stage.run(reply(*calls), reply(call("probe", "{bad")))
    wait_for(lambda: [span for span in stage.spans(result) if span.name == "invoke_agent subagent"])
    later = collectors()
    monkeypatch.setenv("OTEL_HERMES_ENDPOINT", later.url)
    assert result["metadata"].trace_id in command("export", "last").out
    assert {span.span_id: span for span in later.spans} == {
        span.span_id: span for span in stage.spans(result)
    }


def test_a_mistyped_setting_does_not_print_its_credential(command, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.replace("http://", "bob:sekret@"))
    assert "sekret" not in command("export", "last", "--log", FIXTURE, status=1).err
    monkeypatch.setenv("OTEL_HERMES_ENDPOINT", collector.url)
    monkeypatch.setenv("OTEL_HERMES_HEADERS", "Authorization: Bearer sekret==")
    warning = command("export", "last", "--log", FIXTURE).err
    assert "name=value" in warning and "sekret" not in warning


def test_export_of_an_unfinished_run_and_its_failures(command, collector, monkeypatch):
    assert "no endpoint" in command("export", "last", "--log", FIXTURE, status=2).err
    monkeypatch.setenv("OTEL_HERMES_ENDPOINT", collector.url)
    command("export", "last", "--log", FIXTURE)
    assert (
        sorted(span.name for span in collector.spans if span.failure == "unfinished")[-1]
        == "invoke_agent hermes"
    )
    collector.status = 401
    assert "401" in command("export", "last", "--log", FIXTURE, status=1).err


def test_an_ambiguous_cutoff_is_refused_with_its_cause_and_deletes_nothing(log, command):
    assert "time or in a zone" in command("prune", "--before", "2026-12-01+01:00", "--log", log, status=2).err
    assert len(rows(command("calls", "--until", "2 Hours ago", "--json", "--log", log))) == 100
