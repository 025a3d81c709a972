"""`replay`: run Hermes again with tool calls answered from the log."""

from __future__ import annotations

import argparse
import dataclasses
import json
from pathlib import Path

from otel_hermes.base.errors import UsageError
from otel_hermes.cli import diff, output, selecting
from otel_hermes.replaying import replay_from


def run(options: argparse.Namespace) -> int:
    results = {seq: _read(Path(name).expanduser()) for seq, name in options.result}
    live = options.live or options.live_model is not None
    if results and not live:
        output.say(
            "Note: without --live the model's responses come from the log, so they cannot react to --result."
        )
    source = selecting.require_log(options)
    done = replay_from(
        source,
        options.run,
        live,
        options.live_model,
        results,
        True,
        lambda warning: output.say(f"Note: {warning}."),
    )
    if options.json:
        fields = ("run_id", "replay_of", "same", "divergence", "final_response", "warnings")
        differences = [dataclasses.asdict(each) for each in done.differences]
        output.print_json({**{name: getattr(done, name) for name in fields}, "differences": differences})
    else:
        diff.print_report(
            [f"Replayed {done.replay_of} as {done.run_id}; no tool ran.", *str(done).split("\n")]
        )
    return int(not done.same)


def _read(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 or UTF-16 text (byte {error.start})") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
