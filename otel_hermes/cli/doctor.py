"""`doctor`: why nothing is being recorded, and how to fix it."""

from __future__ import annotations

import argparse
import contextlib
import sys

from otel_hermes import doctor
from otel_hermes.cli import output
from otel_hermes.cli.output import text

_STYLES = {"ok": "green", "note": "yellow", "FAIL": "bold red"}


def run(options: argparse.Namespace) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # importing Hermes can print
        findings = list(doctor.examine())
    failed = sum(finding.status == "FAIL" for finding in findings)
    if options.json:
        output.print_json({"ok": not failed, "checks": [finding._asdict() for finding in findings]})
        return int(bool(failed))
    console = output.console()
    for status, subject, detail, fix in findings:
        console.print(
            text(f"{status:5}", _STYLES[status]) + text(f"{subject}: ", "bold") + text(detail), soft_wrap=True
        )
        if fix:
            console.print(text(f"     fix: {fix}"), soft_wrap=True)
    console.print(text(f"{failed} of {len(findings)} checks failed." if failed else "All is well.", "bold"))
    return int(bool(failed))
