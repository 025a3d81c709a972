"""`export`: send a logged run to the OTLP endpoint."""

from __future__ import annotations

import argparse

from otel_hermes.base.errors import Failure, UsageError
from otel_hermes.base.printable import one_line
from otel_hermes.cli import output, selecting
from otel_hermes.config import targets
from otel_hermes.config.environment import enter_hermes_environment
from otel_hermes.otel import logged
from otel_hermes.query import runs
from otel_hermes.query.trace import operations


def run(options: argparse.Namespace) -> int:
    source = selecting.require_log(options)
    with selecting.progress(source):
        found = runs.load(source, options.run)
    environment = enter_hermes_environment()
    if variable := targets.switched_off_by(environment.variables, "traces"):
        raise Failure(f"{variable} has switched export off")
    if (target := targets.target_for(environment, "traces")) is None:
        raise UsageError("no endpoint is set: try OTEL_HERMES_ENDPOINT=http://127.0.0.1:4318")
    count = logged.send(operations(found), target, environment)
    if options.json:
        output.print_json(
            {
                "run_id": found.run_id,
                "trace_id": found.start.trace_id,
                "spans": count,
                "endpoint": str(target),
            }
        )
    else:
        print(one_line(f"Sent {count} spans to {target} as trace {found.start.trace_id}"))
    return 0
