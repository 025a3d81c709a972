"""What Hermes' tools mean by their results. The first rule that holds gives the verdict.

A rule's first field is read from every result of its tools, so it should be a small one. docs/outcomes.md
says how to add a rule.
"""

from __future__ import annotations

from otel_hermes.hermes.verdicts.conditions import (
    Rule,
    Says,
    empty,
    false,
    filled,
    has,
    nonzero,
    one_of,
    present,
    true,
)
from otel_hermes.recording.calls import Verdict

SUCCESS = Verdict("success")
FAILED = Verdict("error", "tool_error")
EXIT_CODE = Verdict("error", "exit_code")
EXCEPTION = Verdict("error", "exception")
TIMEOUT = Verdict("error", "timeout")
CANCELLED = Verdict("error", "cancelled")
GUARDRAIL = Verdict("blocked", "guardrail")
APPROVAL = Verdict("blocked", "approval")
OUT_OF_SCOPE = Verdict("blocked", "scope")

#: These do several things in one call, and fail if each of their `results` did.
BATCH_TOOLS = ("web_extract", "delegate_task", "tool_call", "connectors__execute")

_COMMANDS = "terminal execute_code"
_PROCESS = "process process_manage"
_FILES = "read_file search_files write_file patch"
_CRON = "cronjob cronjob_manage"
_VISION = "vision_analyze video_analyze"
_GENERATORS = "image_generate video_generate xai_video_*"
#: In any other tool's result, a `status` may well describe a CI job.
_WITH_OWN_STATUS = f"{_COMMANDS} {_PROCESS} delegate_task"
_TIMEOUT_CLASSES = "{TimeoutError|TimeoutExpired|ReadTimeout|ConnectTimeout|APITimeoutError}"

_COMMAND_RULES = (
    # A script that ran has an `output`, and its `error` is its own stderr.
    Rule("execute_code", FAILED, status=one_of("error"), output=present),
    Rule(
        _COMMANDS,
        GUARDRAIL,
        error=Says(
            "Blocked: ",
            "BLOCKED (hardline): ",
            "BLOCKED: {}Do not pipe passwords to 'sudo -S'",
            "Foreground command uses ",
            "This foreground command appears to start a long-lived",
            "execute_code refused: ",
        ),
    ),
    Rule(_COMMANDS, TIMEOUT, error=Says("Command timed out after ", "{}guard did not finish within ")),
    Rule("execute_code", APPROVAL, error=Says("BLOCKED", "⚠️ {...}Asking the user for approval.")),
    # A command can exit 124 or 130 by itself. When Hermes stopped it, Hermes says so as well.
    Rule(
        "terminal",
        TIMEOUT,
        exit_code=one_of(124),
        output=Says("{...}Command timed out after ", "Managed Modal exec timed out after "),
    ),
    Rule("terminal", CANCELLED, exit_code=one_of(130), output=Says("{...}[Command interrupted")),
    Rule(_WITH_OWN_STATUS, TIMEOUT, status=one_of("timeout")),
    Rule(_WITH_OWN_STATUS, CANCELLED, status=one_of("interrupted", "cancelled")),
    Rule(_WITH_OWN_STATUS, FAILED, status=one_of("failed")),
    # It reports the exit code of some other command, and has done its job in doing so.
    Rule(_PROCESS, SUCCESS, exit_code=present, error=empty),
)

_FILE_RULES = (
    Rule(
        _FILES,
        GUARDRAIL,
        error=Says(
            "{Access|Read|Write|Delete|Move} denied: ",
            "Refusing to {write|overwrite} ",
            "{Cross-profile|Sandbox-mirror} write blocked by soft guard",
            "BLOCKED: You have ",
            "Cannot read '{}': this is a device file",
            "V4A patch header contains '..' traversal",
            "Apply phase failed {}\n  • {}: {Write|Delete|Move} denied: ",
            "Apply phase failed {}\n  • {}Refusing to write ",
            "Broad local file search without ripgrep is disabled",
        ),
    ),
    Rule("read_file", GUARDRAIL, success=false, note=Says("'{}, not a regular file — reading")),
    Rule("write_file patch", APPROVAL, error=Says("BLOCKED", "⚠️ This action is potentially dangerous")),
    Rule("search_files", TIMEOUT, limit_reason=one_of("search_timeout")),
    Rule("search_files", CANCELLED, error=Says("File search was interrupted")),
)

_MEMORY_AND_SKILL_RULES = (
    Rule("memory skill_manage", APPROVAL, staged=true),
    Rule("memory", APPROVAL, error=Says("Memory write denied by user")),
    Rule(
        "memory",
        GUARDRAIL,
        error=Says("Blocked: content ", "Operation {}Blocked: content ", "Refusing to write "),
    ),
    Rule(
        "skill_manage",
        GUARDRAIL,
        # In a batch, the number of the operation comes first.
        error=Says(
            "{}Security scan blocked this skill",
            "{}Refusing {background curator|to delete} ",
            "{}' is pinned and cannot be deleted",
            "{}' is essential to Hermes",
            "{}Path traversal ('..') is not allowed",
            "{}Path escapes allowed directory",
        ),
    ),
    Rule(
        "skill_view",
        GUARDRAIL,
        error=Says(
            "Path traversal ('..') is not allowed",
            "Path escapes allowed directory",
            "Skill name cannot contain '..'",
            "Skill name must be a relative path",
            "Project skill '{}' is quarantined",
        ),
    ),
    Rule("brv_*", TIMEOUT, error=Says("brv timed out after ")),
)

_WEB_AND_MEDIA_RULES = (
    Rule("browser_* web_extract", GUARDRAIL, error=Says("Blocked: ", "Blocked by website policy")),
    Rule("browser_vault", GUARDRAIL, error_type=one_of("origin_mismatch", "origin_changed")),
    Rule(
        "browser_vault",
        APPROVAL,
        error_type=one_of("unlock_cancelled", "save_declined", "code_declined", "payment_declined"),
    ),
    Rule(
        "browser_*",
        TIMEOUT,
        error=Says(
            "Command timed out after ",
            "Chrome fallback '{}' timed out",
            "CDP call timed out after ",
            "browser-use exec timed out after ",
        ),
    ),
    Rule(
        "web_search web_extract x_search",
        TIMEOUT,
        error=Says(
            "DuckDuckGo search timed out",
            "Scrape timed out after ",
            "Extract timed out after ",
            "xAI x_search timed out after ",
        ),
    ),
    Rule(
        f"browser_* web_search web_extract {_VISION}",
        CANCELLED,
        error=Says("Interrupted", "DuckDuckGo search interrupted"),
    ),
    Rule(
        _VISION,
        GUARDRAIL,
        # Hermes may put "Error analyzing image: " first.
        error=Says(
            "{}blocked: unsafe or private URL",
            "{}Blocked by website policy",
            "{}Blocked redirect to private/internal address",
            "{}Access denied: {} cannot be read",
            "vision_analyze refused: ",
        ),
    ),
    # These last words are the OpenAI client's.
    Rule(
        f"{_VISION} browser_vision",
        TIMEOUT,
        error=Says("Error {analyzing|during vision} {}: {Request timed out.}"),
    ),
    Rule(_GENERATORS, GUARDRAIL, error=Says("{}Access denied: {} cannot be read")),
    Rule(_GENERATORS, TIMEOUT, error_type=one_of("timeout")),
    Rule(_GENERATORS, CANCELLED, error_type=one_of("cancelled")),
    Rule(
        "text_to_speech",
        GUARDRAIL,
        error=Says("output_path contains '..' traversal", "output_path targets a protected "),
    ),
    Rule(
        "text_to_speech",
        TIMEOUT,
        error=Says("{}TTS provider '{}' timed out after ", "{}Piper voice download timed out"),
    ),
)

_PEOPLE_AND_AGENT_RULES = (
    Rule("clarify", TIMEOUT, outcome=one_of("timed_out")),
    Rule("clarify", CANCELLED, outcome=one_of("cancelled")),
    Rule("clarify", FAILED, outcome=one_of("undelivered")),
    # Older releases put their own words in the place of the user's.
    Rule(
        "clarify",
        TIMEOUT,
        user_response=Says("[user did not respond within ", "The user did not provide a response within"),
    ),
    Rule("clarify", CANCELLED, user_response=Says("The user cancelled. Use your best judgement")),
    Rule(
        "clarify",
        FAILED,
        user_response=Says("[clarify prompt could not be delivered]", "[oneshot mode: no user available"),
    ),
    Rule("manage_connections manage_catalog", TIMEOUT, settled_by=one_of("deadline")),
    Rule("manage_connections manage_catalog", CANCELLED, settled_by=one_of("interrupt")),
    Rule("manage_connections setup_beat", TIMEOUT, timed_out=true),
    Rule(
        "delegate_task",
        GUARDRAIL,
        error=Says(
            "Delegation depth limit reached",
            "Delegation spawning is paused",
            "Delegation budget for this one-shot run is exhausted",
            "Async delegation capacity reached",
        ),
    ),
    Rule("message_agent", APPROVAL, error=Says("Delivery to {}its command needs terminal approval")),
    Rule(_CRON, FAILED, job=has(execution_success=false)),
    Rule(
        _CRON,
        GUARDRAIL,
        error=Says(
            "Blocked: ",
            "Script path must be relative to ",
            "Script path escapes the scripts directory",
            "base_url {} is not allowed for provider ",
            "Unable to validate base_url override",
        ),
    ),
    Rule(
        "kanban_*",
        GUARDRAIL,
        error=Says(
            "worker is scoped to task ",
            "{} is orchestrator-only; ",
            "{} refused: {delegate_task child agents|this worker cannot}",
            "kanban_complete {blocked|refused}: ",
            "Goal {completion|review handoff} rejected",
            "goal_mode tasks {can only block|cannot be scheduled}",
            "{}URL blocked by SSRF protection",
        ),
    ),
    # These answer in plain text, and a peer's reply has a header.
    Rule(
        "a2a_*",
        FAILED,
        plain_text=Says("Error: ", "Peer '{}' returned an error: ", "All peers failed:"),
    ),
)

_DEVICE_AND_SERVICE_RULES = (
    Rule("computer_use", GUARDRAIL, error=Says("blocked pattern in type text", "blocked key combo")),
    Rule("computer_use", GUARDRAIL, code=one_of("human_has_control")),
    Rule("computer_use", TIMEOUT, code=one_of("timeout_outcome_unknown")),
    Rule(
        "computer_use",
        APPROVAL,
        error=Says("denied by user", "BLOCKED", "⚠️ This action is potentially dangerous"),
    ),
    Rule("ha_call_service", GUARDRAIL, error=Says("Service domain '{}' is blocked for security")),
    Rule("discord discord_admin", GUARDRAIL, error=Says("Action '{}' is disabled by config")),
    Rule(
        "mqtt_*",
        TIMEOUT,
        error=Says("MQTT publish did not complete before timeout", "MQTT {} acknowledgement timed out"),
    ),
    Rule("mcp_*", TIMEOUT, error=Says(f"MCP call failed{{}}: {_TIMEOUT_CLASSES}:")),
    Rule("mcp_*", CANCELLED, error=Says("MCP call interrupted: ")),
    Rule(
        "mcp_*",
        APPROVAL,
        error=Says(
            "The user did not approve running write-capable MCP tool",
            "MCP tool '{}' was blocked: the approval system was unavailable",
        ),
    ),
    Rule("tool_call", OUT_OF_SCOPE, error=Says("'{}' is not available in this session")),
    Rule("tool_call connectors__*", CANCELLED, error=has(code=one_of("INTERRUPTED"))),
)

_RULES_FOR_ANY_TOOL = (
    Rule("*", SUCCESS, success=true),
    Rule("*", APPROVAL, status=one_of("pending_approval", "approval_required")),
    Rule("*", APPROVAL, error=filled, status=one_of("blocked")),
    Rule("*", APPROVAL, exit_code=nonzero, status=one_of("blocked")),
    Rule(
        "*",
        APPROVAL,
        error=Says(
            "Edit approval denied",
            "BLOCKED: User denied ",
            "BLOCKED: {Command|Action} {denied by user|timed out without user response}",
            "BLOCKED: Failed to send approval request",
            "BLOCKED by smart approval",
        ),
    ),
    Rule("*", TIMEOUT, error=filled, status=one_of("timeout")),
    Rule("*", CANCELLED, error=filled, status=one_of("interrupted", "cancelled")),
    Rule(
        "*",
        TIMEOUT,
        error=Says(
            f"{{|[TOOL_ERROR] }}Tool execution failed: {_TIMEOUT_CLASSES}:",
            "Error executing tool '{}': timed out after ",
        ),
    ),
    Rule(
        "*",
        EXCEPTION,
        error=Says(
            "{|[TOOL_ERROR] }Tool execution failed: {}:",
            "{|[TOOL_ERROR] }Error executing {}: ",
            "{Memory|Context engine} tool '{}' failed: ",
        ),
    ),
    Rule("*", FAILED, error=filled),
    Rule("*", EXIT_CODE, exit_code=nonzero),
    Rule("*", FAILED, success=false),
    Rule("*", FAILED, ok=false),
    Rule("*", FAILED, isError=true),
    Rule("*", FAILED, is_error=true),
    Rule("*", FAILED, status=one_of("error")),
)

RULES = (
    *_COMMAND_RULES,
    *_FILE_RULES,
    *_MEMORY_AND_SKILL_RULES,
    *_WEB_AND_MEDIA_RULES,
    *_PEOPLE_AND_AGENT_RULES,
    *_DEVICE_AND_SERVICE_RULES,
    *_RULES_FOR_ANY_TOOL,
)
