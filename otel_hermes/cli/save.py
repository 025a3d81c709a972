"""`save`: write a run to one file."""

from __future__ import annotations

import argparse
from pathlib import Path

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.base.printable import counted, one_line
from otel_hermes.cli import output, selecting
from otel_hermes.config import home
from otel_hermes.config.environment import Environment
from otel_hermes.log import layout, saved
from otel_hermes.log.source import Source
from otel_hermes.query import save

_HOLDS = {
    "all": "It holds all that the model saw, its system prompt and memory too: read it before you share it.",
    "arguments": "It holds the calls' arguments: read it before you share it.",
    "none": "It holds no prompts, arguments or results.",
}


def run(options: argparse.Namespace) -> int:
    source = selecting.require_log(options)
    path = _target(options.file, source)
    redactor = Environment(home.hermes_home(), home.dotenv()).redactor
    with selecting.progress(source):
        found = save.excerpt(source, options.run)
        try:
            saved.write(path, found.run.run_id, found.lines(redactor, options.capture))
        except OSError as error:
            raise Failure(f"cannot write {path}: {error.strerror or error}") from None
    run_id, subagents = found.run.run_id, len(list(found.run.with_subagents())) - 1
    if options.json:
        counts = {"subagents": subagents, "earlier_runs": len(found.earlier)}
        output.print_json({"run_id": run_id, "file": str(path), "capture": options.capture, **counts})
        return 0
    parts = [
        counted(count, what)
        for count, what in ((subagents, "subagent"), (len(found.earlier), "earlier run"))
        if count
    ]
    besides = f", with {' and '.join(parts)}," if parts else ""
    print(one_line(f"Saved run {run_id}{besides} to {options.file}."))
    print(_HOLDS[options.capture])
    return 0


def _target(typed: str, source: Source) -> Path:
    path = Path(typed).expanduser().resolve()
    if path.suffix.lower() in (".html", ".htm"):
        raise UsageError("this release cannot save a run as a web page; give a name such as run.jsonl")
    if typed == "-" or typed.endswith("/") or (path.exists() and not path.is_file()):
        raise UsageError(f"{typed} is not a file; give a name such as run.jsonl")
    if not path.parent.is_dir():
        raise UsageError(f"the folder {path.parent} does not exist")
    if layout.DAY_FILE.fullmatch(path.name):
        raise UsageError(f"{path.name} is a name of the log's own; give one such as run.jsonl")
    if path == source.path.resolve():
        raise UsageError(f"{typed} is the file that the run is read from; give another name")
    if path.parent in (source.path.resolve(), home.log_folder().resolve()):
        raise UsageError(f"in the log's folder, {path.name} would be read as more runs; save it elsewhere")
    return path
