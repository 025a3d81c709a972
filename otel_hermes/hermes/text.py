"""Prompts, results and arguments in the forms that Hermes passes them around."""

from __future__ import annotations

import json
from typing import Any

from otel_hermes.content import images
from otel_hermes.content.arguments import as_json


def attribute(holder: Any, name: str) -> str | None:
    value = getattr(holder, name, None)
    return str(value) if value else None


def of_content(content: Any) -> str:
    """Any content as text. An image becomes its type and size."""
    if isinstance(content, str):
        return content if type(content) is str else str.__str__(content)
    if isinstance(content, dict) and content.get("_multimodal"):
        return of_content(content.get("content")) or of_content(content.get("text_summary"))
    if isinstance(content, list):
        return "\n".join(map(_of_part, content))
    return "" if content is None else as_json(content)


def _of_part(part: Any) -> str:
    if not isinstance(part, dict):
        return of_content(part)
    if isinstance(part.get("text"), str):
        return str(part["text"])
    kind = str(part.get("type"))
    media = part.get("source") or part.get("image_url") or part.get(kind)
    if isinstance(media, dict):
        if isinstance(media.get("data"), str):
            return images.placeholder(media.get("media_type") or kind, len(media["data"].rstrip("=")))
        media = media.get("url") or media.get("file_data")
    if not isinstance(media, str):
        return as_json(part)
    if not media.startswith("data:"):
        return f"[{kind.removesuffix('_url')}: {media}]"
    head, _, data = media.partition(",")
    return images.placeholder(head[5:].partition(";")[0], len(data.rstrip("=")))


def of_arguments(arguments: Any) -> str:
    """The text of a call's arguments, as Hermes normalises it."""
    if not isinstance(arguments, str):
        return "{}" if arguments is None else json.dumps(arguments, default=str)
    return arguments if arguments and not arguments.isspace() else "{}"
