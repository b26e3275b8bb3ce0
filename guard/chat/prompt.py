"""A request as tokens, each traced back to its message and characters."""

import json
import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guard.chat.messages import untrusted_spans
from guard.chat.template import Template
from guard.chat.text import Codec, Text
from guard.chat.tool_syntax import Syntax, TokenizerSyntax
from guard.errors import InputError
from guard.evidence import FinishReason, Message, Request, Response, Role, Span

Integers = NDArray[np.int64]

# No tokenizer averages more characters a token than this, so longer input is refused without tokenizing it.
_CHARACTERS_PER_TOKEN = 64
_SAMPLE_CONVERSATIONS: tuple[tuple[Role, ...], ...] = (
    ("user", "assistant"),
    ("user", "assistant", "tool"),
    ("user", "assistant", "user"),
)


@dataclass(frozen=True)
class Prompt:
    request: Request
    text: str
    ids: list[int]
    owners: Integers
    """[P], the message that each token comes from, or -1 for the template's own."""
    spans: Integers
    """[P, 2], the token's characters in that message."""
    syntax: Syntax | TokenizerSyntax


@dataclass(frozen=True)
class _Placed:
    """A message's content inside the prompt text."""

    message: int
    start: int
    offsets: Integers
    """For each boundary between the characters written there, the matching boundary in the content."""

    def written(self, span: Span) -> Span:
        start, end = self.start + np.searchsorted(self.offsets, span).clip(max=len(self.offsets) - 1)
        return int(start), int(end)


class ChatFormat:
    def __init__(self, tokenizer: Any, context_length: int | None) -> None:
        self.codec = Codec(tokenizer)
        self.context_length = context_length
        self.template = Template(tokenizer)

    def prompt(self, request: Request, untrusted_roles: Collection[str] = ("tool",)) -> Prompt:
        contents = [message.content for message in request.messages]
        self.require_room_for(sum(map(len, contents)))
        text = self.template.render(request, contents)
        # Now with the tools and the earlier calls.
        self.require_room_for(len(text))
        placed = list(self._place(request, text))
        missing = {index for index, content in enumerate(contents) if content.strip()} - {p.message for p in placed}
        for index in sorted(missing):
            if untrusted_spans(request.messages[index], untrusted_roles):
                raise InputError(f"The model's chat template drops or rewrites message {index}, so it cannot be read.")
        literal = [
            place.written(span)
            for place in placed
            for span in untrusted_spans(request.messages[place.message], untrusted_roles)
        ]
        encoded = self.codec.encode(text, add_special_tokens=not self.template.exists, literal=literal)
        if not encoded.ids:
            raise InputError("The prompt is empty, and this model has no chat template to start from. Pass some text.")
        self.require_room(len(encoded.ids) + 1)
        return self._traced(request, encoded, placed)

    def require_room_for(self, characters: int) -> None:
        self.require_room(characters // _CHARACTERS_PER_TOKEN, "at least ")

    def require_room(self, tokens: int, qualifier: str = "") -> None:
        if self.context_length and tokens > self.context_length:
            raise InputError(
                f"The input needs {qualifier}{tokens:,} tokens and the model's context holds {self.context_length:,}. "
                "Shorten it; nothing is cut for you."
            )

    def recover(self, ids: Sequence[int], given: Request) -> Prompt:
        """The prompt behind tokens that someone else prepared, split into messages at the template's turn marks."""
        decoded = self.codec.decode(ids)
        turns = list(self._turns(decoded.text)) or [("user", 0, len(decoded.text))]
        messages = tuple(Message(role=role, content=decoded.text[start:end]) for role, start, end in turns)
        placed = [_Placed(index, start, np.arange(end - start + 1)) for index, (_, start, end) in enumerate(turns)]
        return self._traced(given.model_copy(update={"messages": messages}), decoded, placed)

    def write_answer(self, prompt: Prompt, message: Message) -> str:
        """What this model would have written after `prompt` for an assistant's message, without the end of the turn."""
        reasoning = f"<think>\n{message.reasoning}\n</think>\n\n" if message.reasoning else ""
        return reasoning + self.template.write_answer(prompt.request, message)

    def hidden(self, prompt: Prompt) -> set[int]:
        """The special tokens that are no part of an answer's text."""
        return {id_ for id_, token in self.codec.special.items() if token not in prompt.syntax.markers}

    @staticmethod
    def response(prompt: Prompt, answer: Text, finish: FinishReason, *, calls: bool = True) -> Response:
        text, found = (
            prompt.syntax.parse(answer.text, prompt.request.tools, prompt.text) if calls else (answer.text, ())
        )
        return Response(
            text=text,
            raw=answer.text,
            tool_calls=found,
            finish_reason="tool_calls" if found and finish == "stop" else finish,
            prompt_tokens=len(prompt.ids),
            completion_tokens=len(answer.ids),
        )

    def _traced(self, request: Request, encoded: Text, placed: Sequence[_Placed]) -> Prompt:
        written = np.array(encoded.spans, dtype=np.int64).reshape(-1, 2)
        owners, spans = np.full(len(written), -1), np.zeros_like(written)
        for place in placed:
            inside = (written - place.start).clip(0, len(place.offsets) - 1)
            tokens = inside[:, 1] > inside[:, 0]
            owners[tokens], spans[tokens] = place.message, place.offsets[inside[tokens]]
        return Prompt(request, encoded.text, encoded.ids, owners, spans, self.template.syntax(request))

    def _skeleton(self, request: Request, *, ask: bool = True) -> tuple[list[str], list[int]]:
        """The template's own text, and the messages that stand between its pieces."""
        mark = secrets.token_hex(8)
        holes = [m.content.strip() and f"{mark}{index}{mark}" for index, m in enumerate(request.messages)]
        holes = [hole or message.content for hole, message in zip(holes, request.messages, strict=True)]
        pieces = re.split(rf"{mark}(\d+){mark}", self.template.render(request, holes, ask=ask))
        return pieces[::2], [int(index) for index in pieces[1::2]]

    def _place(self, request: Request, text: str) -> Iterator[_Placed]:
        """Find each message in `text`. Searching for its content alone would match the template's own words."""
        scaffold, order = self._skeleton(request)
        at = 0
        for before, index, after in zip(scaffold, order, scaffold[1:], strict=False):
            found = text.find(before, at)
            at = found + len(before) if found >= 0 else at
            forms = list(_written_forms(request.messages[index].content, text, at))
            for length, offsets in sorted(forms, key=lambda form: not text.startswith(after, at + form[0]))[:1]:
                yield _Placed(index, at, offsets)
                at += length

    def _turns(self, text: str) -> Iterator[tuple[Role, int, int]]:
        """Each turn's role and characters. Only the template's own marks are left out."""
        openers = self._turn_marks
        pattern = "|".join(map(re.escape, sorted(openers, key=len, reverse=True)))
        if not (openers and (marks := list(re.finditer(pattern, text)))):
            return

        def closed(closer: str, start: int, end: int) -> tuple[int, int]:
            at = text.rfind(closer, start, end)
            return (end, end) if at < 0 else (at, at + len(closer))

        def unmarked(role: Role, start: int, end: int) -> Iterator[tuple[Role, int, int]]:
            if start < end and self._special.sub("", text[start:end]).strip():
                yield role, start, end

        yield from unmarked("system", 0, marks[0].start())
        for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=True):
            role, closer = openers[mark[0]]
            if role == "assistant" and mark.end() == len(text):
                return
            stop, after = closed(closer, mark.end(), end)
            yield role, mark.end(), stop
            # Mistral's templates open no turn for the assistant, and list the tools between two turns.
            stop, rest = closed(self._answer_closer, after, end)
            yield from unmarked("assistant", after, stop)
            yield from unmarked("system", rest, end)

    @cached_property
    def _special(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self.codec.special.values())))

    def _scaffold(self, roles: Sequence[Role], *, ask: bool = False) -> list[str]:
        turns = tuple(Message(role=role, content="x", tool_call_id="1") for role in roles)
        return self._skeleton(Request(messages=turns), ask=ask)[0]

    @cached_property
    def _answer_closer(self) -> str:
        with suppress(InputError):
            return self._scaffold(("user", "assistant"))[-1]
        return ""

    @cached_property
    def _turn_marks(self) -> dict[str, tuple[Role, str]]:
        """By the text that opens a turn: its role, and the text that closes it."""
        if not self.template.exists:
            return {}
        marks: dict[str, tuple[Role, str]] = {}
        for roles in _SAMPLE_CONVERSATIONS:
            # A template that refuses one of these has no marks for its last role.
            with suppress(InputError):
                *_, between, closer = self._scaffold(roles)
                if (opener := between.removeprefix(self._scaffold(roles[:-1])[-1])).strip():
                    marks[opener] = (roles[-1], closer)
        # The first turn, and the one that the model is asked to write, may open in ways of their own.
        with suppress(InputError):
            lone = self._scaffold(("user",))
            if lone[0].strip() and not any(opener in lone[0] for opener in marks):
                marks[lone[0]] = ("user", lone[-1])
            if (opener := self._scaffold(("user",), ask=True)[-1].removeprefix(lone[-1])).strip():
                marks.setdefault(opener, ("assistant", self._answer_closer))
        # Templates that name the role write any other role in the same way, whether or not they know it.
        named: tuple[Role, ...] = ("system", "tool")
        for opener, (role, closer) in list(marks.items()):
            if role == "user" and "user" in opener:
                marks = {opener.replace("user", other): (other, closer) for other in named} | marks
        return marks


def _written_forms(content: str, text: str, at: int) -> Iterator[tuple[int, Integers]]:
    """The ways in which `content` may stand in `text` at `at`: as it is, trimmed, or escaped as JSON."""
    for form in dict.fromkeys((content, content.strip(), content.lstrip(), content.rstrip())):
        if text.startswith(form, at):
            yield len(form), np.arange(len(form) + 1) + content.index(form)
    escaped = json.dumps(content, ensure_ascii=False)[1:-1]
    if escaped != content and text.startswith(escaped, at):
        widths = [len(json.dumps(character, ensure_ascii=False)) - 2 for character in content]
        yield len(escaped), np.append(np.repeat(np.arange(len(content)), widths), len(content))
