"""The docs' examples run."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest
from support.homes import FIXTURES, PROJECT
from support.servers import DONE, call, reply

FIXTURE = FIXTURES / "log-v1"
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (PROJECT / page).read_text(), re.S | re.M)


@pytest.fixture
def torn_log(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "log"))
    for path in Path().iterdir():
        path.write_bytes(b'{"v":1,"name":"to\n' + path.read_bytes())


@needs_jq
def test_jq_recipes(torn_log):
    failed, tokens = (
        subprocess.check_output(each, shell=True, text=True) for each in blocks("docs/log.md", "sh")
    )
    assert [json.loads(line)["name"] for line in failed.splitlines()] == ["parallel_probe", "zzqqxx"]
    assert sorted(line.split()[1] for line in tokens.splitlines()) == ["220", "770"]


def test_duckdb_recipe(torn_log):
    (query,) = blocks("docs/log.md", "sql")
    assert [row[:3] for row in duckdb.sql(query).fetchall()[:2]] == [
        ("probe", 4, 0),
        ("parallel_probe", 2, 1),
    ]


def test_the_logger_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/log.md", "python")[0], scope := {})
    assert scope["failed"] == [] and len(Path("logs/tools.jsonl").read_text().splitlines()) == 2


def test_the_readme_example(stage, capsys):
    stage.model.script(reply(call("probe")), DONE, prompt="today's orders")
    exec(blocks("README.md", "python")[0], {"agent": stage.agent()})
    assert re.search(r"probe success [\d.]+\n220\n$", capsys.readouterr().out)


@needs_jq
def test_the_hunt(stage, monkeypatch, tmp_path):
    def answer(request):
        count = int(re.search(r"in_stock\D+?(-?\d+)", request["messages"][-1]["content"])[1])
        return reply(text=f"We have {count} lamps." if count > 0 else "Lamps are sold out.")

    prompt = stage.model.script(
        *[reply(call("terminal", command="./stock.sh lamp")), answer] * 4, prompt="Any lamps?"
    )
    ids, script = {}, stage.home.work / "stock.sh"
    for name, count in (("600d5eed", 12), ("badc0ffe", -1)):
        script.write_text(f"#!/bin/sh\necho '{json.dumps({'in_stock': count})}'\n")
        script.chmod(0o700)
        ids[name] = stage.agent().run_conversation(prompt)["metadata"].run_id[:8]
    script.unlink()

    def with_real_ids(text):
        return re.sub("|".join(ids), lambda found: ids[found[0]], text)

    def without_times(text):
        return re.sub(r"\d{4}-\d\d-\d\d \S+| +[\d.]+ m?s ", "", text)

    statuses = []
    for block in map(with_real_ids, blocks("docs/replay.md", "console")):
        commands = "\n".join(re.findall(r"^\$ (.*)", block, re.M))
        # Python's `readline` sets COLUMNS for child processes, behind the back of `os.environ`.
        done = subprocess.run(
            commands, shell=True, env=os.environ, cwd=tmp_path, capture_output=True, text=True
        )
        assert without_times(re.sub(r"^\$ .*\n", "", block, flags=re.M)) in without_times(done.stdout), (
            done.stderr
        )
        statuses.append(done.returncode)
    assert statuses == [0, 1, 0, 1]

    monkeypatch.chdir(tmp_path)
    shutil.copytree(stage.log, "tests/logs")
    exec(with_real_ids(blocks("docs/replay.md", "python")[0]), scope := {})
    scope["test_the_model_still_reads_the_stock"]()


def anchor_of(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def test_links_lead_somewhere():
    for page in (*PROJECT.glob("*.md"), *(PROJECT / "docs").glob("*.md")):
        for target, _, anchor in (
            link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
        ):
            assert (page.parent / target).exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.M) if anchor else []
            assert not anchor or anchor in map(anchor_of, headings), (page, anchor)


def test_the_published_matrix_is_the_one_that_runs():
    rows = re.findall(
        r'^  "(hermes\S+) (\S+) (\S+) (\S+) ', (PROJECT / "tests" / "matrix.sh").read_text(), re.M
    )
    table = (PROJECT / "docs" / "compatibility.md").read_text()
    assert len(rows) == 4 and all("`{}` {} | {} | {} |".format(*row) in table for row in rows)
