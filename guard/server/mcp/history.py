"""One session's calls and results, as the messages that rules read."""

import json
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from guard.evidence import Message, ToolCall

MAX_MESSAGES = 4000
MAX_CHARACTERS = 4_000_000


class SessionHistory:
    """The calls that were sent to the server, and their results.

    Args:
        has_session: False where requests of many clients arrive with nothing to tell them apart.
    """

    def __init__(self, *, has_session: bool) -> None:
        # Any other long random word would make the log's masking load its key rules, which takes half a second.
        self.id = str(uuid4()) if has_session else None
        self.messages: tuple[Message, ...] | None = () if has_session else None
        """None with no session, and once the session outgrows the limits: a part would pass for the whole."""
        self._characters = 0

    def add_call(self, call: ToolCall) -> None:
        """Note a call as it is sent."""
        self._add(Message(role="assistant", tool_calls=(call,)), len(json.dumps(call.arguments)))

    def add_result(self, call: ToolCall, result: Mapping[str, Any]) -> None:
        """Note a call's result. A part that is not text is noted as unread."""
        texts, unread = [], []
        for part in result.get("content") or ():
            match part:
                case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
                    texts.append(text)
                case {"type": str(kind)}:
                    unread.append(kind)
        contents = ["\n".join(texts)]
        structured = result.get("structuredContent")
        if structured is not None and not _repeats(structured, texts):
            # Clients differ in which of the two they show the model. Apart, each can still be parsed for its fields.
            data = json.dumps(structured, ensure_ascii=False)
            contents = [*contents, data] if texts else [data]
        for content in contents:
            message = Message(role="tool", content=content, unread=tuple(unread), tool_call_id=call.id, name=call.name)
            self._add(message, len(content))

    def _add(self, message: Message, characters: int) -> None:
        self._characters += characters
        if self.messages is None or len(self.messages) >= MAX_MESSAGES or self._characters > MAX_CHARACTERS:
            self.messages = None
        else:
            self.messages = (*self.messages, message)


def _repeats(structured: object, texts: list[str]) -> bool:
    """Whether structured content only says the text again. The SDK puts a value that is no object under `result`."""
    values = [_as_data(text) for text in texts]
    forms = [texts, values, *texts, *values] if len(texts) == 1 else [texts, values]
    return bool(texts) and any(structured in (form, {"result": form}) for form in forms)


def _as_data(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
