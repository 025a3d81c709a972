"""What differs between two logged runs. Ids, times and the order of finishing do not count."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from otel_hermes.base.printable import counted
from otel_hermes.model.calls import LoggedCall, full_outcome
from otel_hermes.query import alignment, diff_context
from otel_hermes.query.context import Contexts
from otel_hermes.query.diff_report import Report
from otel_hermes.query.diff_values import ABSENT, Change, changes, fingerprint
from otel_hermes.query.hermes_noise import Noise
from otel_hermes.query.runs import LoggedRun

_Item = TypeVar("_Item")


@dataclass
class Difference:
    """A call that only one run made, or that the two made differently. With no tool, the final answer."""

    tool: str | None
    seq_a: int | None
    seq_b: int | None
    changes: list[Change]
    #: The run ids of the two subagents, if it is theirs.
    subagent_a: str | None = None
    subagent_b: str | None = None

    @property
    def title(self) -> str:
        whose = f" of subagents {self.subagent_a} and {self.subagent_b}" if self.subagent_a else ""
        if self.tool is None:
            return f"the final answer{whose}"
        if self.seq_a is None or self.seq_b is None:
            seq, side = (self.seq_b, "second") if self.seq_a is None else (self.seq_a, "first")
            return f"call {seq} ({self.tool}){whose}, only in the {side} run"
        other = "" if self.seq_a == self.seq_b else f", which is call {self.seq_b} of the second run"
        return f"call {self.seq_a} ({self.tool}){whose}{other}"


@dataclass
class Comparison:
    a: str
    b: str
    calls: int
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: How many pairs of subagents were compared.
    subagents: int = 0
    #: In what the runs began with. Older pickles lack it, so its default must be on the class.
    context: Sequence[Change] = ()

    def report(self, whole: bool = False) -> list[str]:
        report = Report(whole)
        report.lines += [f"--- {self.a}", f"+++ {self.b}", *(f"Note: {note}." for note in self.notes)]
        if not self.differences:
            subagents = f" and {counted(self.subagents, 'subagent')}" if self.subagents else ""
            report.lines.append(f"No difference in {counted(self.calls, 'call')}{subagents}.")
        for index, difference in enumerate(self.differences):
            # The last is always shown: it is how the runs ended.
            if not report.is_full or difference is self.differences[-1]:
                opening = "Then" if index else "The runs part at"
                report.add_section(f"{opening} {difference.title}:", difference.changes)
                shown = index + 1
            elif difference is self.differences[-2]:
                report.lines += ["", report.fold(index + 1 - shown, "more difference")]
        for part, found in groupby(self.context, lambda change: re.split(r"\W", change.path)[0]):
            report.add_section(diff_context.TITLES[part], list(found))
        if report.has_folds:
            report.lines += ["", f"This is folded. `diff {self.a} {self.b}` shows all with --all."]
        return report.lines


class _Call(NamedTuple):
    """What is compared of a call. A field that either run's log withheld is None."""

    seq: int
    tool: str
    arguments: Any
    outcome: str
    result: Any

    def likeness(self) -> alignment.Likeness:
        asked = self.tool, fingerprint(self.arguments)
        return (asked, self.outcome, fingerprint(self.result)), asked, self.tool


def compare(a: LoggedRun, b: LoggedRun, contexts: Contexts | None = None) -> Comparison:
    """With `contexts`, also what the two began with."""
    runs = [*a.with_subagents(), *b.with_subagents()]
    calls = [call for run in runs for call in run.calls]
    comparer = _Comparer(
        Noise((call.name, call.args, call.result) for call in calls),
        {name for call in calls for name in call.omitted},
        both_real=not a.start.replay_of and not b.start.replay_of,
    )
    differences = list(comparer.differences(a, b))
    notes = []
    if comparer.withheld:
        notes.append(f"{' and '.join(sorted(comparer.withheld))} were not captured, and are not compared")
    for key, words in (("redacted", "redacted"), ("truncated", "cut")):
        if any(getattr(call, key) for call in calls):
            notes.append(f"some values were {words}, and may differ where the log cannot show it")
    if None not in (a.start.prompt, b.start.prompt) and a.start.prompt != b.start.prompt:
        notes.append("the prompts differ")
    pairs = [(a, b), *comparer.subagents]
    notes += [f"{run.run_id} is unfinished" for pair in pairs for run in pair if run.status == "unfinished"]
    context, lacking = diff_context.compare(contexts, pairs) if contexts else ([], [])
    count = len(comparer.in_order(a))
    return Comparison(a.run_id, b.run_id, count, differences, notes + lacking, len(pairs) - 1, context)


@dataclass
class _Comparer:
    noise: Noise
    withheld: set[str]
    #: A replay answers `execute_code` and `delegate_task` from the log, so it has none of the calls
    #: made from inside. Nor do its streams break.
    both_real: bool
    #: The pairs compared so far.
    subagents: list[tuple[LoggedRun, LoggedRun]] = field(default_factory=list)

    def differences(self, a: LoggedRun, b: LoggedRun, *subagent_ids: str) -> Iterator[Difference]:
        left, right = ([self._compared(call) for call in self.in_order(run)] for run in (a, b))
        for one, other in _paired(left, right, _Call.likeness):
            own = _call_changes(one, other)
            inner: list[Difference] = []
            if one and other and self.both_real:
                for x, y in self._paired_subagents(a, one.seq, b, other.seq):
                    if x and y:
                        self.subagents.append((x, y))
                        inner += self.differences(x, y, x.run_id, y.run_id)
                    else:
                        own += changes("subagent", *(run.run_id if run else ABSENT for run in (x, y)))
            tool = next(call.tool for call in (one, other) if call)
            seq_a, seq_b = (call.seq if call else None for call in (one, other))
            found = [Difference(tool, seq_a, seq_b, own, *subagent_ids)] if own else []
            # Cause before effect: the arguments, what the subagents did with them, and the result.
            yield from found + inner if own and own[0].path.startswith("arguments") else inner + found
        answers = (self.noise.masked(run.final_response) for run in (a, b))
        if _answers_compare(a, b) and (own := changes("final_response", *answers)):
            yield Difference(None, None, None, own, *subagent_ids)

    def in_order(self, run: LoggedRun) -> list[LoggedCall]:
        def place(call: LoggedCall) -> tuple[int, int]:
            parent = call.meta.get("parent_seq")
            return parent if type(parent) is int else call.meta["seq"], call.meta["seq"]

        cut = run.cut_seqs()
        calls = run.calls if self.both_real else [c for c in run.own_calls() if c.meta["seq"] not in cut]
        return sorted([*calls, *run.unfinished()], key=place)

    def _compared(self, call: LoggedCall) -> _Call:
        result = (call.error or None) if call.result is None else call.result
        return _Call(
            call.meta["seq"],
            call.name,
            None if "args" in self.withheld else self.noise.masked(call.raw_arguments or call.args),
            full_outcome(call),
            None if "result" in self.withheld else self.noise.result(call.name, result),
        )

    def _paired_subagents(
        self, a: LoggedRun, seq_a: int, b: LoggedRun, seq_b: int
    ) -> Iterator[tuple[LoggedRun | None, LoggedRun | None]]:
        """They start in no fixed order, so they pair by their goals, and then by their calls."""

        def likeness(run: LoggedRun) -> tuple[str, str]:
            goal = fingerprint(self.noise.masked(run.start.prompt))
            return goal + repr([self._compared(call).likeness()[0] for call in self.in_order(run)]), goal

        left, right = (
            sorted((child for child in run.subagents if child.start.parent_seq == seq), key=likeness)
            for run, seq in ((a, seq_a), (b, seq_b))
        )
        return _paired(left, right, likeness)


def _paired(
    left: list[_Item], right: list[_Item], likeness: Callable[[_Item], alignment.Likeness]
) -> Iterator[tuple[_Item | None, _Item | None]]:
    for i, j in alignment.pairs(list(map(likeness, left)), list(map(likeness, right))):
        yield None if i is None else left[i], None if j is None else right[j]


def _answers_compare(a: LoggedRun, b: LoggedRun) -> bool:
    """Not if one was withheld, nor between a run that ended early and its replay."""
    withheld = any(run.end and "final_response" in run.end.omitted for run in (a, b))
    return not withheld and not (a.cut_short and b.start.replay_of == a.run_id)


def _call_changes(a: _Call | None, b: _Call | None) -> list[Change]:
    if a is None or b is None:
        return changes("arguments", a.arguments if a else ABSENT, b.arguments if b else ABSENT)
    return [
        change
        for name in ("tool", "arguments", "outcome", "result")
        for change in changes(name, getattr(a, name), getattr(b, name))
    ]
