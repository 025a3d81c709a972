"""How much content leaves the process."""

from typing import Literal, get_args

Capture = Literal["none", "arguments", "all"]
#: From the least to the most.
CAPTURES: tuple[Capture, ...] = get_args(Capture)


def includes(setting: Capture, needed: Capture) -> bool:
    return CAPTURES.index(setting) >= CAPTURES.index(needed)
