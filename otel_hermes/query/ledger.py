"""What one run spent. Each request counts once, for its own model."""

from __future__ import annotations

from otel_hermes.model.kinds import RunLine
from otel_hermes.model.requests import AuxiliaryRequest, Request
from otel_hermes.model.runs import RunEnd, RunStart, Totals
from otel_hermes.model.usage import Spending, Usage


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
        self._entries: dict[tuple[str | None, str | None], Entry] = {}
        self.is_replay = self._has_priced_request = False
        #: The models that were asked for the answer, and whether each reported any tokens.
        self._models: dict[str, bool] = {}
        self._totals: Totals | None = None

    def add(self, line: RunLine) -> None:
        if isinstance(line, Request):
            if not self.is_replay or line.usage.total_tokens:  # an offline replay uses none
                self._add_request(line)
        elif isinstance(line, RunStart):
            self.is_replay = line.kind == "replay"
        elif isinstance(line, RunEnd):
            self._totals = line.metadata

    def entries(self) -> list[Entry]:
        rest = self._totals and self._what_no_request_holds(self._totals)
        return [*self._entries.values(), *([rest] if rest else [])]

    def _add_request(self, request: Request) -> None:
        used_tokens, name = bool(request.usage.total_tokens), request.model or "unknown"
        model = name if request.model or used_tokens else None
        task = request.task if isinstance(request, AuxiliaryRequest) else None
        if (entry := self._entries.get((model, task))) is None:
            entry = self._entries[model, task] = Entry(model=model, task=task)
        entry.requests += 1
        entry.errors += bool(request.error_type)
        entry.add(request.usage, request.estimated_cost_usd, request.billed_cost_usd)
        if not isinstance(request, AuxiliaryRequest) or request.for_answer:
            self._models[name] = self._models.get(name) or used_tokens
            self._has_priced_request |= request.estimated_cost_usd is not None

    def _what_no_request_holds(self, totals: Totals) -> Entry | None:
        if self.is_replay:
            return None
        spenders = " + ".join(model for model, used_tokens in self._models.items() if used_tokens)
        rest = Entry(model=spenders or totals.model or "unknown")
        cost = None if self._has_priced_request else totals.estimated_cost_usd
        if not spenders and (totals.total_tokens or not self._entries):
            # A Codex app-server run has no requests on record, and an imported one none with usage.
            rest.add(totals, cost, totals.billed_cost_usd)
        elif cost is not None:
            # Logs of 0.1.0 have a cost for the whole run only, which cannot be split between models.
            rest.add(Usage(), cost, None)
        else:
            return None
        return rest
