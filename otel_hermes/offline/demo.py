"""The demo's conversation. The model is scripted; Hermes and its tools are real."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from otel_hermes.offline import child
from otel_hermes.offline.model import CONTEXT_LENGTH, ScriptedModel, response
from otel_hermes.offline.scratch import Scratch

MODEL = "scripted-demo-model"
PROMPT = "Check today's orders and tell the team."
_FILES = {
    "orders.csv": "id,item,total\n1,lamp,40\n2,desk,250\n3,chair,-90\n",
    "README.md": "Orders arrive in orders.csv. No total may be negative.\n",
}
_POLICY = """
def register(ctx):
    def refuse_announcements(args=None, **_):
        if "@everyone" in str(args):
            return {"action": "block", "message": "Announcements need a person's approval."}

    ctx.register_hook("pre_tool_call", refuse_announcements)
"""
_TURNS: list[tuple[str | None, list[tuple[str, dict[str, str]]]]] = [
    ("I'll count them first.", [("terminal", {"command": "sleep 0.3; wc -l orders.csv"})]),
    (
        None,
        [
            ("read_file", {"path": "orders.csv"}),
            ("read_file", {"path": "README.md"}),
            ("read_file", {"path": "refunds.csv"}),
        ],
    ),
    (None, [("terminal", {"command": "echo '@everyone order 3 is wrong'"})]),
    ("Order 3 has a negative total. I found no refunds file, and I was not allowed to announce it.", []),
]


def prepare(place: Scratch) -> None:
    for name, content in _FILES.items():
        (place.work / name).write_text(content)
    policy = place.home / "plugins" / "demo-policy"
    policy.mkdir(parents=True)
    (policy / "plugin.yaml").write_text("name: demo-policy\n")
    (policy / "__init__.py").write_text(_POLICY)
    model = {"default": MODEL, "context_length": CONTEXT_LENGTH}
    place.configure({"model": model, "plugins": {"enabled": ["demo-policy"]}})


def play(_job: Any) -> dict[str, Any]:
    """Runs in the child."""
    from otel_hermes.config import environment, targets
    from otel_hermes.hermes import activation
    from otel_hermes.otel import flushing

    child.stay_offline()
    activation.activate()
    model = ScriptedModel(
        response(text, [(f"call_{turn}_{n}", name, json.dumps(args)) for n, (name, args) in enumerate(calls)])
        for turn, (text, calls) in enumerate(_TURNS)
    )
    result = model.new_agent(MODEL, enabled_toolsets=["terminal", "file"]).run_conversation(PROMPT)
    target = targets.target_for(environment.current(Path(os.environ["HERMES_HOME"]), {}), "traces")
    flushing.flush(patience_s=5)
    return {
        **{key: result[key] for key in ("final_response", "tool_call_log", "metadata", "content_segments")},
        "exported_to": target and str(target),
        "export_failed": flushing.spans_are_failing(),
    }
