import json
from types import SimpleNamespace

import pytest
from support.servers import DONE, call, reply, wait_for
from support.stage import Stage
from support.stored_chats import SECRET, Chat, compress_twice, open_database

from otel_hermes import HermesInstrumentor

CRON_PREAMBLE = "[IMPORTANT: You are running as a scheduled cron job. Be brief.]\n\n"


@pytest.fixture(scope="session")
def past(own_home, model, tmp_path_factory):
    """A database that real Hermes wrote, and the log that the plugin wrote meanwhile."""
    folder = tmp_path_factory.mktemp("past")
    stage = Stage(own_home, model, None, folder / "recorded")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OTEL_HERMES_LOG", str(stage.log))
        patch.chdir(own_home.work)
        HermesInstrumentor().instrument()
        database = open_database(folder / "state.db")

        chat = Chat(stage, database, "chat", platform="telegram", user_id="47", max_iterations=4)
        first = reply(call("terminal", command="exit 2"), call("probe", say=SECRET), text="Let me see.")
        chat.say("look", first, reply(call("nope")), reply(text="It is broken."))
        goals = [
            model.script(reply(call("probe")), reply(text=f"part {n}"), prompt=f"job {n}") for n in (1, 2)
        ]
        chat.say("share it out", *(reply(call("delegate_task", goal=goal)) for goal in goals), DONE)
        wait_for(lambda: len(stage.requests("run_end")) == 4)
        chat.say(
            "write a lot", reply(text="It was ", finish="length", finish_reason="length"), reply(text="long.")
        )
        summary = reply(text="I went round four times and got nowhere.")  # 0.22 adds to a shorter one
        chat.say("loop", *(reply(call("probe", n=n)) for n in range(4)), summary)
        chat.say("thanks", DONE)

        job = Chat(stage, database, "cron_ab12_20260101_030000", platform="cron")
        job.say(f"{CRON_PREAMBLE}report", reply(call("probe")), {"status": 401}, {"status": 401})
        database.set_session_title("cron_ab12_20260101_030000", "Nightly · Jan 01 03:00")
        database.end_session("cron_ab12_20260101_030000", "cron_complete")

        compress_twice(stage, database, "in-place", True)
        compress_twice(stage, database, "rotated", False)
        database.close()
        HermesInstrumentor().uninstrument()
    return SimpleNamespace(database=folder / "state.db", recorded=stage.log)


@pytest.fixture
def rows(command):
    return lambda *arguments: [json.loads(line) for line in command(*arguments, "--json").out.splitlines()]
