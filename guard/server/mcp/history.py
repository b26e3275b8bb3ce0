"""One session's calls and results, as the messages that rules read."""

import json
from collections.abc import Mapping
from typing import Any

from guard.evidence import Message, ToolCall
from guard.strings import new_id

MAX_MESSAGES = 4000
MAX_CHARACTERS = 4_000_000


class SessionHistory:
    """The calls that were sent to the server, and their results.

    Args:
        has_session: False where requests of many clients arrive with nothing to tell them apart.
    """

    def __init__(self, *, has_session: bool) -> None:
        self.id = new_id("mcp") if has_session else None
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
        if not texts and result.get("structuredContent") is not None:
            texts.append(json.dumps(result["structuredContent"], ensure_ascii=False))
        content = "\n".join(texts)
        message = Message(role="tool", content=content, unread=tuple(unread), tool_call_id=call.id, name=call.name)
        self._add(message, len(content))

    def _add(self, message: Message, characters: int) -> None:
        self._characters += characters
        if self.messages is None or len(self.messages) >= MAX_MESSAGES or self._characters > MAX_CHARACTERS:
            self.messages = None
        else:
            self.messages = (*self.messages, message)
