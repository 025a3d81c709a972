"""Who asked for a run: a chat's user, a cron job or a kanban task."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from otel_hermes.hermes import imports, prompts, text
from otel_hermes.model.runs import Origin, RunStart

#: An agent has each as `_<name>`, and a message as the context variable `HERMES_SESSION_<NAME>`.
_SENDER = ("user_id", "user_name", "chat_id", "chat_type")
CRON_SESSION = re.compile(r"cron_(.+)_\d{8}_\d{6}")
#: Hermes names a job that was given no name after this much of its prompt.
_DEFAULT_NAME_LENGTH = 50


def describe(start: RunStart, agent: Any, parent: RunStart | None, variables: Mapping[str, str]) -> None:
    """Sets `origin` and `own_prompt`. A subagent or a review acts for whoever asked for its parent."""
    job_id = _job_id(start)
    if parent:
        start.origin = replace(parent.origin)
        if job_id is None:  # else a tool runs a job, which is more than its caller's subagent
            return
    else:
        start.origin = _sender(agent, start.platform)
        # A worker is a CLI process of its own. A gateway has only inherited the variable.
        if start.platform in ("cli", None):
            start.origin.kanban_task = variables.get("HERMES_KANBAN_TASK", "").strip() or None
    start.origin.job_id, start.origin.job_name = job_id, None
    is_scheduled = start.platform == "cron" or start.kind == "replay"
    invoked, start.own_prompt = prompts.unwrap(start.prompt or "", is_scheduled)
    preloaded = prompts.skills_in(text.attribute(agent, "ephemeral_system_prompt") or "")
    start.origin.skills = list(dict.fromkeys([*preloaded, *invoked])) or None
    if job_id:
        _add_stored_job(start, job_id)


def _sender(agent: Any, platform: str | None) -> Origin:
    """The gateway keeps an agent for many messages, so the message's own word comes first."""
    built_for = {name: text.attribute(agent, f"_{name}") for name in _SENDER}
    sender = _message_in_hand(platform)
    # A message that had to wait its turn runs under the variables of the one before. But the gateway
    # builds a new agent whenever the sender changes.
    if not sender or (
        text.attribute(agent, "_gateway_session_key") and sender["user_id"] != built_for["user_id"]
    ):
        sender = built_for
    for id_name, detail in (("user_id", "user_name"), ("chat_id", "chat_type")):
        if sender[id_name] == built_for[id_name]:
            sender[detail] = sender[detail] or built_for[detail]
    return Origin(
        user_id=sender["user_id"],
        user_name=sender["user_name"],
        chat_id=None if platform == "api_server" else sender["chat_id"],  # there, the session's id
        chat_type=sender["chat_type"],
    )


def _message_in_hand(platform: str | None) -> dict[str, str | None] | None:
    """From Hermes' context variables. Its own reader falls back on the environment, which can be stale."""
    if (module := imports.loaded("gateway.session_context")) is None:
        return None

    def bound(name: str) -> str | None:
        variable = module._VAR_MAP.get(f"HERMES_SESSION_{name.upper()}")
        value = variable and variable.get()
        return str(value) if value and isinstance(value, str | int) else None

    if not (bound("user_id") or bound("chat_id")) or (platform and bound("platform") not in (platform, None)):
        return None
    return {name: bound(name) for name in _SENDER}


def _job_id(start: RunStart) -> str | None:
    if start.platform != "cron" or start.kind == "review":  # a review borrows its parent's session
        return None
    found = CRON_SESSION.fullmatch(start.session_id or "")
    return found[1] if found else None


def _add_stored_job(start: RunStart, job_id: str) -> None:
    """From Hermes' store, since a job can begin before plugins are loaded, or in a copy of the scheduler."""
    job = imports.load("cron.jobs").get_job(job_id) or {}
    name, prompt = str(job.get("name") or ""), str(job.get("prompt") or "")
    if (own_prompt := prompt.strip()) and own_prompt in (
        start.prompt or ""
    ):  # else it was edited since the job began
        start.own_prompt = own_prompt
    # The head of a prompt is content, and may end in the middle of a secret. A name is neither.
    # Once the prompt is edited, only the length tells: that of the cut, or one less for a space.
    is_cut = len(name) in (_DEFAULT_NAME_LENGTH, _DEFAULT_NAME_LENGTH - 1)
    if name and not is_cut and name != prompt[:_DEFAULT_NAME_LENGTH].strip():
        start.origin.job_name = name
