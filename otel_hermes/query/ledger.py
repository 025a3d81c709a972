"""What one run spent. Each request counts once, for its own model."""

from __future__ import annotations

from collections import defaultdict
from operator import attrgetter
from typing import Any

from otel_hermes.model.kinds import RunLine
from otel_hermes.model.requests import AuxiliaryRequest, Request
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.model.usage import Spending, Usage

_figures = attrgetter(
    "error_type",
    *(f"usage.{name}" if name in Usage.__struct_fields__ else name for name in Spending.__struct_fields__),
)


class Entry(Spending, kw_only=True):
    #: None if Hermes found no model to ask.
    model: str | None
    #: None for the main loop.
    task: str | None = None
    requests: int = 0
    errors: int = 0


class Ledger:
    """Takes a run's start first, and then its other lines in any order."""

    def __init__(self) -> None:
        self.is_replay = False
        #: Each request's figures, by model, task and whether it was made for the answer.
        self._requests: defaultdict[tuple[str | None, str | None, bool], list[Any]] = defaultdict(list)
        self._totals: Totals | None = None

    def add(self, line: RunLine) -> None:
        if isinstance(line, Request):
            used_tokens = line.usage.total_tokens
            if used_tokens or not self.is_replay:  # an offline replay uses none
                model = line.model or ("unknown" if used_tokens else None)
                key = (
                    (model, line.task, line.for_answer)
                    if type(line) is AuxiliaryRequest
                    else (model, None, True)
                )
                self._requests[key].append(_figures(line))
        elif isinstance(line, RunStart):
            self.is_replay = line.kind == "replay"
        elif isinstance(line, RunEnd):
            self._totals = line.metadata

    def entries(self) -> list[Entry]:
        entries, for_answer = [], []
        for (model, task, is_for_answer), requests in self._requests.items():
            errors, *columns = zip(*requests, strict=True)
            sums = dict(zip(Spending.__struct_fields__, map(_sum, columns), strict=True))
            entry = Entry(model=model, task=task, requests=len(errors), errors=sum(map(bool, errors)), **sums)
            entries.append(entry)
            if is_for_answer:
                for_answer.append(entry)
        if self._totals and not self.is_replay:
            entries += _what_no_request_holds(self._totals, for_answer, is_all=not entries)
        return entries


def _sum(column: tuple[Any, ...]) -> Any:
    return None if column.count(None) == len(column) else sum(filter(None, column))


def _what_no_request_holds(totals: Totals, for_answer: list[Entry], is_all: bool) -> list[Entry]:
    spenders = " + ".join(dict.fromkeys(str(each.model) for each in for_answer if each.total_tokens))
    is_priced = any(each.estimated_cost_usd is not None for each in for_answer)
    cost = None if is_priced else totals.estimated_cost_usd
    rest = Entry(model=spenders or totals.model or "unknown", estimated_cost_usd=cost)
    if not spenders and (totals.total_tokens or is_all):
        # A Codex app-server run has no requests on record, and an imported one none with usage.
        rest.add(totals, None, totals.billed_cost_usd)
        return [rest]
    # Logs of 0.1.0 have a cost for the whole run only, which cannot be split between models.
    return [] if cost is None else [rest]
