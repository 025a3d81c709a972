"""Tables of runs and of sessions, which fit the terminal."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from otel_hermes.cli import output, selecting
from otel_hermes.log.source import Source
from otel_hermes.model.runs import Origin

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_T = TypeVar("_T")
_ROWS_PER_TABLE = 1000
_RIGHT = ("took", "calls", "errors", "tokens", "cost", "runs", "failed")
#: What the last column is left, as long as there is another to drop.
_PROMPT_WIDTH = 20
WIDE = 110
#: The column of each order.
SORTED_BY = {"cost": "cost", "tokens": "tokens", "duration": "took"}


class Row(NamedTuple):
    cells: Mapping[str, Text]
    #: Printed below it, over the whole width.
    notes: Sequence[Text] = ()


def show(
    source: Source,
    options: argparse.Namespace,
    find: Callable[[int | None], Iterable[_T]],
    draw: Callable[[list[_T]], None],
) -> None:
    """`find` gives at least so many rows, if there are that many; or all."""
    limit, count = selecting.row_limit(options), 0
    with selecting.progress(source):
        found = iter(find(limit and limit + 1))
    shown = islice(found, limit)
    while True:
        with selecting.progress(source):
            if not (rows := list(islice(shown, _ROWS_PER_TABLE))):
                break
        count += len(rows)
        if options.json:
            for row in rows:
                output.print_json(row)
        else:
            draw(rows)
    if not count:
        selecting.say_none_found(source, options.otel_command)
    elif options.limit is None and next(found, None):
        output.say(
            f"These are the {'latest' if options.sort == 'time' else 'top'} {limit}; --limit 0 prints all."
        )


def draw(console: Console, rows: Sequence[Row], dispensable: Sequence[str], order: str) -> None:
    """Empty columns are left out. Of `dispensable`, the last has the first claim to room."""
    from rich.segment import Segments

    widths = {
        heading: max(len(heading), *(row.cells[heading].cell_len for row in rows)) + 1
        for heading in rows[0].cells
        if heading == "prompt" or any(row.cells[heading].plain for row in rows)
    }
    widths["prompt"] = _PROMPT_WIDTH
    optional = [
        each for each in dict.fromkeys(dispensable) if each in widths and each != SORTED_BY.get(order)
    ]
    room = console.width - sum(width for heading, width in widths.items() if heading not in optional)
    for heading in reversed(optional):
        if widths[heading] <= room:
            room -= widths[heading]
        else:
            del widths[heading]
    table = output.table(*widths, right=_RIGHT, flexible="prompt")
    for row in rows:
        table.add_row(*(row.cells[heading] for heading in widths))
    lines = console.render_lines(table, pad=False, new_lines=True)
    with console:  # one write
        for line, notes in zip(lines, [(), *(row.notes for row in rows)], strict=False):
            console.print(Segments(line), end="")
            for note in notes:
                console.print(note, no_wrap=True, overflow="ellipsis")


def who(console: Console, origin: Origin) -> Text:
    name = output.text(origin.job_name or origin.job_id or origin.user_name or origin.user_id)
    name.truncate(24 if console.width >= WIDE else 12)
    return name


def when(console: Console, epoch_seconds: float) -> str:
    clock = output.clock(epoch_seconds)
    return clock if console.width >= WIDE else clock[5:-3] or clock
