"""Requests to a model, in the formats that providers take: chat, Anthropic, Responses and Bedrock."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from otel_hermes.content import images

#: Where a message or a block holds further blocks.
_BLOCK_LISTS = ("content", "output")
#: Where a block holds a picture, a sound or a document.
_MEDIA = ("source", "image_url", "input_audio", "video_url", "file", "file_data", "image", "document")
#: The key with a result's call id, and the key with its text.
_RESULT_KEYS = (("tool_call_id", "content"), ("tool_use_id", "content"), ("call_id", "output"))

Path = tuple[str | int, ...]


class Input(NamedTuple):
    """What a request gives the model to read."""

    system: str | None
    tools: list[Any]
    messages: list[Any]


class Result(NamedTuple):
    call_id: str
    #: The keys that lead from the message to `content`.
    path: Path
    content: Any


def input_of(request: Mapping[str, Any]) -> Input:
    messages = request.get("messages", request.get("input"))
    messages = messages if isinstance(messages, list) else []
    system = request.get("system", request.get("instructions"))
    if system is None and messages and _get(messages[0], "role") in ("system", "developer"):
        system, messages = messages[0].get("content"), messages[1:]
    if isinstance(system, list):  # it is cut into blocks where a cache mark is to stand
        system = "".join(_get(block, "text") or "" for block in system)
    tools = request.get("tools") or _get(request.get("toolConfig"), "tools")
    return Input(
        system if isinstance(system, str) else None, tools if isinstance(tools, list) else [], messages
    )


def bare(item: Any) -> Any:
    """A message, a block or a schema, less its cache marks, and with media as type and size."""
    if not isinstance(item, dict):
        return item
    item = {key: value for key, value in item.items() if key != "cache_control"}
    for key, value in item.items():
        if key in _BLOCK_LISTS and isinstance(value, list):
            item[key] = [bare(block) for block in value if _get(block, "cachePoint") is None]
        elif key == "toolResult":
            item[key] = bare(value)
        elif key in _MEDIA:
            item[key] = _without_payload(value, "binary")
    return item


def _without_payload(media: Any, kind: str) -> Any:
    if isinstance(media, str) and media.startswith("data:"):
        head, _, data = media.partition(",")
        return images.placeholder(head[5:].partition(";")[0], len(data.rstrip("=")))
    if not isinstance(media, dict) or media.get("type") == "text":
        return media
    kind = str(media.get("media_type") or media.get("format") or kind)
    shown = {key: _without_payload(value, kind) for key, value in media.items()}
    for key in ("data", "bytes"):
        if isinstance(payload := media.get(key), str):
            shown[key] = images.placeholder(kind, len(payload.rstrip("=")))
        elif isinstance(payload, bytes):
            shown[key] = images.placeholder(kind, -(-len(payload) * 4 // 3))
    return shown


def is_boxed(message: Any, api_mode: str | None) -> bool:
    """Whether its text was put in a block only to bear a cache mark, and is a plain string without one."""
    content = _get(message, "content")
    return (
        isinstance(content, list)
        and len(content) == 1
        and _get(content[0], "type") == "text"
        and content[0].keys() == {"type", "text", "cache_control"}
        and (api_mode != "anthropic_messages" or message.get("role") == "user")
    )


def unboxed(message: dict[str, Any]) -> dict[str, Any]:
    return {**message, "content": message["content"][0]["text"]}


def boxed(message: dict[str, Any]) -> dict[str, Any]:
    return {**message, "content": [{"type": "text", "text": message.get("content")}]}


def _with_blocks(message: Any) -> Iterator[tuple[Path, dict[str, Any]]]:
    if isinstance(message, dict):
        yield (), message
        if isinstance(content := message.get("content"), list):
            yield from ((("content", n), each) for n, each in enumerate(content) if isinstance(each, dict))


def results_in(message: Any) -> Iterator[Result]:
    for path, part in _with_blocks(message):
        for id_key, key in _RESULT_KEYS:
            if id_key in part and key in part:
                yield Result(str(part[id_key]), (*path, key), part[key])
        if isinstance(result := part.get("toolResult"), dict):
            yield Result(
                str(result.get("toolUseId")), (*path, "toolResult", "content"), result.get("content")
            )


def calls_in(message: Any) -> Iterator[tuple[str, str, Any]]:
    """The id, the tool and the arguments of each."""
    for _, part in _with_blocks(message):
        if isinstance(calls := part.get("tool_calls"), list):
            for call in calls:
                function = _get(call, "function")
                yield str(_get(call, "id")), str(_get(function, "name")), _get(function, "arguments")
        elif part.get("type") == "tool_use":
            yield str(part.get("id")), str(part.get("name")), part.get("input")
        elif part.get("type") == "function_call":
            yield str(part.get("call_id")), str(part.get("name")), part.get("arguments")
        elif isinstance(call := part.get("toolUse"), dict):
            yield str(call.get("toolUseId")), str(call.get("name")), call.get("input")


def role_of(message: Any) -> str:
    """As the chat format has it, where a result is the tool's and a call the assistant's."""
    if any(results_in(message)):
        return "tool"
    return str(_get(message, "role") or "assistant")


def tool_name(schema: Any) -> str:
    named = _get(schema, "function") or _get(schema, "toolSpec") or schema
    return str(_get(named, "name") or _get(schema, "type") or "?")


def text_of(content: Any) -> str:
    """The words in a message, a block or a list of blocks, with results and without calls."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if not isinstance(content, dict):
        return ""
    parts = [content.get(key) for key in ("text", "thinking", "summary", "toolResult", *_BLOCK_LISTS)]
    return text_of([*parts, *(_caption(content[key]) for key in _MEDIA if key in content)])


def _caption(media: Any) -> str:
    if isinstance(media, dict):
        keys = ("url", "data", "bytes", *_MEDIA)
        return next((_caption(media[key]) for key in keys if key in media), "")
    return media if isinstance(media, str) else ""


def _get(holder: Any, key: str) -> Any:
    return holder.get(key) if isinstance(holder, dict) else None
