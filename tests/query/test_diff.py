"""`diff` on runs that are written straight into a log."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.logged_runs import write_run

from otel_hermes.query import alignment
from otel_hermes.query.diff_values import Change, changes
from otel_hermes.query.hermes_noise import Noise

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.text("a\n\ud800", max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("xyz"), inner, max_size=3),
    max_leaves=8,
)
LIKENESSES = st.lists(st.integers(0, 11).map(lambda n: (n, n // 2, n // 6)), max_size=20)


@given(LIKENESSES, LIKENESSES)
def test_pairs_hold_every_item_once_and_in_order(a, b):
    pairs = list(alignment.pairs(a, b))
    assert [i for i, _ in pairs if i is not None] == list(range(len(a)))
    assert [j for _, j in pairs if j is not None] == list(range(len(b)))


@given(LIKENESSES, LIKENESSES, st.integers(0, 20))
def test_what_is_only_inserted_leaves_the_rest_paired_with_its_equal(a, inserted, at):
    b = [*a[:at], *inserted, *a[at:]]
    assert [b[j] for i, j in alignment.pairs(a, b) if i is not None] == a


@settings(max_examples=75)
@given(VALUES, VALUES)
def test_values_have_changes_only_if_they_differ(a, b):
    equal = json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True)
    assert (changes("", a, b) == []) == equal
    assert changes("", json.dumps([a], sort_keys=True), json.dumps([a], indent=2)) == []


@settings(max_examples=75)
@given(st.lists(VALUES, max_size=6), VALUES, st.integers(0, 6))
def test_one_new_item_is_one_change(items, new, at):
    longer = [*items[:at], new, *items[at:]]
    (added,), (removed,) = changes("", items, longer), changes("", longer, items)
    assert json.loads(added.lines[0].removeprefix("+ ")) == new == longer[int(added.path.strip("[]"))]
    assert json.loads(removed.lines[0].removeprefix("- ")) == new


@pytest.mark.parametrize("shape", [dict, lambda row: list(row.values())], ids=["objects", "lists"])
def test_rows_that_all_changed_are_found_again_behind_a_new_one(shape):
    def table(names):
        rows = ({"rank": n, "kind": "lamp", "name": name, "url": f"/{name}"} for n, name in enumerate(names))
        return list(map(shape, rows))

    added, *moved = changes("", table("abcde"), table("zabcde"))
    assert (added.path, len(added.lines)) == ("[0]", 1)
    assert [change.lines for change in moved] == [[f"- {n}", f"+ {n + 1}"] for n in range(5)]


def test_json_that_nests_too_deep_is_text():
    for depth in (700, 100_000):
        a, b = ("[" * depth + leaf + "]" * depth for leaf in "12")
        assert changes("result", a, b) == [Change("result", [f"- {a}", f"+ {b}"])]


@pytest.fixture
def diff(command, tmp_path):
    def run(a, b, *options, status=1):
        if not (tmp_path / "log").exists():
            write_run(tmp_path / "log", "a", a)
            write_run(tmp_path / "log", "b", b, answer="done" if status == 0 or options else "other")
        printed = command("diff", "a", "b", "--log", tmp_path / "log", *options, status=status).out
        return json.loads(printed) if "--json" in options else printed

    return run


def places(comparison):
    return [(each["seq_a"], each["seq_b"]) for each in comparison["differences"]]


def shell(command, output=""):
    return "terminal", {"command": command}, json.dumps({"output": output})


def test_one_call_inserted_in_a_long_loop(diff):
    loop = [shell("./status.sh" if n % 2 else "sleep 5") for n in range(2100)]
    assert places(diff(loop, [*loop[:1001], shell("pwd"), *loop[1001:]], "--json")) == [(None, 1001)]


def test_one_more_turn_of_a_loop_is_told_by_its_result(diff):
    loop = [shell("./status.sh", f"step {n}") for n in range(20)]
    assert places(diff(loop, [*loop[:7], shell("./status.sh", "stuck"), *loop[7:]], "--json")) == [(None, 7)]


def test_one_equal_call_does_not_pull_the_others_out_of_step(diff):
    old, new = ([shell(f"date {n}", hour) for n in range(5)] for hour in ("9:00", "10:00"))
    found = diff([*old, shell("pwd")], [shell("pwd"), *new], "--json")
    assert places(found) == [(None, 0), *((n, n + 1) for n in range(5)), (5, None)]


def test_subagents_pair_by_goal_at_any_depth(command, tmp_path):
    def family(name, goals, stock):
        delegate, trace = [("delegate_task", {}, "{}")], {"trace_id": f"trace-{name}"}
        write_run(tmp_path, name, delegate, **trace)
        for goal in goals:
            write_run(tmp_path, name + goal, delegate, prompt=goal, parent_run_id=name, parent_seq=0, **trace)
        calls, parent = [shell("./stock.sh", stock)], {"parent_run_id": f"{name}2", "parent_seq": 0}
        write_run(tmp_path, f"{name}-inner", calls, **parent, **trace)

    family("a", "12", "7"), family("b", "213", "0"), family("c", "21", "7")
    assert "No difference in 1 call and 3 subagents." in command("diff", "a", "c", "--log", tmp_path).out
    assert command("diff", "a", "b", "--log", tmp_path, status=1).out.splitlines()[3:] == [
        "The runs part at call 0 (terminal) of subagents a-inner and b-inner:",
        *("  result.output", "    - 7", "    + 0", ""),
        *("Then call 0 (delegate_task):", "  subagent", '    + "b3"'),
    ]


def test_a_long_report_is_folded(diff):
    def calls(version):
        rows = [{"id": n, "seen": version} for n in range(500)]
        text = "\n".join(f"{version} {n}" for n in range(500))
        return [("rows", {}, rows), shell("cat", text), *(shell(f"echo {n}", version) for n in range(500))]

    folded = diff(calls("old"), calls("new"))
    assert len(folded.splitlines()) < 170 and folded.endswith("`diff a b` shows all with --all.\n")
    assert "\n  … 486 more changes\n" in folded and "    - … 490 more lines\n    + new 0\n" in folded
    assert f"\n… {503 - folded.count(':' + chr(10))} more differences\n\nThen the final answer:" in folded
    whole = diff(None, None, "--all")
    assert "…" not in whole and whole.count("    + ") == 1501


def test_a_long_line_is_shown_where_it_differs(diff):
    line = random.Random(1).randbytes(50_000).hex()
    a, b = ([shell("curl", f"{line[:70_000]}{price}{line[70_000:]}")] for price in ("<12>", "<99>"))
    removed, added = diff(a, b).splitlines()[5:7]
    assert removed.startswith("    - [… 69,941 characters] ") and "<12>" in removed and "<99>" in added
    assert len(added) < 400 and f"<99>{line[70_000:]}\n" in diff(a, b, "--all")


@pytest.mark.parametrize(
    "path",
    [
        "/h/.hermes/cache/images/img_§§§.png",
        "C:\\h\\image_cache\\img_§§§.jpg",
        "/h/cache/documents/doc_§§§_bill.pdf",
        "/h/cache/images/openai_gpt-image-2_2026§_12§_§§.png",
        "/h/audio_cache/tts_2026§_12§.mp3",
        "/h/cache/screenshots/browser_screenshot_§§§§§§§§.png",
        "/tmp/hermes-results/call_§.txt",
        "/tmp/hermes_sandbox_§§/script.py",
    ],
)
def test_names_that_hermes_gives_files(path):
    one, other = (Noise([]).masked({"path": path.replace("§", digits)}) for digits in ("1111", "2222"))
    assert one == other


@pytest.mark.parametrize(
    "path",
    [
        "/photos/img_§§§.png",
        "/site/cache/img_§§§.png",
        "/srv/app_cache/report_2026§_12§.csv",
        "/srv/my_image_cache/img_§§§.png",
        "/site/cache/images/§§§.png",
        "/h/cache/documents/doc_0123456789ab_scan_2026§_12§.pdf",
        "proc_§§§",
    ],
)
def test_names_that_only_look_like_those(path):
    one, other = (Noise([]).masked(path.replace("§", digits)) for digits in ("1111", "2222"))
    assert one != other


@pytest.mark.parametrize(
    "shaped",
    [
        lambda output: {"output": output},
        lambda output: {"output_preview": output},
        lambda output: {"processes": [{"output_preview": output}]},
    ],
)
def test_a_shell_warning_that_hermes_only_sometimes_drops(shaped):
    def cleaned(output, tool="process"):
        return Noise([]).result(tool, json.dumps(shaped(output)))

    warning = "bash: no job control in this shell\n"
    assert cleaned(f"{warning}up\n") == cleaned("up\n")
    assert cleaned(f"up\n{warning}") != cleaned("up\n")
    assert cleaned(f"{warning}up\n", "terminal") != cleaned("up\n", "terminal")
