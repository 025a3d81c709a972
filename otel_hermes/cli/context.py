"""`context`: what one request gave the model to read."""

from __future__ import annotations

import argparse
import heapq
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from rich.console import Console

from otel_hermes.cli import output, selecting, unfolding
from otel_hermes.cli.output import text
from otel_hermes.content import wire
from otel_hermes.content.arguments import as_json
from otel_hermes.query import context_report, runs
from otel_hermes.query.context_changes import Change
from otel_hermes.query.context_report import ContextReport, Earlier
from otel_hermes.query.context_sizes import Size

_MOST_SCHEMAS, _MOST_MESSAGES, _MOST_CHANGES, _MOST_LINES = 5, 30, 12, 12
_KINDS = {"user": "user messages", "assistant": "assistant messages", "tool": "tool results"}
#: The shortest time for which providers keep a cached prompt.
_CACHE_LIFE_S = 300
#: No provider caches less.
_LEAST_CACHED_TOKENS = 1024
_tokens = attrgetter("estimated_tokens")


def run(options: argparse.Namespace) -> int:
    source = selecting.require_log(options)
    with selecting.progress(source):
        report = context_report.report(source, runs.load(source, options.run), options.turn)
    if options.json:
        output.print_json(report)
        return 0
    console = output.console()
    _print_head(report, console)
    if options.full:
        _print_whole(report, console)
    else:
        _print_sizes(report, console)
        _print_changes(report, console)
    return 0


def _print_head(report: ContextReport, console: Console) -> None:
    facts = [output.clock(report.started_at), report.model, report.api_mode]
    facts.append(report.error_type and f"failed ({report.error_type})")
    title = text(f"run {report.run_id}  turn {report.turn} of {report.turns}  ", "bold")
    console.print(title + text("  ".join(filter(None, facts))), soft_wrap=True)
    for label, names, style in (
        ("Missing from the log", report.missing, "bold red"),
        ("Redacted", report.redacted, "dim"),
        ("Cut in the log", report.truncated, "dim"),
    ):
        if names:
            more = f" and {len(names) - 20:,} more" * (len(names) > 20)
            output.paragraph(console, f"{label}: {', '.join(names[:20])}{more}", style)


def _print_sizes(report: ContextReport, console: Console) -> None:
    if report.sizes_scaled:
        note = f"Tokens are estimates, scaled to the provider's count of {report.usage.input_tokens:,}."
    else:
        note = "Tokens are estimates from the text's length alone."
    output.paragraph(console, note, "dim")
    total, kinds = sum(map(_tokens, report.sizes)) or 1, defaultdict[str, list[Size]](list)
    for size in report.sizes:
        other = "tool schemas" if size.part == "tools" else "system prompt"
        kinds[_KINDS.get(size.role, f"{size.role} messages") if size.role else other].append(size)

    def measures(sizes: list[Size]) -> list[Any]:
        tokens = sum(map(_tokens, sizes))
        characters = sum(size.characters for size in sizes)
        return [text(f"{characters:,}"), text(f"{tokens:,}"), text(f"{tokens / total:.0%}")]

    numbers = ("characters", "~tokens", "share")
    table = output.table("part", "count", *numbers, right=("count", *numbers))
    for kind, sizes in sorted(kinds.items(), key=lambda pair: -sum(map(_tokens, pair[1]))):
        table.add_row(text(kind), text(f"{len(sizes):,}"), *measures(sizes))
    console.print()
    console.print(table)
    if schemas := heapq.nlargest(_MOST_SCHEMAS, kinds["tool schemas"], _tokens):
        named = ", ".join(f"{size.name} ~{size.estimated_tokens:,}" for size in schemas)
        output.paragraph(console, f"Largest schemas: {named}", "dim")
    messages = [size for size in report.sizes if size.part == "messages"]
    table = output.table("message", "role", *numbers, "text", right=("message", *numbers), flexible="text")
    for size in sorted(heapq.nlargest(_MOST_MESSAGES, messages, _tokens), key=attrgetter("index")):
        words = " ".join(wire.text_of(report.messages[size.index or 0])[:300].split())
        about = ": ".join(filter(None, [size.name, words]))
        table.add_row(text(size.index), text(size.role), *measures([size]), text(about))
    console.print()
    console.print(table)
    if len(messages) > _MOST_MESSAGES:
        note = f"These are the largest {_MOST_MESSAGES} of {len(messages):,} messages; --json sizes all."
        output.paragraph(console, note, "dim")


def _print_changes(report: ContextReport, console: Console) -> None:
    console.print()
    if not (earlier := report.earlier):
        output.paragraph(console, f"No request before this one is on record. {_cache_use(report)}")
        return
    which = f"turn {earlier.turn}" + f" of run {earlier.run_id}" * (earlier.run_id != report.run_id)
    heading = f"Since {which}, {output.duration(earlier.seconds_before * 1000)} earlier"
    console.print(text(heading, "bold"), soft_wrap=True)
    described = list(_described(report.changes or [])) or [("nothing changed", [])]
    for summary, lines in described[:_MOST_CHANGES]:
        console.print(text(f"  {summary}"))
        for line in lines[:_MOST_LINES]:
            style = {"+": "green", "-": "red"}.get(line[:1])
            console.print(
                text(f"    {line[:1000]}", style or "dim"),
                no_wrap=not style,
                overflow=None if style else "ellipsis",
            )
        if len(lines) > _MOST_LINES:
            console.print(text(f"    and {len(lines) - _MOST_LINES:,} more lines; --json has all", "dim"))
    if len(described) > _MOST_CHANGES:
        console.print(text(f"  and {len(described) - _MOST_CHANGES:,} more; --json has all", "dim"))
    console.print()
    console.print(text("Cache", "bold"))
    output.paragraph(console, f"{_cache_use(report)} {_cause_of_miss(report, earlier)}")


def _described(changes: list[Change]) -> Iterator[tuple[str, list[str]]]:
    """Neighbours that came or went together take one line."""

    def stretch(pair: tuple[int, Change]) -> Any:
        number, change = pair
        return (
            number
            if change.change == "changed"
            else (change.part, change.change, (change.index or 0) - number)
        )

    for _, group in groupby(enumerate(changes), stretch):
        first, *others = (change for _, change in group)
        if first.part == "system":
            what = "the system prompt"
        elif first.part == "tools":
            what = "the schema of " + ", ".join(each.name or "" for each in (first, *others))
        else:
            what = (
                f"messages {first.index} to {others[-1].index}"
                if others
                else f"message {first.index} ({first.name})"
            )
        yield f"{first.change} {what}", first.lines


def _cache_use(report: ContextReport) -> str:
    read, total = report.usage.cache_read_tokens, report.usage.input_tokens
    if read is None or total is None:
        return "The provider reported no cache use."
    return f"The provider read {read:,} of {total:,} input tokens from its cache."


def _cause_of_miss(report: ContextReport, earlier: Earlier) -> str:
    if (miss := report.cache_miss) is None:
        return "Where the miss began cannot be told, since pieces are missing from the log."
    if miss.part == "model":
        return (
            f"The miss began at the start: the request before went to another model or API ({earlier.model})."
        )
    place = {
        "tools": "The miss began in the tool schemas, which changed",
        "system": f"The miss began at line {miss.line} of the system prompt, which changed",
        "messages": f"The miss began at message {miss.index}, where the history changed",
        "end": f"Nothing that was sent before has changed, and the miss began with message {miss.index}",
    }[miss.part]
    reusable, read = miss.estimated_tokens_before, report.usage.cache_read_tokens
    said = f"{place}; about {reusable:,} tokens come before that."
    if read is None or read >= reusable / 2 or reusable < _LEAST_CACHED_TOKENS:
        return said
    if miss.part == "end":
        said = f"Nothing that was sent before has changed, so about {reusable:,} tokens could have been read."
    if earlier.seconds_before > _CACHE_LIFE_S:
        return f"{said} The cache has probably expired: many providers keep one for 5 minutes."
    return f"{said} The provider read far fewer, for a reason that is not in the request's text."


def _print_whole(report: ContextReport, console: Console) -> None:
    if report.system is not None:
        output.section(console, "system prompt", report.system)
    for number, schema in enumerate(report.tools):
        if schema is not None:
            output.section(console, f"schema {number}: {wire.tool_name(schema)}", unfolding.laid_out(schema))
    for number, message in enumerate(report.messages):
        if message is not None:
            title = f"message {number}: {wire.role_of(message)}"
            title += "".join(f", result of {each.call_id}" for each in wire.results_in(message))
            output.section(console, title, "\n".join(filter(None, _words_in(message))) or as_json(message))


def _words_in(message: Any) -> Iterator[str]:
    if isinstance(message, dict) and (thought := wire.text_of(message.get("reasoning_content")).strip()):
        yield f"reasoning: {thought}"
    yield wire.text_of(message)
    for call_id, name, arguments in wire.calls_in(message):
        yield f"call {call_id}: {name} {arguments if isinstance(arguments, str) else as_json(arguments)}"
