"""One real gateway serves chats, runs cron jobs and dispatches a kanban task."""

import json
import shutil
import socket
from collections import Counter

from support.homes import SUPPORT, read_lines
from support.servers import DONE, call, free_port, reply, wait_for

ADA = {"user_id": "+15550100", "user_name": "Ada", "chat_id": "dm-1", "chat_type": "dm"}
IN_GROUP = {"chat_id": "group-1", "chat_type": "group"}
ADA_IN_GROUP, BEN_IN_GROUP = {**ADA, **IN_GROUP}, {"user_id": "+15550101", "user_name": "Ben", **IN_GROUP}
MAKE_WORK = """
    from cron import jobs
    from hermes_cli import kanban_db
    try:
        from hermes_cli.kanban_db_connect import connect
    except ImportError:
        connect = kanban_db.connect

    asked_in = {"platform": "chat", "chat_id": "dm-1"}
    made = [
        jobs.create_job("Count the lamps.", "1h", name="stock", skills=["tidy"], script="shelf.py"),
        jobs.create_job("Sweep the floor.", "every 1h", origin=asked_in, deliver="local"),
    ]
    for job in made:
        jobs.trigger_job(job["id"])
    task = kanban_db.create_task(connect(), title="Dust", assignee="default", skills=["tidy"])
    print(*(job["id"] for job in made), task)
"""


class Gateway:
    def __init__(self, home):
        self.home, self.port, self.outbox = home, free_port(), home.root / "outbox"
        self.outbox.touch()
        (plugin := home.path / "plugins" / "chat").mkdir()
        shutil.copy(SUPPORT / "chat.py", plugin / "__init__.py")
        (plugin / "plugin.yaml").write_text("name: chat\n")
        home.plugins += ("chat",)
        home.configure(
            platforms={"chat": {"enabled": True, "extra": {"group_sessions_per_user": False}}},
            group_sessions_per_user=False,
            display={"busy_input_mode": "queue"},
        )

    def start(self, **variables):
        own = {"CHAT_PORT": self.port, "CHAT_OUTBOX": self.outbox, "GATEWAY_ALLOW_ALL_USERS": "true"}
        return self.home.start("hermes", "gateway", "run", **own, **variables)

    def send(self, text, sender, **more):
        """Returns once the gateway has the message. False if it is not listening yet."""
        try:
            connection = socket.create_connection(("127.0.0.1", self.port))
        except ConnectionRefusedError:
            return False
        with connection:
            connection.sendall(json.dumps({"text": text, "sender": sender, **more}).encode() + b"\n")
            return connection.recv(1) == b""

    def wait_for_answer(self, answer):
        wait_for(lambda: json.dumps(answer) in self.outbox.read_text(), 90)


def test_every_run_says_who_asked(home, model, collector, command, tmp_path):
    (skill := home.path / "skills" / "tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidies up.\n---\nPut things back.\n")
    (home.path / "scripts").mkdir()
    (home.path / "scripts" / "shelf.py").write_text("print('12 on the shelf')")
    gateway = Gateway(home)
    stock, sweep, task = home.python(MAKE_WORK).stdout.split()

    def say(words, sender, *replies, before="", **more):
        model.script(*replies, reply(text=f"Answer to {words}"), prompt=words)
        wait_for(lambda: gateway.send(before + words, sender, **more), 90)
        gateway.wait_for_answer(f"Answer to {words}")

    def ben_speaks_meanwhile(_request):
        model.script(reply(text="Answer to Ben"), prompt="Me too.")
        assert gateway.send("Me too.", BEN_IN_GROUP)
        return reply(call("terminal", command="sleep 0.2"))

    def all_have_ended():
        types = Counter(line["type"] for line in home.lines("runs"))
        exported = [span for span in collector.spans if span.name.startswith("invoke_agent")]
        return types["run_end"] == types["run_start"] == len(exported) >= 10

    model.script(reply(call("delegate_task", goal="Look at the shelf.")), DONE, prompt="Count the lamps.")
    model.script(reply(call("kanban_complete", summary="Dusted.")), DONE, prompt=task)
    with gateway.start(OTEL_HERMES_ENDPOINT=collector.url, OTEL_HERMES_TAGS="site=shop") as process:
        try:
            say("Hello.", ADA, auto_skill="tidy")
            say("Renamed.", {**ADA, "user_name": "Ada L."})
            say("the desk", ADA, before="/tidy ")
            say("Hello all.", ADA_IN_GROUP, ben_speaks_meanwhile)
            gateway.wait_for_answer("Answer to Ben")
            say("Again.", ADA_IN_GROUP)
            wait_for(all_have_ended, 90)
        finally:
            process.kill()
            print(*process.communicate(), gateway.outbox.read_text())

    starts = [line for line in home.lines("runs") if line["type"] == "run_start"]

    def asked(words):
        (start,) = [each for each in starts if each["prompt"].rstrip().endswith(words)]
        return start["origin"], start["own_prompt"]

    assert asked("Hello.") == ({**ADA, "skills": ["tidy"]}, None)
    assert asked("Renamed.") == ({**ADA, "user_name": "Ada L."}, None)
    assert asked("the desk") == ({**ADA, "skills": ["tidy"]}, "/tidy the desk")
    assert asked("Hello all.") == asked("Again.") == (ADA_IN_GROUP, None)
    assert asked("Me too.") == (BEN_IN_GROUP, None)
    job = {"job_id": stock, "job_name": "stock", "skills": ["tidy"]}
    assert asked("Count the lamps.") == (job, "Count the lamps.")
    assert asked("Look at the shelf.") == (job, None)
    assert asked("Sweep the floor.") == ({"job_id": sweep}, "Sweep the floor.")
    assert asked(task) == ({"kanban_task": task, "skills": ["tidy"]}, None)
    assert all(start["tags"] == {"site": "shop"} for start in starts)

    spans = {span.span_id: span.attributes for span in collector.spans}
    names = {
        "user_id": "user.id",
        "chat_id": "hermes.chat.id",
        "job_id": "hermes.job.id",
        "job_name": "hermes.job.name",
        "kanban_task": "hermes.kanban.task",
        "skills": "hermes.skills",
    }
    for start in starts:
        span = spans[start["span_id"]]
        assert [span.get(name) for name in names.values()] == [start["origin"].get(key) for key in names]
        assert span["hermes.tag.site"] == "shop" and "user.name" not in span

    assert "Nothing to import" in command("import", home.path, "--log", home.log).out
    command("import", home.path, "--log", tmp_path / "imported")
    starts = [line for line in read_lines(tmp_path / "imported", "runs") if line["type"] == "run_start"]
    assert asked("Count the lamps.")[0] == job
    # Hermes stores nothing of a subagent that outlives its cron job.
    assert [start["origin"] for start in starts if start["kind"] == "subagent"] in ([job], [])
    assert asked("Again.")[0]["user_id"] == ADA["user_id"]
    assert "user_id" not in asked("Me too.")[0]  # the database knows only who began the session
