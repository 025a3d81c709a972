"""The words that Hermes puts around what was asked: a cron job's preamble, and preloaded skills."""

from __future__ import annotations

import re
from typing import NamedTuple

from otel_hermes.hermes import imports

_CRON_PREAMBLE = "[IMPORTANT: You are running as a scheduled cron job."
_INVOKED = "[IMPORTANT: The user has invoked the "
#: In a chat that several people share, the sender's name comes first.
_OPENING = re.compile(r"(?:\[[^\]\n]{1,200}\] )?(?=\[IMPORTANT: )")
_BANNER = re.compile(
    r"^\[IMPORTANT: The (?:"
    r'(?:user has invoked the |user launched this CLI session with the )?"(.{1,128}?)" skill'
    r"(?:, indicating| preloaded\.| is auto-loaded)"
    r"|user has invoked .{1,1000} skill bundle,.{1,300}\n\n(?:Bundle: .*\n)?Skills loaded: (.{1,1000}))",
    re.M,
)


class Unwrapped(NamedTuple):
    skills: list[str]
    #: None if the prompt is all the user's own, or the user's part cannot be told from the rest.
    own_prompt: str | None = None


def unwrap(prompt: str, is_scheduled: bool) -> Unwrapped:
    if not (opening := _OPENING.match(prompt)):
        return Unwrapped([])
    prompt = prompt[opening.end() :]
    if is_scheduled and _CRON_PREAMBLE in prompt:
        # What follows the preamble can quote another job's prompt, banners and all.
        head, _, rest = prompt.partition(_CRON_PREAMBLE)
        skills = skills_in(head)
        return Unwrapped(skills, rest.partition("]\n\n")[2].strip() or _as_commands(skills) or None)
    if (skills := skills_in(prompt)) and prompt.startswith(_INVOKED):
        words = imports.load("agent.skill_commands").extract_user_instruction_from_skill_message(prompt)
        return Unwrapped(skills, f"{_as_commands(skills)} {words or ''}".strip())
    return Unwrapped(skills)


def skills_in(text: str) -> list[str]:
    """Those that a banner announces, alone or in a bundle."""
    return [name for one, bundle in _BANNER.findall(text) for name in ([one] if one else bundle.split(", "))]


def _as_commands(skills: list[str]) -> str:
    return " ".join(f"/{name}" for name in skills)
