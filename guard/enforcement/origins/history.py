"""The messages in which a value can have its origin."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from guard.enforcement.origins.fields import path_text
from guard.enforcement.origins.index import MessageIndex, Occurrence, index_of
from guard.enforcement.origins.scanner import require_few_pieces
from guard.enforcement.origins.value import Value
from guard.errors import InputError
from guard.evidence import Message, Origin, Span, ToolCall
from guard.policy.tool_history import ToolHistory

MAX_CONVERSATION_CHARACTERS = 4_000_000
MAX_STEPS = 1_000_000
"""Looking at one message or one place is a step. Counting them, and not seconds, keeps the result deterministic."""
_CHARACTERS_PER_STEP = 1000


class IndexedMessage(NamedTuple):
    """A system, user or tool message, with its index."""

    position: int
    message: Message
    contents: MessageIndex
    calls: Sequence[ToolCall]
    """The call that a tool result answers; all that it may answer when that is not known."""
    tool: str | None
    """The name of the tool that returned it, where that is known."""


class History:
    """Looks values up in `messages`, for one answer. Raises InputError past its limits.

    Args:
        messages: All that came before the answer.
        untrusted_roles: The roles whose messages are untrusted as a whole.
    """

    def __init__(self, messages: Sequence[Message], untrusted_roles: Collection[str] = ()) -> None:
        self._characters = 0
        self._pieces = 0
        self._steps = 0
        self._arguments: dict[int, MessageIndex] = {}
        self._untrusted_roles = untrusted_roles
        results = ToolHistory(messages).results
        self._read(sum(len(message.content) for message in messages if message.role != "assistant"))
        self._spend(sum(len(pairing.calls) for pairing in results.values()))
        self.sources = []
        for position, message in enumerate(messages):
            if message.role != "assistant":
                tool, calls = results.get(position, (None, ()))
                contents = self._index(message.content, message.role == "tool", message.untrusted)
                self.sources.append(IndexedMessage(position, message, contents, calls, tool))

    def _index(self, content: str, structured: bool, marked: tuple[Span, ...]) -> MessageIndex:
        index = index_of(content, structured, marked)
        self._pieces = require_few_pieces(self._pieces + index.pieces)
        return index

    def _read(self, characters: int) -> None:
        self._characters += characters
        if self._characters > MAX_CONVERSATION_CHARACTERS:
            raise InputError(f"The conversation has more than {MAX_CONVERSATION_CHARACTERS:,} characters. Shorten it.")

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise InputError("The answer has too many values to look up in a conversation this long. Shorten either.")

    def places(self, value: Value) -> list[tuple[IndexedMessage, Occurrence]]:
        """Where `value` stands: trusted before untrusted, whole before prose, late before early."""
        key = value.key
        self._spend(len(self.sources) // 10)
        if value.kind == "text":
            self._spend(self._characters // _CHARACTERS_PER_STEP)
            sources = [source for source in self.sources if key in source.contents.prose]
        else:
            sources = [source for source in self.sources if key in source.contents.occurrences]
        places = [(source, found) for source in reversed(sources) for found in self._in(source.contents, value)]
        self._spend(sum(len(source.calls) for source, _ in places))
        return sorted(places, key=lambda place: (self._is_untrusted(*place), not place[1].whole))

    def _in(self, index: MessageIndex, value: Value) -> list[Occurrence]:
        indexed = index.occurrences.get(value.key, [])
        self._spend(1 + 5 * len(indexed))
        found = [occurrence for occurrence in indexed if value.agrees(occurrence.detail)]
        if value.kind != "text" or any(not occurrence.marked for occurrence in found):
            return found
        for occurrence in index.in_prose(value.key):
            self._spend(5 + len(value.key) // 100)
            if occurrence and not occurrence.marked:
                return [*found, occurrence]
            if occurrence and not found:
                found.append(occurrence)
        return found

    def _is_untrusted(self, source: IndexedMessage, occurrence: Occurrence) -> bool:
        return occurrence.marked or source.message.role in self._untrusted_roles

    def is_echo(self, source: IndexedMessage, value: Value) -> bool:
        """Whether the assistant itself passed `value` to the call that `source` answers."""
        for call in source.calls:
            if id(call) not in self._arguments:
                arguments = json.dumps(call.arguments, ensure_ascii=False)
                self._read(len(arguments))
                self._arguments[id(call)] = self._index(arguments, True, ())
            if self._in(self._arguments[id(call)], value):
                return True
        return False

    def origin(self, source: IndexedMessage, occurrence: Occurrence, value: Value) -> Origin:
        """The record of one place of `value`."""
        return Origin(
            message_index=source.position,
            role=source.message.role,
            span=occurrence.span,
            tool=source.tool,
            untrusted=self._is_untrusted(source, occurrence),
            field=None if occurrence.path is None else path_text(occurrence.path),
            whole=occurrence.whole,
            echo=self.is_echo(source, value),
        )
