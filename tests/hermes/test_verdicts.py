"""A result is judged by its structure."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_hermes.hermes.verdicts import judge

SUCCESSES = [
    ("x", "Error: this is the first line of a file"),
    ("x", '{"error": null, "failed": 0}'),
    ("x", '{"content": "{\\"error\\": \\"boom\\"}"}'),
    ("x", '{"lint": {"error": "E501"}}'),
    ("x", '{"job": 7, "status": "failed"}'),
    ("x", '{"task": 7, "status": "blocked"}'),
    ("x", '{"success": true, "error": "a warning"}'),
    ("x", '[{"error": "a row"}]'),
    ("x", {"_multimodal": True, "content": []}),
    ("terminal", '{"exit_code": 1, "error": null, "exit_code_meaning": "No matches found (not an error)"}'),
    ("process", '{"status": "exited", "exit_code": 2}'),
    ("web_extract", '{"results": [{"error": "404"}, {"content": "a page", "error": null}]}'),
]
FAILURES = [
    ("x", '{"success": false}', "error", "tool_error"),
    ("x", '{"error": {"code": 5}}', "error", "tool_error"),
    ("x", '{"error": "boom", "value": NaN}', "error", "tool_error"),
    ("x", '{"error": "\\ud800"}', "error", "tool_error"),
    ("x", '{"error": "boom"}\n\n[Hint: try again]', "error", "tool_error"),
    ("x", '{"error": "BLOCKED by the firewall"}', "error", "tool_error"),
    ("x", '{"error": "[TOOL_ERROR] Tool execution failed: KeyError: 1"}', "error", "exception"),
    ("terminal", '{"exit_code": 124, "output": ""}', "error", "exit_code"),
    ("terminal", '{"exit_code": 130, "output": "\\n[Command interrupted]"}', "error", "cancelled"),
    ("terminal", '{"exit_code": 6, "exit_code_meaning": "Could not resolve host"}', "error", "exit_code"),
    ("terminal", '{"exit_code": -1, "error": "", "status": "pending_approval"}', "blocked", "approval"),
    ("execute_code", '{"status": "error", "error": "BLOCKED: denied by user"}', "blocked", "approval"),
    ("execute_code", '{"status": "interrupted"}', "error", "cancelled"),
    ("write_file", '{"error": "Edit approval denied by ACP client"}', "blocked", "approval"),
    ("delegate_task", '{"results": [{"status": "failed"}]}', "error", "tool_error"),
]


@pytest.mark.parametrize(("tool", "result"), SUCCESSES)
def test_successes(tool, result):
    assert judge(tool, result).outcome == "success"


@pytest.mark.parametrize(("tool", "result", "outcome", "error_type"), FAILURES)
def test_failures(tool, result, outcome, error_type):
    assert judge(tool, result)[:2] == (outcome, error_type)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)
KEYS = st.sampled_from(["error", "status", "exit_code", "success", "message", "results", "ok"])


@given(st.sampled_from(["x", "terminal", "delegate_task"]), st.dictionaries(KEYS, ANY_JSON))
def test_any_result_gets_a_verdict(tool, result):
    verdict = judge(tool, json.dumps(result))
    assert (verdict.outcome == "success") == (verdict.error_type is None)


@given(ANY_JSON)
def test_data_never_decides(data):
    assert judge("x", json.dumps({"data": {"error": data, "success": False}})).outcome == "success"
