"""Who asked for a stored run. The database knows one user for a whole session."""

from __future__ import annotations

import contextlib

from otel_hermes.content.arguments import parse_arguments
from otel_hermes.hermes import prompts
from otel_hermes.hermes.origins import CRON_SESSION
from otel_hermes.hermes.stored.conversations import Conversation
from otel_hermes.model.runs import RunStart

#: A name this long that the prompt holds too is taken for the prompt's head.
_LONG_NAME = 25


def describe(start: RunStart, conversation: Conversation) -> None:
    """Sets `origin` and `own_prompt`. A subagent acts for whoever asked for its parent."""
    while conversation.parent:
        conversation = conversation.parent
    session, origin = conversation.sessions[0], start.origin
    sender = parse_arguments(session.origin_json or "") or {}
    for name in ("user_id", "user_name", "chat_id", "chat_type"):
        if value := getattr(session, name, None) or sender.get(name):
            setattr(origin, name, str(value))
    if session.source == "cron" and (found := CRON_SESSION.fullmatch(session.id)):
        origin.job_id, origin.job_name = found[1], _job_name(conversation)
    with contextlib.suppress(ImportError):  # a skill's words are read by Hermes, which may not be here
        skills, start.own_prompt = prompts.unwrap(start.prompt or "", start.platform == "cron")
        origin.skills = skills or None


def _job_name(conversation: Conversation) -> str | None:
    """From the title, "NAME · TIME". A job with no name is named after its prompt, and that is content."""
    name = (conversation.sessions[-1].title or "").rpartition(" · ")[0]
    prompt = " ".join(" ".join(run.prompt or "" for run in conversation.runs[:1]).split())
    is_from_prompt = prompt.endswith(name) or (len(name) >= _LONG_NAME and name in prompt)
    return None if is_from_prompt else name
