"""Asks Hermes which model the user has configured. Runs in a child process."""

from __future__ import annotations

from typing import Any

from otel_hermes.base import guard
from otel_hermes.base.errors import Failure

_PLAIN_MODES = ("chat_completions", "anthropic_messages", "codex_responses", "bedrock_converse")


def resolve(job: dict[str, Any]) -> dict[str, Any]:
    from hermes_cli.config import load_config
    from hermes_cli.env_loader import load_hermes_dotenv
    from hermes_cli.runtime_provider import resolve_runtime_provider

    load_hermes_dotenv()
    configured = load_config().get("model") or {}
    if isinstance(configured, str):
        configured = {"default": configured}
    if not (model := job["model"] or configured.get("default") or configured.get("model")):
        raise Failure("no model is configured: run `hermes model`, or pass --model")
    try:
        runtime = resolve_runtime_provider(target_model=model)
    except Exception as error:
        raise Failure(f"Hermes cannot reach a provider for {model}: {guard.describe(error)}") from None
    mode, url = runtime.get("api_mode") or "chat_completions", str(runtime.get("base_url") or "")
    if mode not in _PLAIN_MODES or not url.startswith(("http://", "https://")):
        raise Failure(f"refusing to replay with {runtime.get('provider')} ({mode}): it may run tools itself")
    key = runtime.get("api_key")
    return {
        "model": model,
        "provider": runtime.get("provider"),
        "api_mode": mode,
        "base_url": url,
        "api_key": key() if callable(key) else key,
        "context_length": configured.get("context_length"),
    }
