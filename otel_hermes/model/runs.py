"""A run. It has two lines, so that one which never ends is on record, and one span."""

from typing import Annotated, Any, ClassVar

from msgspec import Struct, field
from msgspec.structs import asdict

from otel_hermes.model.fields import (
    ARGUMENTS,
    ERROR,
    ID_BYTES,
    LOOKUP_KEY,
    NAME,
    NAME_BYTES,
    OURS,
    Attribute,
    SpanType,
)
from otel_hermes.model.lines import Line
from otel_hermes.model.usage import Spending


def agent_name(start: "RunStart") -> str:
    return "hermes" if start.kind in ("user", "replay") else start.kind


def _messages(role: str, text: str | None, **more: Any) -> list[dict[str, Any]] | None:
    return None if text is None else [{"role": role, "parts": [{"type": "text", "content": text}], **more}]


def _input_messages(start: "RunStart") -> list[dict[str, Any]] | None:
    return _messages("user", start.prompt)


def _output_messages(end: "RunEnd") -> list[dict[str, Any]] | None:
    return _messages("assistant", end.final_response, finish_reason=end.metadata.finish_reason)


def _total_tokens(totals: "Totals") -> int | str:
    return "" if totals.total_tokens is None else totals.total_tokens


def _auxiliary(totals: "Totals") -> list[dict[str, Any]]:
    return [asdict(each) for each in totals.auxiliary]


class Origin(Struct, kw_only=True, omit_defaults=True):
    """Who asked for a run, and on whose behalf."""

    user_id: Annotated[str | None, ARGUMENTS, Attribute("user.id", max_bytes=ID_BYTES)] = None
    user_name: Annotated[str | None, Attribute("user.name", max_bytes=ID_BYTES)] = None
    chat_id: Annotated[str | None, ARGUMENTS, Attribute("hermes.chat.id", max_bytes=ID_BYTES)] = None
    chat_type: Annotated[str | None, NAME] = None
    job_id: Annotated[str | None, LOOKUP_KEY, Attribute("hermes.job.id", max_bytes=ID_BYTES)] = None
    job_name: Annotated[str | None, NAME, Attribute("hermes.job.name", max_bytes=ID_BYTES)] = None
    kanban_task: Annotated[str | None, LOOKUP_KEY, Attribute("hermes.kanban.task", max_bytes=ID_BYTES)] = None
    skills: Annotated[list[str] | None, NAME, Attribute("hermes.skills")] = None


class RunStart(Line, kw_only=True):
    type: Annotated[str | None, OURS] = "run_start"
    run_id: Annotated[str, OURS, Attribute("hermes.run.id")]
    started_at: float
    prompt: Annotated[str | None, Attribute("gen_ai.input.messages", _input_messages, as_json=True)] = None
    history_length: int = 0
    model: Annotated[str | None, NAME] = None
    provider: Annotated[str | None, OURS] = None
    api_mode: Annotated[str | None, OURS] = None
    platform: Annotated[str | None, OURS, Attribute("hermes.platform")] = None
    profile: Annotated[str | None, OURS, Attribute("hermes.profile")] = None
    session_id: Annotated[str | None, LOOKUP_KEY, Attribute("gen_ai.conversation.id", max_bytes=ID_BYTES)] = (
        None
    )
    cwd: Annotated[str | None, NAME] = None
    tools: Annotated[list[str] | None, OURS] = None
    max_iterations: int | float | None = None
    versions: Annotated[dict[str, str | None], OURS] = field(default_factory=dict)
    pid: int | None = None
    replay_of: Annotated[str | None, OURS, Attribute("hermes.run.replay_of")] = None
    kind: Annotated[str, OURS, Attribute("hermes.run.kind"), Attribute("gen_ai.agent.name", agent_name)] = (
        "user"
    )
    parent_run_id: Annotated[str | None, OURS] = None
    parent_seq: int | None = None
    trace_id: Annotated[str | None, OURS] = None
    span_id: Annotated[str | None, OURS] = None
    parent_span_id: Annotated[str | None, OURS] = None
    origin: Origin = field(default_factory=Origin)
    tags: Annotated[dict[str, str], NAME, Attribute("hermes.tag.", is_prefix=True)] = field(
        default_factory=dict
    )
    #: What was asked, where Hermes put words of its own around that in `prompt`, as for a cron job.
    own_prompt: str | None = None
    #: Whether it was rebuilt from Hermes' database.
    imported: bool = False

    @property
    def asked(self) -> str | None:
        return self.own_prompt or self.prompt


class AuxiliaryUse(Spending, kw_only=True):
    """What one auxiliary request used."""

    task: Annotated[str, LOOKUP_KEY] = ""
    model: Annotated[str | None, LOOKUP_KEY] = None
    error_type: Annotated[str | None, OURS] = None


class Totals(Spending, kw_only=True):
    """As things stood at the end of the run."""

    model: Annotated[str | None, LOOKUP_KEY, Attribute("gen_ai.request.model", max_bytes=NAME_BYTES)] = None
    provider: Annotated[str | None, OURS, Attribute("gen_ai.provider.name")] = None
    turns: Annotated[int | None, Attribute("hermes.run.turns")] = None
    total_tokens: Annotated[
        int | None, Attribute("hermes.run.total_tokens", _total_tokens, exported=False)
    ] = None
    estimated_cost_usd: Annotated[float | None, Attribute("hermes.run.cost_usd")] = None
    billed_cost_usd: Annotated[float | None, Attribute("hermes.run.billed_cost_usd")] = None
    finish_reason: Annotated[str | None, LOOKUP_KEY, Attribute("hermes.run.finish_reason")] = None
    duration_seconds: float | None = None
    run_id: Annotated[str | None, OURS] = None
    #: Compression can move a run to a new session.
    session_id: Annotated[
        str | None,
        LOOKUP_KEY,
        Attribute("hermes.run.last_session_id", lambda totals: totals.session_id or "", exported=False),
    ] = None
    trace_id: Annotated[str | None, OURS] = None
    #: Those that ended within the run. They are not in the counts above.
    auxiliary: Annotated[
        list[AuxiliaryUse], Attribute("hermes.run.auxiliary", _auxiliary, exported=False)
    ] = field(default_factory=list)


class RunEnd(Line, kw_only=True):
    type: Annotated[str | None, OURS] = "run_end"
    run_id: Annotated[str, OURS]
    ended_at: float
    duration_ms: float | None = None
    metadata: Totals = field(default_factory=Totals)
    #: How many of the model's own calls had each outcome.
    outcomes: Annotated[
        dict[str, int],
        OURS,
        Attribute("hermes.run.tool_calls", lambda end: sum(end.outcomes.values())),
        Attribute("hermes.run.tool_errors", lambda end: end.outcomes.get("error", 0)),
    ] = field(default_factory=dict)
    error_type: Annotated[str | None, OURS, Attribute("error.type", lambda end: end.error_type or None)] = (
        None
    )
    error: Annotated[str | None, ERROR] = None
    final_response: Annotated[
        str | None, Attribute("gen_ai.output.messages", _output_messages, as_json=True)
    ] = None
    trace_id: Annotated[str | None, OURS] = None


class FinishedRun(Struct):
    """What the run's span is made from."""

    span_type: ClassVar = SpanType("invoke_agent", "gen_ai.agent.name")

    start: RunStart
    end: RunEnd

    @property
    def started_at(self) -> float:
        return self.start.started_at

    @property
    def ended_at(self) -> float:
        return self.end.ended_at

    @property
    def duration_ms(self) -> float | None:
        return self.end.duration_ms

    @property
    def error(self) -> str | None:
        return self.end.error
