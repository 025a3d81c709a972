"""Writes runs that are too long or too many to play through Hermes."""

import json

_AT, _DAY = 1796083200.0, "2026-12-01"


def write_run(folder, run_id, calls, answer="done", **start):
    """Each call is its tool, arguments and result. Returns the run's id."""
    ids = {"v": 1, "run_id": run_id, "trace_id": start.pop("trace_id", f"trace-of-{run_id}")}
    times = {"started_at": _AT, "ended_at": _AT + 1}
    runs, tools = [{**ids, "type": "run_start", "started_at": _AT, "prompt": "Go.", **start}], []
    for seq, (name, arguments, result) in enumerate(calls):
        asked = {"seq": seq, "id": f"{run_id}-{seq}", "name": name, "arguments": json.dumps(arguments)}
        runs.append({**ids, "type": "model", "turn": seq + 1, **times, "calls": [asked]})
        done = {"name": name, "args": arguments, "result": result, "outcome": "success"}
        tools.append({"v": 1, **done, **times, "meta": {**ids, "seq": seq}})
    end = {"ended_at": _AT + 1, "metadata": {"finish_reason": "stop"}, "final_response": answer}
    runs.append({**ids, "type": "run_end", **end})
    folder.mkdir(exist_ok=True)
    for kind, lines in (("runs", runs), ("tools", tools)):
        with open(folder / f"{kind}-{_DAY}.jsonl", "a") as file:
            file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    return run_id
