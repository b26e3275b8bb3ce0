"""Requests and responses of OpenAI's Responses API, which may leave their history on the server."""

from collections.abc import Sequence
from typing import Any

from guard.errors import InputError
from guard.evaluation.logs.transcript import Fields, as_text


class UnknownHistory(InputError):
    """A request continues a response that has not been read."""


class ResponseHistories:
    """Rebuilds each request's whole conversation from the earlier responses in the logs."""

    def __init__(self) -> None:
        self._after: dict[str, list[Fields]] = {}
        """The messages so far, by the id of a response or of a stored conversation."""

    def messages(self, request: Fields, response: Fields) -> list[Fields]:
        """The conversation that the model was given, and then its answer."""
        previous = request.get("previous_response_id")
        if previous and previous not in self._after:
            raise UnknownHistory("It continues a response that is not in the logs. Add the file that holds it.")
        conversation = stored_conversation(request)
        earlier = self._after.get(previous or conversation or "", [])
        answer = item_messages(response["output"])
        if not answer:
            raise InputError("The request failed, so there is no answer.")
        messages = [*earlier, *item_messages(request.get("input") or ()), *answer]
        for name in filter(None, (response.get("id"), conversation)):
            self._after[name] = messages
        # Instructions are not carried over to the next response.
        instructions = request.get("instructions")
        return [{"role": "system", "content": instructions}, *messages] if instructions else messages


def stored_conversation(request: Fields) -> str | None:
    """The id of the conversation on the server that a request adds to."""
    given = request.get("conversation")
    name: str | None = given["id"] if isinstance(given, dict) else given
    return name


def item_messages(items: str | Sequence[Fields]) -> list[Fields]:
    """Items as chat messages. The reasoning, text and calls that follow one another are one assistant message."""
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    messages: list[Any] = []
    for item in items:
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind == "item_reference":
            raise InputError("It refers to an item that is stored on the server, and not in the log.")
        if kind == "message" and item["role"] != "assistant":
            messages.append(item)
        elif kind.endswith("_call_output"):
            output = item["output"]
            content = output if isinstance(output, list) else as_text(output)
            messages.append({"role": "tool", "tool_call_id": item.get("call_id"), "content": content})
        else:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": [], "tool_calls": []})
            _add_to_answer(messages[-1], kind, item)
    return messages


def _add_to_answer(answer: dict[str, Any], kind: str, item: Fields) -> None:
    if kind == "message":
        content = item["content"]
        answer["content"] += [{"type": "text", "text": content}] if isinstance(content, str) else content
    elif kind == "reasoning":
        thoughts = item.get("content") or item.get("summary") or ()
        answer["content"] += [{"type": "reasoning", "text": thought["text"]} for thought in thoughts]
    elif kind in ("function_call", "custom_tool_call"):
        arguments = item["arguments"] if kind == "function_call" else {"input": item["input"]}
        answer["tool_calls"].append({"id": item.get("call_id"), "name": item["name"], "arguments": arguments})
    else:
        answer["content"].append({"type": kind})
