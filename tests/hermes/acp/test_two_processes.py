"""The agent in one process, and its frames from another: Hermes 0.23's design, simulated on this Hermes."""

import asyncio
import contextlib
import json
import sqlite3

from support.editor import editor
from support.homes import SUPPORT
from support.servers import DONE, MODEL, call, reply, wait_for

from otel_hermes.hermes import status
from otel_hermes.hermes.acp import store


@contextlib.contextmanager
def daemon(home):
    """Leaving the block is `kill -9`."""
    (port := home.root / "port").unlink(missing_ok=True)
    with home.start("python", "-P", SUPPORT / "daemon.py", port, MODEL) as process:
        try:
            wait_for(lambda: port.exists() or process.poll(), 90)
            assert port.exists(), process.stderr.read()
            yield process
        finally:
            process.kill()
            process.said = process.stderr.read()


def viewer(home, plugins="start"):
    return editor(home, "python", "-P", SUPPORT / "viewer.py", home.root / "port", PLUGINS=plugins)


def turn(model, *batches):
    """Every batch numbers its calls from `call_0`, as some providers do."""
    replies = [
        reply(*(call("parallel_probe", id=f"call_{n}", **args) for n, args in enumerate(batch)))
        for batch in batches
    ]
    return model.script(*replies, DONE)


def logged(home):
    """The duration of each call so far, in the order asked."""
    runs = [line["run_id"] for line in home.lines("runs") if line["type"] == "run_start"]
    lines = sorted(
        home.lines("tools"), key=lambda line: (runs.index(line["meta"]["run_id"]), line["meta"]["seq"])
    )
    return [line["duration_ms"] for line in lines]


def durations(calls):
    for start, end in calls:
        assert not (start and end) or start == {"startedAt": end["startedAt"]}
    return [end.get("durationMs") for _, end in calls]


def warnings(text):
    return [line for line in text.splitlines() if "otel-hermes:" in line]


def failed_checks(home):
    done = home.run("otel-hermes", "doctor", "--json", status=None)
    failed = {each["subject"]: each for each in json.loads(done.stdout)["checks"] if each["status"] == "FAIL"}
    assert done.returncode == bool(failed)
    return failed


def test_reused_ids_a_fork_and_a_restart(home, model):
    twin = {"sleep": 0.2}

    async def scenario():
        with daemon(home) as first:
            async with viewer(home) as client:
                session = await client.new()
                batches = [twin], [twin], [{"sleep": 0.4}, {"sleep": 0.1}], [{"veto": 1}], [{"throw": "no"}]
                live = await client.prompt(session, turn(model, *batches))
                live += await client.prompt(session, turn(model, [twin]))
                assert durations(live) == list(filter(None, logged(home))) and all(start for start, _ in live)
                fork = await client.fork(session)
                in_parent = await client.prompt(session, turn(model, [twin]))
                in_fork = await client.prompt(fork, turn(model, [twin]))
                assert durations(in_parent + in_fork) == logged(home)[-2:]
        live.insert(4, [{}, {}])  # the blocked call, which has no live frame
        with daemon(home) as second:
            async with viewer(home, "request") as client:
                assert await client.load(session) == await client.resume(session) == live + in_parent
                assert durations(await client.prompt(session, turn(model, [twin]))) == logged(home)[-1:]
                delete = "from hermes_state import SessionDB; assert SessionDB().delete_session(sys.argv[1])"
                home.python(delete, session)
                assert await client.load(fork) == live + in_fork
                assert failed_checks(home) == {}
        assert warnings(first.said + second.said + (home.root / "stderr").read_text()) == []
        return fork

    fork = asyncio.run(scenario())
    with contextlib.closing(sqlite3.connect(home.path / "state.db")) as database:
        for table in (store.TABLE, store.ANNOUNCED):
            assert database.execute(f"SELECT DISTINCT session_id FROM {table}").fetchall() == [(fork,)]
    assert "startedAt" not in json.dumps(model.requests)


def test_a_busy_database_and_a_plugin_that_loads_in_mid_replay(home, model):
    async def scenario():
        with daemon(home):
            async with viewer(home) as client:
                session = await client.new()
                batches = [{"sleep": 0.1}], [{"lock": 3}], [{"sleep": 0.5}], [{"sleep": 0.2}]
                live = await client.prompt(session, turn(model, *batches))
                # The lock fired: that call's start frame went out with no timing, and not with the first's.
                assert live[1][0] == {} and durations(live)[1] in (None, logged(home)[1])
                assert [durations(live)[n] for n in (0, 3)] == [logged(home)[n] for n in (0, 3)]
                assert durations(live)[2] in (None, logged(home)[2])
                replayed = await client.load(session)
                assert durations(replayed) == logged(home) and replayed[3] == live[3]
            assert warnings((home.root / "stderr").read_text()) == []
            async with viewer(home, "3") as client:
                assert await client.load(session) == [[{}, {}]] * 4
                (warning,) = warnings((home.root / "stderr").read_text())
                assert "began before the plugin loaded" in warning
                assert durations(await client.prompt(session, turn(model, [{}]))) == logged(home)[-1:]
                assert durations(await client.load(session)) == logged(home)

    asyncio.run(scenario())


def test_an_editor_that_closes_in_mid_turn_is_no_fault(home, model):
    async def scenario():
        async with viewer(home) as client:
            session = await client.new()
            await asyncio.to_thread(wait_for, lambda: len(status.read_all(home.path)) == 2)
            prompt = turn(model, [{"touch": "started", "sleep": 1}])
            answer = asyncio.ensure_future(client.prompt(session, prompt))
            await asyncio.to_thread(wait_for, (home.work / "started").exists)
            answer.cancel()

    with daemon(home) as process:
        asyncio.run(scenario())
        wait_for(lambda: home.lines("runs")[-1]["type"] == "run_end")
        assert failed_checks(home) == {}
    assert warnings(process.said) == []


def test_compression_that_moves_the_session(home, model):
    home.configure(
        compression={"enabled": True, "in_place": False, "protect_last_n": 4, "protect_first_n": 1}
    )
    replies = [
        reply(call("probe", id="call_0", say=f"{n} words " * 100, times=9, sleep=0.1)) for n in range(8)
    ]
    replies[6]["usage"] = {"prompt_tokens": 1_900_000, "completion_tokens": 1}

    async def scenario():
        with daemon(home):
            async with viewer(home) as client:
                session = await client.new()
                live = await client.prompt(session, model.script(*replies, DONE))
                live += await client.prompt(session, turn(model, [{"sleep": 0.1}]))
                assert durations(live) == logged(home)
                assert home.lines("runs")[-1]["metadata"]["session_id"] != session
                replayed = await client.load(session)
                assert 2 < len(replayed) < len(live) and replayed == live[-len(replayed) :]
                assert await client.load(await client.fork(session)) == replayed

    asyncio.run(scenario())


def test_a_side_without_the_plugin_is_a_warning_and_a_failed_check(home, model):
    async def play(plugins, subject):
        async with viewer(home, plugins) as client:
            session = await client.new()
            for _ in range(2):
                assert await client.prompt(session, turn(model, [{}], [{}])) == [[{}, {}]] * 2
            return wait_for(lambda: failed_checks(home).get(subject), 60)

    with daemon(home) as process:
        check = asyncio.run(play("never", "gateway, ACP frames"))
    assert "no ACP server is running with the plugin" in check["detail"] and "`hermes acp`" in check["fix"]
    assert len(warnings(process.said)) == 1

    home.plugins = ()
    home.configure()
    with daemon(home):
        home.plugins = ("otel-hermes",)
        home.configure()
        check = asyncio.run(play("start", "ACP server, timing"))
    assert "has stored none" in check["detail"] and "gateway restart" in check["fix"]
    assert len(warnings((home.root / "stderr").read_text())) == 1
