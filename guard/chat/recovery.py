"""Finding the messages in a prompt that someone else rendered, as under `Guard.watch`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import regex

from guard.chat.arranging import answered_call
from guard.chat.template import Placement, Template, escaped_offsets
from guard.chat.turn_marks import Boundary, Side, TurnMarks
from guard.enforcement.answer_syntax.answers import AnswerSyntax
from guard.enforcement.answer_syntax.formats import CONTROL_TOKEN
from guard.evidence import Message, Role, Tool, ToolCall
from guard.strings import storable


@dataclass(frozen=True)
class _Segment:
    """The text between two boundaries."""

    role: Role
    start: int
    end: int
    tool_name: str | None = None
    is_quoted: bool = False


@dataclass(frozen=True)
class RecoveredConversation:
    """The messages in a prompt, and where they stand in its text."""

    messages: tuple[Message, ...]
    placements: list[Placement]
    answer_start: str
    """What the prompt already holds of the answer, such as an opening `<think>`."""


class ConversationFinder:
    """Splits prompts that were written with one template."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self._marks = TurnMarks(template)

    def find(self, text: str, tools: Sequence[Tool]) -> RecoveredConversation:
        """The conversation in `text`. Text with no turn marks is one message of the user's."""
        has_turns = self._template.exists or text.endswith("\n\nAssistant:")
        segments = list(self._segments(text)) if has_turns else []
        if not any(segment.role != "system" for segment in segments):
            segments = [_Segment("user", 0, len(text))]
        syntax = self._template.dialect.syntax(tools, native=False, history=True)
        messages: list[Message] = []
        placements = []
        for segment in segments:
            message, placement = _read(segment, text, syntax, len(messages))
            is_empty = not (message.content.strip() or message.tool_calls or message.reasoning)
            is_only_marks = segment.role == "system" and not CONTROL_TOKEN.sub("", message.content).strip()
            is_unwritten = is_empty and segment is segments[-1] and segment.role == "assistant"
            if not is_only_marks and not is_unwritten:
                messages.append(message)
                placements += [placement] if placement else []
        if self._marks.results_look_like_users:
            messages = list(_with_results_told_apart(messages, has_tools=bool(tools)))
        last = segments[-1]
        answer_start = text[last.start :] if last.role == "assistant" else ""
        return RecoveredConversation(tuple(_with_results_paired(messages)), placements, answer_start)

    def _segments(self, text: str) -> Iterator[_Segment]:
        search = _BoundarySearch(text, self._marks)
        role: Side = "system"
        opening = None
        for boundary in self._marks.after["start"]:
            opening = boundary.pattern.match(text)
            if opening:
                role = boundary.following
                break
        while role != "end" and role != "start":
            start = opening.end() if opening else 0
            groups = opening.groupdict() if opening else {}
            opening, following = search.end_of(role, start)
            end = opening.start() if opening else len(text)
            name = groups.get("name") if role == "tool" else None
            yield _Segment(role, start, end, name or None, groups.get("quote") == '"')
            role = following


class _BoundarySearch:
    """Finds boundaries from left to right, and searches each stretch of the text only once for each."""

    def __init__(self, text: str, marks: TurnMarks) -> None:
        self._text = text
        self._marks = marks
        self._found: dict[Boundary, regex.Match[str] | None] = {}

    def end_of(self, role: Role, start: int) -> tuple["regex.Match[str] | None", Side]:
        """The boundary that ends the message at `start`, and what follows it."""
        boundaries = self._marks.after[role]
        found, following = self._first(boundaries, start)
        while found and role == "tool" and self._is_forged(found.end(), following):
            found, following = self._first(boundaries, found.end())
        return found, following

    def _is_forged(self, start: int, following: Side) -> bool:
        """Whether a result only spelled its own closing mark. The real one is then in what seems to follow it."""
        if following in ("tool", "end"):
            return False
        endings = self._marks.after[following]
        if following != "assistant":
            endings = [boundary for boundary in self._marks.after["user"] if boundary.following == "assistant"]
        ending, _ = self._first(endings, start)
        end = ending.start() if ending else len(self._text)
        return any(self._text.find(closer, start, end) >= 0 for closer in self._marks.result_closers)

    def _first(self, boundaries: Sequence[Boundary], start: int) -> tuple["regex.Match[str] | None", Side]:
        first: regex.Match[str] | None = None
        following: Side = "end"
        for boundary in boundaries:
            found = self._found.get(boundary)
            if boundary not in self._found or (found and found.start() < start):
                found = self._found[boundary] = boundary.pattern.search(self._text, start)
            if found and (first is None or found.start() < first.start()):
                first, following = found, boundary.following
        return first, following


def _read(segment: _Segment, text: str, syntax: AnswerSyntax, index: int) -> tuple[Message, Placement | None]:
    """The message in a segment, and its place unless its text is in several pieces."""
    written = text[segment.start : segment.end]
    if segment.role == "assistant":
        parts = syntax.parse(written)
        calls = tuple(call.model_copy(update={"span": None}) for call in parts.calls if call.malformed is None)
        content = parts.text if len(calls) == len(parts.calls) else syntax.parse(written, calls=False).text
        message = Message(role="assistant", content=content, reasoning=parts.reasoning, tool_calls=calls)
        at = written.find(content, parts.reasoning_span[1] if parts.reasoning_span else 0)
        return message, Placement(index, segment.start + at, np.arange(len(content) + 1)) if at >= 0 else None
    content = written
    offsets = np.arange(len(written) + 1)
    if segment.is_quoted:
        with suppress(ValueError):
            content = storable(json.loads(f'"{written}"'))
            offsets = escaped_offsets(written)
    return Message(role=segment.role, content=content, name=segment.tool_name), Placement(index, segment.start, offsets)


def _with_results_told_apart(messages: Sequence[Message], *, has_tools: bool) -> Iterator[Message]:
    """Under a template that writes a result as a user's turn, a result is what follows a call."""
    shows_calls = any(message.tool_calls for message in messages)
    expected = 0
    has_answer = False
    for message in messages:
        if message.role == "assistant":
            has_answer = True
            # Such a template drops a turn's `tool_calls`, and an empty turn is then all that is left of them.
            expected = len(message.tool_calls) or (0 if message.content.strip() else len(messages))
        elif message.role == "user" and expected:
            expected -= 1
            message = message.model_copy(update={"role": "tool"})
        elif message.role == "user" and has_answer and has_tools and not shows_calls:
            # The answer before it may have had text and a call, so this may be a result.
            message = message.model_copy(update={"untrusted": ((0, len(message.content)),)})
        yield message


def _with_results_paired(messages: Sequence[Message]) -> Iterator[Message]:
    """Give each result the id and the name of its call."""
    unanswered: list[ToolCall] = []
    for message in messages:
        if message.role == "assistant":
            unanswered = list(message.tool_calls)
        call = answered_call(unanswered, message) if message.role == "tool" else None
        yield message.model_copy(update={"tool_call_id": call.id, "name": call.name}) if call else message
