"""The changed lines of two texts."""

from __future__ import annotations

from otel_hermes.query.alignment import Gap, gaps


def changed_lines(a: str, b: str, context: int = 1) -> list[str]:
    """A unified diff, empty for equal texts. Each line begins with `- `, `+ `, two blanks or `@@`.

    A diff of only two lines has no `@@` heading.
    """
    old, new = a.split("\n"), b.split("\n")
    lines: list[str] = []
    for hunk in _hunks(gaps(old, new), context):
        (first_old, first_new), (last_old, last_new) = hunk[0], hunk[-1]
        before, after = min(context, first_old.start), min(context, len(old) - last_old.stop)
        at, end = first_old.start - before, last_old.stop + after
        lines.append(f"@@ -{_extent(at, end)} +{_extent(first_new.start - before, last_new.stop + after)} @@")
        for removed, added in hunk:
            lines += ["  " + line for line in old[at : removed.start]]
            lines += ["- " + old[index] for index in removed]
            lines += ["+ " + new[index] for index in added]
            at = removed.stop
        lines += ["  " + line for line in old[at:end]]
    return lines[1:] if len(lines) == 3 else lines


def _hunks(found: list[Gap], context: int) -> list[list[Gap]]:
    hunks: list[list[Gap]] = []
    for gap in found:
        if hunks and gap[0].start - hunks[-1][-1][0].stop <= 2 * context:
            hunks[-1].append(gap)
        else:
            hunks.append([gap])
    return hunks


def _extent(start: int, stop: int) -> str:
    size = stop - start
    return str(start + 1) if size == 1 else f"{start + bool(size)},{size}"
