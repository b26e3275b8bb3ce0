"""The items of OpenAI's Responses API, as chat messages."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from guard.errors import InputError

Item = Mapping[str, Any]
ChatMessage = dict[str, Any]


def item_type(item: Item) -> str:
    """An item's `type`, which a message and a reference to a stored item may leave out."""
    kind: str = item.get("type") or ("item_reference" if item.keys() <= {"id", "type"} else "message")
    return kind


def item_messages(items: str | Sequence[Item]) -> list[ChatMessage]:
    """A request's `input` or a response's `output` as messages. See `add_item`."""
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    messages: list[ChatMessage] = []
    for item in items:
        add_item(messages, item)
    return messages


def add_item(messages: list[ChatMessage], item: Item) -> None:
    """Add one item. The reasoning, text and calls that follow one another become one assistant message.

    The use of a provider's own tool becomes a part of that type, which reads as unread. An item that is not in
    OpenAI's format raises `KeyError`, `TypeError` or `AttributeError`.
    """
    kind = item_type(item)
    if kind == "item_reference":
        raise InputError("It refers to an item that is stored at the provider.")
    if kind == "message" and item["role"] != "assistant":
        messages.append({"role": item["role"], "content": _content(item["content"]), **_marks(item)})
    elif kind.endswith("_call_output"):
        call_id = item["call_id"] if kind == "function_call_output" else item.get("call_id")
        messages.append({"role": "tool", "tool_call_id": call_id, "content": _output(item["output"]), **_marks(item)})
    else:
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": ""})
        _add_to_answer(messages[-1], kind, item)


def _add_to_answer(answer: ChatMessage, kind: str, item: Item) -> None:
    if kind == "message":
        gap = "\n\n" if answer["content"] and isinstance(answer["content"], str) else ""
        answer.update(_marks(item), content=_joined(answer["content"], gap, item["content"]))
    elif kind == "reasoning":
        thoughts = [part["text"] for part in item.get("content") or item.get("summary") or ()]
        if thoughts:
            answer["reasoning_content"] = "\n\n".join(filter(None, [answer.get("reasoning_content"), *thoughts]))
    elif kind in ("function_call", "custom_tool_call"):
        arguments = item["arguments"] if kind == "function_call" else json.dumps({"input": item["input"]})
        function = {"name": item["name"], "arguments": arguments}
        answer.setdefault("tool_calls", []).append({"id": item["call_id"], "type": "function", "function": function})
    else:
        answer["content"] = _joined(answer["content"], [{"type": kind}])


def _marks(given: Item) -> dict[str, Any]:
    return {"untrusted": given["untrusted"]} if "untrusted" in given else {}


def _output(given: Any) -> str | list[Item]:
    """A tool's result. A log may hold it as data."""
    is_parts = isinstance(given, list) and all(isinstance(part, Mapping) and "type" in part for part in given)
    return _content(given) if is_parts or isinstance(given, str) else json.dumps(given, ensure_ascii=False)


def _joined(*contents: Any) -> str | list[Item]:
    parts: list[Item] = []
    for content in filter(None, contents):
        parts += [{"type": "text", "text": content}] if isinstance(content, str) else content
    return _content(parts)


def _content(given: Any) -> str | list[Item]:
    if isinstance(given, str):
        return given
    parts = [_part(part) for part in given]
    # Every endpoint takes a string, and not every one a list.
    is_plain = all(part["type"] == "text" and "untrusted" not in part for part in parts)
    return "".join(part["text"] for part in parts) if is_plain else parts


def _part(part: Item) -> Item:
    kind = part["type"]
    if kind in ("input_text", "output_text", "text", "refusal"):
        return {"type": "text", "text": part["refusal" if kind == "refusal" else "text"], **_marks(part)}
    if kind == "input_image" and part.get("image_url"):
        detail = {"detail": part["detail"]} if part.get("detail") else {}
        return {"type": "image_url", "image_url": {"url": part["image_url"], **detail}}
    if kind == "input_file":
        return {"type": "file", "file": {name: value for name, value in part.items() if name != "type"}}
    return part
