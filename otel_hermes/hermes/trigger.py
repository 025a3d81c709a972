"""The one point patched before any agent exists. It is apart from the table, which is slow to import."""

from otel_hermes.hermes.patching import Place

FIRST_AGENT = Place(
    "first agent",
    ("agent.tool_guardrails:ToolCallGuardrailController.__init__",),
    "the first run of each process is not recorded",
)
