"""Who asked for a stored run. The database knows one user for a whole session."""

from __future__ import annotations

import contextlib
import re

from otel_hermes.content.arguments import parse_arguments
from otel_hermes.hermes import prompts
from otel_hermes.hermes.origins import CRON_SESSION
from otel_hermes.hermes.stored.conversations import Conversation
from otel_hermes.model.runs import RunStart

#: A name this long that the prompt holds too is taken for the prompt's head.
_LONG_NAME = 25
#: In a session that several people share, the gateway puts this before each message.
_SPEAKER = re.compile(r"^\[[^\n]{1,200}?\] ", re.MULTILINE)


def describe(start: RunStart, conversation: Conversation) -> None:
    """Sets `origin` and `own_prompt`. A subagent acts for whoever asked for its parent."""
    asked = start.prompt
    while conversation.parent:
        asked = conversation.delegation.run.prompt if conversation.delegation else None
        conversation = conversation.parent
    session, origin = conversation.sessions[0], start.origin
    sender = parse_arguments(session.origin_json or "") or {}
    for name in ("user_id", "user_name", "chat_id", "chat_type"):
        if value := getattr(session, name, None) or sender.get(name):
            setattr(origin, name, str(value))
    if origin.chat_type != "dm" and _is_anothers(asked, conversation):
        origin.user_id = origin.user_name = None
    if session.source == "cron" and (found := CRON_SESSION.fullmatch(session.id)):
        origin.job_id, origin.job_name = found[1], _job_name(conversation)
    with contextlib.suppress(ImportError):  # a skill's words are read by Hermes, which may not be here
        skills, own_prompt = prompts.unwrap(asked or "", session.source == "cron")
        origin.skills, start.own_prompt = skills or None, own_prompt if start.kind == "user" else None


def _is_anothers(prompt: str | None, conversation: Conversation) -> bool:
    """Whether it is from someone other than the user who began the session."""
    opening = conversation.runs[0].prompt if conversation.runs else None
    first, speakers = (set(_SPEAKER.findall(each or "")) for each in (opening, prompt))
    return bool(first and speakers) and first.isdisjoint(speakers)


def _job_name(conversation: Conversation) -> str | None:
    """From the title, "NAME · TIME". A job with no name is named after its prompt, and that is content."""
    name = (conversation.sessions[-1].title or "").rpartition(" · ")[0]
    prompt = " ".join(" ".join(run.prompt or "" for run in conversation.runs[:1]).split())
    is_from_prompt = prompt.endswith(name) or (len(name) >= _LONG_NAME and name in prompt)
    return None if is_from_prompt else name
