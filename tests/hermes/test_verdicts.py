"""A result is judged by its structure and by Hermes' own wording."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from otel_hermes.hermes import verdicts
from otel_hermes.hermes.verdicts import judge, judge_row, reading
from otel_hermes.hermes.verdicts.rules import RULES

OK, FAILED, EXIT_CODE = ("success", None), ("error", "tool_error"), ("error", "exit_code")
EXCEPTION, TIMEOUT, CANCELLED = ("error", "exception"), ("error", "timeout"), ("error", "cancelled")
GUARDRAIL, APPROVAL = ("blocked", "guardrail"), ("blocked", "approval")
MCP = "mcp__shop__order"


def error(text, **more):
    return {"error": text, **more}


def refused(text):
    return error(text, output="", exit_code=-1, status="blocked")


def wrapped(own, **more):
    return {"result": own if isinstance(own, str) else json.dumps(own, indent=1), **more}


def parts(*results):
    return {"results": list(results)}


#: A tool, its result as an object or as text, and the verdict.
ROWS = [
    # Data, and failures that are someone else's
    ("x", "Error: this is the first line of a file", OK),
    ("x", {"error": None, "failed": 0}, OK),
    ("x", {"content": '{"error": "boom"}'}, OK),
    ("x", {"lint": {"error": "E501"}}, OK),
    ("x", {"job": 7, "status": "failed"}, OK),
    ("x", {"job": 7, "status": "timeout"}, OK),
    ("x", {"task": 7, "status": "blocked"}, OK),
    ("x", {"staged": True, "outcome": "timed_out", "result": {"ok": False}}, OK),
    ("x", {"success": True, "error": "a warning"}, OK),
    ("x", '[{"error": "a row"}]', OK),
    ("x", {"_multimodal": True, "content": []}, OK),
    ("kanban_block", {"ok": True, "task_id": "t_1", "status": "blocked"}, OK),
    ("terminal", {"output": "[Command timed out after 5s]", "exit_code": 0, "error": None}, OK),
    # Any tool
    ("x", {"success": False}, FAILED),
    ("x", {"ok": False}, FAILED),
    ("x", {"isError": True}, FAILED),
    ("x", {"is_error": True}, FAILED),
    ("x", {"status": "error"}, FAILED),
    ("x", {"exit_code": 2}, EXIT_CODE),
    ("x", error({"code": 5}), FAILED),
    ("x", '{"error": "boom", "value": NaN}', FAILED),
    ("x", '\n {"error": "\\ud800"}', FAILED),
    ("x", '{"error": "boom"}\n\n[Hint: try again]', FAILED),
    ("x", error("BLOCKED by the firewall"), FAILED),
    ("x", error("Access denied: wrong password"), FAILED),
    ("x", error("[TOOL_ERROR] Tool execution failed: KeyError: 1"), EXCEPTION),
    ("x", error("Tool execution failed: ValueError: not a TimeoutError: 1"), EXCEPTION),
    ("x", error("Memory tool 'x' failed: boom"), EXCEPTION),
    ("x", error("[TOOL_ERROR] Tool execution failed: TimeoutError: "), TIMEOUT),
    ("x", error("too slow", status="timeout"), TIMEOUT),
    ("x", error("Tool execution cancelled by user interrupt", status="cancelled"), CANCELLED),
    ("x", {"approved": False, "status": "approval_required"}, APPROVAL),
    ("x", {"status": "blocked", "exit_code": -1}, APPROVAL),
    ("x", error("BLOCKED: User denied this potentially dangerous action"), APPROVAL),
    ("x", error("BLOCKED: Action timed out without user response."), APPROVAL),
    # Commands
    ("terminal", {"exit_code": 124, "output": ""}, EXIT_CODE),
    ("terminal", {"exit_code": 124, "output": "a\nb\n[Command timed out after 1s]"}, TIMEOUT),
    ("terminal", error("Command timed out after 5 seconds", exit_code=124, output=""), TIMEOUT),
    ("terminal", {"exit_code": 130, "output": ""}, EXIT_CODE),
    ("terminal", {"exit_code": 130, "output": "\n[Command interrupted]"}, CANCELLED),
    ("terminal", {"exit_code": 6, "exit_code_meaning": "Could not resolve host"}, EXIT_CODE),
    ("terminal", {"exit_code": 1, "exit_code_meaning": "Non-zero exit (often normal)"}, EXIT_CODE),
    ("terminal", {"exit_code": None, "error": None, "status": "yielded_to_background"}, OK),
    ("terminal", error("", exit_code=-1, status="pending_approval"), APPROVAL),
    ("terminal", refused("BLOCKED: this command matches the user-defined deny rule 'x'"), APPROVAL),
    ("terminal", refused("BLOCKED: Command timed out without user response."), APPROVAL),
    ("terminal", refused("BLOCKED (hardline): system shutdown."), GUARDRAIL),
    ("terminal", refused("BLOCKED: guessing. Do not pipe passwords to 'sudo -S' — this"), GUARDRAIL),
    ("terminal", refused("Blocked: workdir contains disallowed character '?'."), GUARDRAIL),
    (
        "terminal",
        error("Blocked: cannot restart or stop the gateway", exit_code=1, status="error"),
        GUARDRAIL,
    ),
    ("terminal", error("Foreground timeout 900s exceeds the maximum of 600s."), FAILED),
    ("execute_code", error("BLOCKED: execute_code script denied by user.", status="error"), APPROVAL),
    ("execute_code", error("⚠️ a\nscript. Asking the user for approval.\n", status="error"), APPROVAL),
    ("execute_code", error("BLOCKED: says its stderr", status="error", output=""), FAILED),
    ("execute_code", error("Script timed out after 1s", status="timeout", output=""), TIMEOUT),
    ("execute_code", {"status": "interrupted"}, CANCELLED),
    ("process", {"status": "exited", "exit_code": 2}, OK),
    ("process_manage", {"status": "already_exited", "exit_code": 1}, OK),
    ("process", {"status": "killed"}, OK),
    ("process", error("No process with ID p", status="not_found"), FAILED),
    ("process_manage", {"status": "timeout", "process_running": True}, TIMEOUT),
    ("process", {"status": "interrupted"}, CANCELLED),
    # Files
    ("read_file", error("File not found: Access denied: x"), FAILED),
    ("read_file", error("BLOCKED: You have read this exact file region 4 times in a row."), GUARDRAIL),
    ("read_file", {"success": False, "note": "'p' is a FIFO, not a regular file — reading it"}, GUARDRAIL),
    ("read_file", {"status": "unchanged", "dedup": True}, OK),
    ("write_file", {"bytes_written": 3, "lint": {"status": "error"}}, OK),
    ("write_file", error("Refusing to write to sensitive system path: /etc/x\nUse the"), GUARDRAIL),
    ("write_file", error("Cross-profile write blocked by soft guard: x belongs to"), GUARDRAIL),
    ("write_file", error("Edit approval denied by ACP client"), APPROVAL),
    ("write_file", error("BLOCKED: write to protected agent-instruction file(s) (SOUL.md)"), APPROVAL),
    ("patch", error("Apply phase failed (state):\n  • Failed to add k: Write denied: 'k' is"), GUARDRAIL),
    ("patch", error("Apply phase failed (state):\n  • No match. Near:\n1| a: Write denied: "), FAILED),
    ("search_files", {"total_count": 0, "truncated": True, "limit_reason": "search_timeout"}, TIMEOUT),
    ("search_files", error("File search was interrupted while waiting for another"), CANCELLED),
    # Memory and skills
    ("memory", {"success": True, "staged": True, "pending_id": "1"}, APPROVAL),
    ("memory", error("Memory write denied by user. The change was not saved.", success=False), APPROVAL),
    ("memory", error("Operation 2: Blocked: content matches threat pattern 'x'.", success=False), GUARDRAIL),
    ("memory", error("Memory at 2,100/2,200 chars.", success=False), FAILED),
    ("skill_manage", error("Security scan blocked this skill (dangerous):\n", success=False), GUARDRAIL),
    ("skill_manage", error("operations[0] (delete on 'a') failed: Refusing to delete 'a': it"), GUARDRAIL),
    ("skill_manage", error("No match. Did you mean:\nRefusing to delete a file"), FAILED),
    ("skill_view", error("Project skill 'a' is quarantined: the security scan", success=False), GUARDRAIL),
    ("brv_query", error("brv timed out after 10s"), TIMEOUT),
    # The web and media
    ("browser_navigate", error("Blocked: URL targets a private or internal address"), GUARDRAIL),
    ("browser_navigate", error("Blocked by website policy: 'a.test' matched rule"), GUARDRAIL),
    ("browser_navigate", error("net::ERR_BLOCKED_BY_CLIENT", success=False), FAILED),
    ("browser_click", error("Command timed out after 30 seconds", success=False), TIMEOUT),
    ("browser_click", error("Interrupted", success=False), CANCELLED),
    ("browser_exec", {"success": False, "exit_code": 1, "output": "Traceback"}, EXIT_CODE),
    ("browser_vault", error("Refused: current page origin", error_type="origin_mismatch"), GUARDRAIL),
    ("browser_vault", error("The user did not confirm", error_type="payment_declined"), APPROVAL),
    ("x_search", error("xAI x_search timed out after 180 seconds", success=False), TIMEOUT),
    ("web_extract", parts(error("404"), error(None, content="a page")), OK),
    ("web_extract", parts(error("404"), error("Scrape timed out after 60s")), FAILED),
    ("web_extract", parts(error("Scrape timed out after 60s")), TIMEOUT),
    ("web_extract", parts(*[error("Blocked: URL targets a private or internal network")] * 2), GUARDRAIL),
    ("vision_analyze", error("Error analyzing image: blocked: unsafe or private URL"), GUARDRAIL),
    ("vision_analyze", error("Error analyzing image: Request timed out."), TIMEOUT),
    ("browser_vision", error("Error during vision analysis: Request timed out."), TIMEOUT),
    ("image_generate", error("Could not read source image: Access denied: .env cannot be read"), GUARDRAIL),
    ("video_generate", error("Timed out waiting", success=False, error_type="timeout"), TIMEOUT),
    ("image_generate", error("Krea job 1 was cancelled", success=False, error_type="cancelled"), CANCELLED),
    ("text_to_speech", error("output_path contains '..' traversal component: ../a"), GUARDRAIL),
    ("text_to_speech", error("TTS generation failed (a): TTS provider 'a' timed out after 9s"), TIMEOUT),
    # People and other agents
    ("clarify", {"question": "[user did not respond within 5m]", "user_response": "red"}, OK),
    ("clarify", {"user_response": "[user did not respond within 10m]"}, TIMEOUT),
    ("clarify", {"user_response": "The user cancelled. Use your best judgement to proceed."}, CANCELLED),
    ("clarify", {"user_response": "[clarify prompt could not be delivered]"}, FAILED),
    ("clarify", {"responses": [{"status": "skipped"}], "outcome": "submitted"}, OK),
    ("clarify", {"responses": [], "outcome": "timed_out"}, TIMEOUT),
    ("clarify", {"responses": [], "outcome": "cancelled"}, CANCELLED),
    ("clarify", {"responses": [], "outcome": "undelivered"}, FAILED),
    ("manage_connections", {"status": "settled", "settled_by": "all_resolved"}, OK),
    ("manage_connections", {"status": "settled", "settled_by": "deadline"}, TIMEOUT),
    ("manage_catalog", {"status": "settled", "settled_by": "interrupt"}, CANCELLED),
    ("manage_connections", {"connected": [], "timed_out": True}, TIMEOUT),
    ("delegate_task", {"status": "dispatched", "mode": "background"}, OK),
    ("delegate_task", {"status": "failed"}, FAILED),
    ("delegate_task", parts({"status": "failed"}), FAILED),
    ("delegate_task", parts({"status": "failed"}, {"status": "completed"}), OK),
    ("delegate_task", parts(error("Subagent timed out after 30s", status="timeout")), TIMEOUT),
    ("delegate_task", parts({"status": "interrupted", "summary": "so far"}), CANCELLED),
    ("delegate_task", error("Delegation depth limit reached (depth=1, max_spawn_depth=1)."), GUARDRAIL),
    ("message_agent", error("Delivery to b failed to start: its command needs terminal approval"), APPROVAL),
    ("cronjob", {"success": True, "job": {"last_status": "error"}}, OK),
    ("cronjob", {"success": True, "job": {"executed": True, "execution_success": True}}, OK),
    ("cronjob_manage", {"success": True, "job": {"executed": True, "execution_success": False}}, FAILED),
    ("cronjob", error("Blocked: prompt matches threat pattern 'x'.", success=False), GUARDRAIL),
    ("kanban_complete", error("worker is scoped to task t_1; refusing to mutate t_2."), GUARDRAIL),
    ("kanban_create", error("kanban_create refused: delegate_task child agents are not"), GUARDRAIL),
    ("kanban_attach_url", error("kanban_attach_url: failed to fetch a: Connection refused: 1"), FAILED),
    ("a2a_call", "Error: unknown agent 'b'.", FAILED),
    ("a2a_call", "[b · completed]\nError: says the peer", OK),
    # Devices and services
    ("computer_use", error("blocked key combo: ['cmd', 'q']"), GUARDRAIL),
    ("computer_use", error("A person is driving.", ok=False, code="human_has_control"), GUARDRAIL),
    ("computer_use", {"ok": False, "code": "timeout_outcome_unknown"}, TIMEOUT),
    ("computer_use", error("denied by user", action="click"), APPROVAL),
    ("ha_call_service", error("Service domain 'shell_command' is blocked for security."), GUARDRAIL),
    ("discord", error("Action 'pin' is disabled by config (discord.server_actions)."), GUARDRAIL),
    ("mqtt_subscribe_recent", error("MQTT subscribe acknowledgement timed out"), TIMEOUT),
    ("tool_call", error("'x' is not available in this session."), ("blocked", "scope")),
    ("tool_call", parts(error({"code": "INTERRUPTED"})), CANCELLED),
    ("connectors__execute", parts(error({"code": "TOOL_ERROR"}), {"response": 1}), OK),
    # MCP
    (MCP, error("no such order"), FAILED),
    (MCP, error("MCP call failed: TimeoutError: MCP call timed out after 2.0s"), TIMEOUT),
    (MCP, error("MCP call failed: McpError: no such order"), FAILED),
    (MCP, error("MCP call interrupted: user sent a new message"), CANCELLED),
    (MCP, error("The user did not approve running write-capable MCP tool 'order'"), APPROVAL),
    (MCP, wrapped({"status": "error"}), FAILED),
    (MCP, wrapped({"rows": ["x"] * 9000, "ok": False, "log": "x" * 9000}), FAILED),
    (MCP, wrapped('\n{"success" :\n false}\nMEDIA:/tmp/a.png'), FAILED),
    (MCP, wrapped("It went badly.", structuredContent={"success": False}), FAILED),
    ("mcp_shop_order", {"result": {"ok": False}}, FAILED),
    (MCP, wrapped({"ok": True, "rows": [{"ok": False, "status": "error"}]}), OK),
    (MCP, wrapped({"status": "failed", "error": "the job's", "exit_code": 1}), OK),
    (MCP, wrapped('{"status": "error"}\n{"status": "done"}'), OK),
    (MCP, wrapped('The file says {"ok": false}'), OK),
    ("mcp__shop__read_resource", wrapped({"ok": False}), OK),
]


@pytest.mark.parametrize(("tool", "result", "expected"), ROWS, ids=lambda value: str(value)[:50])
def test_a_result(tool, result, expected):
    assert judge(tool, result)[:2] == expected
    if isinstance(result, dict):
        assert judge(tool, json.dumps(result, ensure_ascii=False)) == judge(tool, result)


def test_every_rule_decides_a_row():
    def deciding(tool, fields):
        return next((rule for rule in RULES if rule.covers(tool) and rule.holds(fields)), None)

    used = {
        deciding(tool, fields)
        for tool, result, _ in ROWS
        for fields in reading.fields_of(result).get("results") or [reading.fields_of(result)]
    }
    assert [(rule.tools, *rule.conditions) for rule in RULES if rule not in used] == []


@pytest.mark.parametrize(
    ("tool", "result", "message"),
    [
        ("x", error("boom", message="other"), "boom"),
        ("x", error({"code": 5}), '{"code": 5}'),
        ("x", {"success": False, "message": "no"}, "no"),
        ("terminal", {"exit_code": 3}, "exit code 3"),
        ("cronjob", {"success": True, "job": {"execution_success": False, "execution_error": "no"}}, "no"),
        ("clarify", {"outcome": "undelivered", "notice": "no user"}, "no user"),
        ("web_extract", parts(error("404"), error("500")), "404"),
        (MCP, wrapped({"status": "error", "error": "no such order"}), "no such order"),
    ],
)
def test_the_message_is_the_tools_own(tool, result, message):
    assert judge(tool, json.dumps(result)).message == message


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("Error executing tool 'terminal': boom", EXCEPTION),
        ("Error executing tool 'terminal': timed out after 5.0s", TIMEOUT),
        ('{"output": "", "exit_code": 1}', OK),
        (
            '<untrusted_tool_result source="x">\nA warning.\n\n{"error": "boom"}\n</untrusted_tool_result>',
            FAILED,
        ),
    ],
)
def test_a_row_of_the_history(row, expected):
    assert judge_row("terminal", row, {"command": "grep a b"})[:2] == expected


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)
TOOLS = sorted({tool for tool, _, _ in ROWS})
KEYS = st.sampled_from(sorted({"results", "result", *(name for rule in RULES for name in rule.conditions)}))


@given(st.sampled_from(TOOLS), st.dictionaries(KEYS, ANY_JSON, max_size=4), ANY_JSON)
@example("mcp__shop__order", {"result": {}, "error": 1}, None)
def test_any_result_gets_one_verdict_as_text_and_as_an_object(tool, result, arguments):
    verdict = judge(tool, json.dumps(result), arguments)
    assert (verdict.outcome == "success") == (verdict.error_type is None)
    assert verdict[:2] == judge(tool, result, arguments)[:2]


@pytest.mark.parametrize("status", verdicts.ORDINARY_STATUSES)
def test_no_rule_minds_what_is_passed_as_ordinary(status):
    for name, value in verdicts.ORDINARY.items():
        assert {judge(tool, {name: value, "status": status})[:2] for tool in TOOLS} == {OK}


def test_data_never_decides():
    for tool, result, _ in ROWS:
        data = {"data": result, "output": json.dumps(result), "content": json.dumps(result)}
        assert judge(tool, json.dumps(data))[:2] == OK
