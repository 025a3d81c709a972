"""What one run spent. Each request counts once, for its own model."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from msgspec.structs import astuple

from otel_hermes.model.kinds import RunLine
from otel_hermes.model.requests import AuxiliaryRequest, ModelRequest
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.model.usage import Spending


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
        if type(line) is ModelRequest or type(line) is AuxiliaryRequest:
            used_tokens = line.usage.total_tokens
            if used_tokens or not self.is_replay:  # an offline replay uses none
                model = line.model or ("unknown" if used_tokens else None)
                key = (
                    (model, line.task, line.for_answer)
                    if type(line) is AuxiliaryRequest
                    else (model, None, True)
                )
                costs = line.estimated_cost_usd, line.billed_cost_usd
                self._requests[key].append(astuple(line.usage) + costs + (line.error_type,))
        elif type(line) is RunStart:
            self.is_replay = line.kind == "replay"
        elif type(line) is RunEnd:
            self._totals = line.metadata

    def entries(self) -> list[Entry]:
        entries, for_answer = [], []
        for (model, task, is_for_answer), requests in self._requests.items():
            *columns, errors = zip(*requests, strict=True)
            entry = Entry(model=model, task=task, requests=len(errors), errors=sum(map(bool, errors)))
            unknown = (None,) * len(requests)
            for name, column in zip(Spending.__struct_fields__, columns, strict=True):
                if column != unknown:
                    setattr(entry, name, sum(filter(None, column)))
            entries.append(entry)
            if is_for_answer:
                for_answer.append(entry)
        if self._totals and not self.is_replay:
            entries += _what_no_request_holds(self._totals, for_answer, is_all=not entries)
        return entries


def _what_no_request_holds(totals: Totals, for_answer: list[Entry], is_all: bool) -> list[Entry]:
    spenders, cost = {}, totals.estimated_cost_usd
    for each in for_answer:
        if each.total_tokens:
            spenders[str(each.model)] = True
        if each.estimated_cost_usd is not None:
            cost = None
    # A Codex app-server run has no requests on record, and an imported one none with usage.
    lacks_tokens = not spenders and (totals.total_tokens or is_all)
    # Logs of 0.1.0 have a cost for the whole run only, which cannot be split between models.
    if cost is None and not lacks_tokens:
        return []
    rest = Entry(model=" + ".join(spenders) or totals.model or "unknown", estimated_cost_usd=cost)
    if lacks_tokens:
        rest.add(totals, None, totals.billed_cost_usd)
    return [rest]
