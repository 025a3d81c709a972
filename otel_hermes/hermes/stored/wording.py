"""The words that Hermes itself writes into a history. The database keeps no other sign of them."""

from __future__ import annotations

from otel_hermes.recording.calls import Verdict

_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:", "[PRIOR CONTEXT — ")
_AFTER_SUMMARY = (
    "[STILL IN PROGRESS — ",
    "[Your active task list was preserved",
    "Continue from the compressed conversation context above.",
)
ITERATION_LIMIT = "You've reached the maximum number of tool-calling iterations"
_NOTES = (
    ITERATION_LIMIT,
    "[OUT-OF-BAND USER MESSAGE",
    "You just executed tool calls but returned an empty response.",
    "Your previous turn indicated a tool call but none was included.",
)
#: How an answer that is Hermes' own begins, and the run's finish reason then.
_ENDINGS = {
    "(empty)": "empty",
    "Operation interrupted": "interrupted",
    "I stopped retrying ": "guardrail",
    "I apologize, but I encountered ": "error",
    "Your request was not processed.": "error",
    "This turn did not complete.": "error",
    "I reached the iteration limit": "max_iterations",
    "I ran out of steps for this turn": "max_iterations",
}
#: How the result of a call that never ran begins.
_NOT_RUN = {
    "[Tool execution cancelled": Verdict("skipped", "interrupted"),
    "[Tool execution skipped": Verdict("skipped", "interrupted"),
    "Skipped: another tool call in this turn": Verdict("skipped", "sibling"),
    "Skipped: other tool call in this response": Verdict("skipped", "sibling"),
    "Error: Invalid JSON arguments.": Verdict("error", "invalid_arguments"),
    "Tool call rejected: the tool name was empty.": Verdict("error", "unknown_tool"),
}


def is_summary(text: str) -> bool:
    return text.startswith(_SUMMARIES)


def is_from_compression(text: str) -> bool:
    return text.startswith(_SUMMARIES + _AFTER_SUMMARY)


def is_note(text: str) -> bool:
    """Whether a user's message is one that begins no run, such as a nudge to go on."""
    return text.startswith(_NOTES) or (text.startswith("[System: ") and text.rstrip().endswith("]"))


def ending(text: str) -> str | None:
    return next((reason for words, reason in _ENDINGS.items() if text.startswith(words)), None)


def why_not_run(tool: str, result: str) -> Verdict | None:
    if result.startswith(f"Tool '{tool}' does not exist."):
        return Verdict("error", "unknown_tool")
    return next((verdict for words, verdict in _NOT_RUN.items() if result.startswith(words)), None)
