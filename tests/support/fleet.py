"""The log of many agents over several days: who asked, what it cost and what failed."""

import json
from collections import Counter

from otel_hermes.log import layout

#: 2020-01-01, 12:00 UTC.
NOON = 1_577_880_000.0
DAY = 86400


def called(name="terminal", args=None, result="ok", ms=10.0, error="", **meta):
    outcome = "error" if error else "success"
    fields = {"name": name, "args": args or {}, "result": result, "error": error, "outcome": outcome}
    return fields | {"duration_ms": ms, "meta": meta}


def run_lines(
    run_id, at, session, *calls, tokens=100, usd=None, seconds=1, answer="done", error=None, **start
):
    """Its start, its calls, one request and its end. `moves_to` is its session after a compression."""
    ids, times = {"run_id": run_id}, {"started_at": at, "ended_at": at + seconds}
    last_session = start.pop("moves_to", session)
    start = {"prompt": f"task {run_id}", "model": "small", "session_id": session, **start}
    spent = {"model": start["model"], "estimated_cost_usd": usd}
    lines = [{"type": "run_start", **ids, "started_at": at, **start}]
    for seq, call in enumerate(calls):
        lines.append(call | times | {"meta": {**ids, "session_id": session, "seq": seq, **call["meta"]}})
    if last_session != session:
        lines.append({"type": "compression", **ids, **times, "session_id": last_session})
    lines.append({"type": "model", **ids, **times, **spent, "usage": {"total_tokens": tokens}})
    totals = {**spent, "total_tokens": tokens, "duration_seconds": seconds, "session_id": last_session}
    end = {
        "metadata": totals | {"finish_reason": "error" if error else "stop"},
        "outcomes": Counter(call["outcome"] for call in calls if "parent_seq" not in call["meta"]),
        **({"error_type": "provider", "error": error} if error else {"final_response": answer}),
    }
    return [*lines, {"type": "run_end", **ids, "ended_at": at + seconds, **end}]


def append(folder, at, lines, ensure_ascii=False):
    """To the files of the day of `at`."""
    folder.mkdir(exist_ok=True)
    for line in lines:
        name = layout.file_name("runs" if "type" in line else "tools", layout.day_of(at))
        text = json.dumps({"v": 1, **line}, separators=(",", ":"), ensure_ascii=ensure_ascii)
        with (folder / name).open("ab") as file:
            file.write(text.encode("utf-8", "backslashreplace") + b"\n")


def add_run(folder, run_id, at, *arguments, **options):
    append(folder, at, run_lines(run_id, at, *arguments, **options))


def rows(printed):
    return [json.loads(line) for line in printed.out.splitlines()]
