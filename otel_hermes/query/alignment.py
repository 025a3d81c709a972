"""Lines up two sequences, in time and memory close to their length."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import zip_longest

from rapidfuzz.distance import Indel, Levenshtein

#: Up to this many edits apart, the closest alignment is found. Its cost is this times the length.
_MOST_EDITS = 2500
#: Where to cut is judged from a sample of places, or from all if too few in the sample will do.
_SAMPLED_PLACES, _ENOUGH_PLACES = 1000, 15

#: Positions in the first sequence, and the positions in the second that stand in their place.
Gap = tuple[range, range]
#: The keys by which an item is like another, from the closest likeness to the loosest.
Likeness = tuple[Hashable, ...]
#: A position in each sequence, or None in the one that lacks the item.
Pair = tuple[int | None, int | None]


def gaps(a: Iterable[Hashable], b: Iterable[Hashable]) -> list[Gap]:
    """The stretches that differ, in order. All that lies between them is equal."""
    # RapidFuzz takes items with equal hashes to be equal, which is true of small numbers.
    numbers: dict[Hashable, int] = {}
    x, y = ([numbers.setdefault(item, len(numbers)) for item in items] for items in (a, b))
    found: list[Gap] = []
    for left, right in _gaps(x, y, 0, 0):
        if found and (found[-1][0].stop, found[-1][1].stop) == (left.start, right.start):
            before = found.pop()
            left, right = range(before[0].start, left.stop), range(before[1].start, right.stop)
        found.append((left, right))
    return found


def pairs(a: Sequence[Likeness], b: Sequence[Likeness]) -> Iterator[Pair]:
    """Every position of both, in order. Items pair by their closest likeness, and the rest as they come."""
    return _pairs(a, b, range(len(a)), range(len(b)), 0)


def _pairs(
    a: Sequence[Likeness], b: Sequence[Likeness], left: range, right: range, level: int
) -> Iterator[Pair]:
    if not left or not right or len(left) == 1 == len(right) or level == len(a[0]):
        yield from zip_longest(left, right)
        return
    # The looser keys go along, so that one equal item does not pull many similar ones out of step.
    keys = [
        [key for index in places for key in enumerate(items[index][level:])]
        for items, places in ((a, left), (b, right))
    ]
    width = len(a[0]) - level
    next_a = next_b = 0
    for at_a, at_b, size in _between(gaps(*keys), len(left) * width):
        for offset in range(-at_a % width, size, width):
            i, j = (at_a + offset) // width, (at_b + offset) // width
            if i > next_a or j > next_b:
                yield from _pairs(a, b, left[next_a:i], right[next_b:j], level + 1)
            yield left[i], right[j]
            next_a, next_b = i + 1, j + 1
    yield from _pairs(a, b, left[next_a:], right[next_b:], level + 1)


def _between(found: list[Gap], length: int) -> Iterator[tuple[int, int, int]]:
    """The equal stretches: where each begins in both sequences, and its size."""
    at_a = at_b = 0
    for left, right in found:
        yield at_a, at_b, left.start - at_a
        at_a, at_b = left.stop, right.stop
    yield at_a, at_b, length - at_a


def _gaps(a: list[int], b: list[int], at_a: int, at_b: int) -> Iterator[Gap]:
    if a == b:
        return
    if set(a).isdisjoint(b):
        yield range(at_a, at_a + len(a)), range(at_b, at_b + len(b))
    elif min(len(a), len(b)) <= _MOST_EDITS or _are_close(a, b):
        # Levenshtein keeps a changed item in its place, even in a loop of equal ones. But it will
        # also replace a few equal items to save an edit, so Indel looks for those in what is left.
        for left, right in _unmatched(Levenshtein.editops(a, b, score_hint=64).as_matching_blocks(), 0, 0):
            x, y = a[left.start : left.stop], b[right.start : right.stop]
            i, j = at_a + left.start, at_b + right.start
            if set(x).isdisjoint(y):
                yield range(i, i + len(x)), range(j, j + len(y))
            else:
                yield from _unmatched(Indel.editops(x, y).as_matching_blocks(), i, j)
    else:
        i, j = _meeting_point(a, b)
        yield from _gaps(a[:i], b[:j], at_a, at_b)
        yield from _gaps(a[i:], b[j:], at_a + i, at_b + j)


def _are_close(a: list[int], b: list[int]) -> bool:
    return Levenshtein.distance(a, b, score_cutoff=_MOST_EDITS, score_hint=64) <= _MOST_EDITS


def _unmatched(blocks: Iterable[Iterable[int]], at_a: int, at_b: int) -> Iterator[Gap]:
    end_a = end_b = 0
    for i, j, size in blocks:
        if i > end_a or j > end_b:
            yield range(at_a + end_a, at_a + i), range(at_b + end_b, at_b + j)
        end_a, end_b = i + size, j + size


def _meeting_point(a: Sequence[int], b: Sequence[int]) -> tuple[int, int]:
    """Where to cut both in two: at an item near the middle that each has once, else in the middle."""
    in_a, in_b = Counter(a), Counter(b)
    middle = range(len(a) // 8 + 1, len(a) * 7 // 8)
    for step in (len(middle) // _SAMPLED_PLACES + 1, 1):
        places = [i for i in middle[::step] if in_a[a[i]] == 1 == in_b.get(a[i])]
        if len(places) >= _ENOUGH_PLACES:
            break
    if not places:
        return len(a) // 2, len(b) // 2
    wanted = {a[i] for i in places}
    in_second = {item: j for j, item in enumerate(b) if item in wanted}
    # The median shift, so that an item which has moved does not decide.
    places.sort(key=lambda i: in_second[a[i]] - i)
    i = places[len(places) // 2]
    return i, in_second[a[i]]
