"""What the verdicts' rules name and quote is still in the installed Hermes."""

import fnmatch
import re

import pytest
from support.homes import HERMES, RELEASE

from otel_hermes.hermes.verdicts.conditions import Says
from otel_hermes.hermes.verdicts.rules import BATCH_TOOLS, RULES

pytestmark = [pytest.mark.slow, pytest.mark.skipif(RELEASE < (0, 19), reason="older releases cannot change")]

#: Tools, and the beginnings of wordings and values, that only one of the two newest releases has.
ONLY_IN_0_19 = (
    *("cronjob", "ha_call_service", "process"),
    *("Service domain '", "The user cancelled", "The user did not provide", "[oneshot mode"),
)
ONLY_AFTER_0_19 = (
    *("a2a_*", "browser_vault", "connectors__*", "connectors__execute", "cronjob_manage", "manage_catalog"),
    *("manage_connections", "message_agent", "mqtt_*", "process_manage", "setup_beat"),
    *("'{}, not a regular", "All peers failed", "Broad local file search", "Delegation budget"),
    *("Delivery to ", "DuckDuckGo search interrupted", "Extract timed out", "File search was interrupted"),
    *("MCP tool '", "MQTT ", "Peer '", "Project skill '", "The user did not approve", "browser-use exec"),
    *("execute_code refused", "output_path targets", "vision_analyze refused", "{} refused: "),
    *("{}' is essential", "{}guard did not finish"),
    *("code_declined", "deadline", "human_has_control", "origin_changed", "origin_mismatch", "save_declined"),
    *("payment_declined", "timed_out", "timeout_outcome_unknown", "undelivered", "unlock_cancelled"),
)
ABSENT = ONLY_AFTER_0_19 if RELEASE <= (0, 19) else ONLY_IN_0_19
SOURCES = (
    r"(tools|plugins|cron|acp_adapter)/|agent/(file_s|.*tool_exec)|gateway/run|.*oneshot|cli|model_tools"
)


@pytest.fixture(scope="module")
def source():
    """With the strings that continue on the next line joined."""
    files = [file for file in HERMES.files if file.suffix == ".py" and re.match(SOURCES, file.as_posix())]
    return re.sub(r"""["']\n\s*f?["']""", "", "\n".join(file.read_text() for file in files))


def test_the_tools_exist(source):
    import model_tools  # noqa: F401
    from tools.registry import registry

    registered = registry.get_all_tool_names()
    named = {*BATCH_TOOLS, *(tool for rule in RULES for tool in rule.tools)}
    # These are in no registry until they are configured, or are answered by the agent itself.
    unregistered = {
        "brv_*",
        "a2a_*",
        "mcp_*",
        "connectors__*",
        "connectors__execute",
        "tool_call",
        "message_agent",
    }
    gone = [tool for tool in named - unregistered if not fnmatch.filter(registered, tool)]
    gone += [tool for tool in named & unregistered if f'"{tool}"'.replace('*"', "") not in source]
    assert sorted(set(gone) - set(ABSENT)) == []


def test_the_wordings_and_values_are_hermes_own(source):
    gone = set()
    for condition in (condition for rule in RULES for condition in rule.conditions.values()):
        for wording in condition.wordings if isinstance(condition, Says) else ():
            if not all(piece.strip() in source for piece in re.split(r"\{.*?\}", wording)):
                gone.add(wording)
        for value in getattr(condition, "__self__", ()):
            if isinstance(value, str) and f'"{value}"' not in source:
                gone.add(value)
    assert sorted(each for each in gone if not each.startswith(ABSENT)) == []
