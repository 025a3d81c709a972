"""Finds the lines that may mention a text, without parsing any. `filters.mentions` has the last word."""

from __future__ import annotations

import functools
import re
import threading
from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from otel_hermes.query.index.files import LogFile

#: What JSON has short escapes for, or cannot hold as it is.
_ESCAPED = re.compile(r'["\\/\x00-\x1f\ud800-\udfff]')
_PART_OF_A_NUMBER = re.compile(r"-?\d*\.?\d*(e[-+]?\d*)?|\+\d*")
_LONGEST_PIECE = 64
#: No character past this one has a case.
_CASED = 0x1F000


def stretches(log: LogFile, wanted: str) -> Iterator[tuple[int, int]]:
    """Where each such line begins and ends, in no order. `wanted` is casefolded."""
    if not (piece := max(_ESCAPED.split(wanted), key=len)[:_LONGEST_PIECE]):
        yield 0, log.content_size
        return
    in_any_text, beyond_ascii = _patterns(piece)
    blocks, reading = log.blocks(0), threading.Lock()

    def next_block() -> tuple[int, bytes] | None:
        with reading:
            return next(blocks, None)

    def search() -> array[int]:
        bounds = array("q")
        for offset, block in iter(next_block, None):
            for pattern in in_any_text + (beyond_ascii if beyond_ascii and not block.isascii() else []):
                position = 0
                while position < len(block) and (found := pattern.search(block, position)):
                    position = block.find(b"\n", found.start()) + 1 or len(block)
                    bounds.extend((offset + block.rfind(b"\n", 0, found.start()) + 1, offset + position))
        return bounds

    # RE2 releases the interpreter's lock, so one thread can search while the other reads.
    with ThreadPoolExecutor(1) as pool:
        helper = pool.submit(search)
        bounds = search() + helper.result()
    yield from zip(bounds[::2], bounds[1::2], strict=True)


@functools.lru_cache(maxsize=16)
def _patterns(piece: str) -> tuple[list[Any], list[Any]]:
    """They are kept apart because RE2 is fastest at one that begins with a literal."""
    import re2

    letters = set(piece)
    variants = [
        each
        for each in map(chr, range(_CASED))
        if (folded := each.casefold()) != each and not letters.isdisjoint(folded)
    ]
    escapes = sorted({each.encode("utf-16-be")[:2].hex() for each in (*letters, *variants, "\\")})
    in_any_text = ["(?i)" + re2.escape(piece), rf"\\u(?i:{'|'.join(escapes)})"]
    if _PART_OF_A_NUMBER.fullmatch(piece):  # Python spells these differently
        in_any_text.append(r"[:,\[ ]-?([0-9.]+[eE][-+]?[0-9]+[,\]} ]|0\.0000|[0-9]{17,}\.)")
    # RE2 folds no character into several, as "ß" into "ss".
    expanding = "".join(each for each in variants if len(each.casefold()) > 1)
    beyond_ascii = [f"[{expanding}]"] if expanding else []
    return [re2.compile(each.encode()) for each in in_any_text], [
        re2.compile(each.encode()) for each in beyond_ascii
    ]
