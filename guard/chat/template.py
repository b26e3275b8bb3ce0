"""Writing a conversation as the model's prompt text, so that no message goes missing and each one's place is known.

Each message goes through the template between two random marks, which are then taken out again. Searching the prompt
for a message's text instead could find the template's own words.
"""

import json
import re
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guard.chat.arranging import TOOL_PROMPT_OPENING, Arrangement, arranged, arrangements
from guard.chat.dialect import Dialect
from guard.chat.messages import untrusted_spans
from guard.chat.rendering import TEMPLATE_ERRORS, Renderer, TemplateOptions
from guard.errors import InputError
from guard.evidence import Message, Request, Span

Integers = NDArray[np.int64]

_JSON_ESCAPE = re.compile(r"\\u(?i:d[89ab]..\\ud[c-f]..|....)|\\.")


@dataclass(frozen=True)
class Placement:
    """A message's content inside the prompt text."""

    message: int
    start: int
    offsets: Integers
    """For each boundary between the characters written there, the matching boundary in the content."""

    @property
    def end(self) -> int:
        """Where it ends in the prompt text."""
        return self.start + len(self.offsets) - 1

    def written(self, span: Span) -> Span:
        """Where a span of the content stands in the prompt text."""
        start, end = self.start + np.searchsorted(self.offsets, span).clip(max=len(self.offsets) - 1)
        return int(start), int(end)


@dataclass
class PromptText:
    """A prompt's text, and where the messages stand in it."""

    text: str
    native: bool
    """Whether the template's own tool prompt was used, and not the guard's."""
    placements: list[Placement] = field(default_factory=list)
    rewritten: dict[int, str] = field(default_factory=dict)
    """The messages that the template changed, each with what it made of it."""


def escaped_offsets(written: str) -> Integers:
    """The `Placement.offsets` of `written`, the inside of a JSON string."""
    ends_character = np.ones(len(written), dtype=np.int64)
    for escape in _JSON_ESCAPE.finditer(written):
        ends_character[escape.start() : escape.end() - 1] = 0
    return np.append(0, ends_character.cumsum())


class Template:
    """A model's chat template, made to write any conversation whole."""

    def __init__(self, tokenizer: Any) -> None:
        self.renderer = Renderer(tokenizer)
        self.dialect = Dialect(tokenizer, self.renderer)
        self.exists = bool(self.renderer.source)

    def render(self, request: Request, contents: Sequence[str], *, ask: bool = True) -> str:
        """The prompt's text, with `contents` in place of the messages' own. `ask` opens the assistant's turn."""
        pairs = zip(request.messages, contents, strict=True)
        messages = tuple(message.model_copy(update={"content": content}) for message, content in pairs)
        return self.write(request.model_copy(update={"messages": messages}), ask=ask).text

    def write(
        self,
        request: Request,
        untrusted_roles: Collection[str] = ("tool",),
        *,
        ask: bool = True,
        options: TemplateOptions | None = None,
    ) -> PromptText:
        """The prompt in the first arrangement of which the template drops nothing. Raises `InputError` if none is."""
        # The template is not shown untrusted text, which could steer it or make it refuse the conversation, nor an
        # answer's text, which it would cut at a mere mention of `</think>`. Both are put in afterwards.
        unseen = {
            index
            for index, message in enumerate(request.messages)
            if message.role == "assistant" or untrusted_spans(message, untrusted_roles)
        }
        variables = self.renderer.checked_options(options)
        problems = []
        for arrangement in arrangements(self.dialect):
            try:
                written = self._write(request, arrangement, ask, variables, unseen)
                if written.rewritten:
                    # Such a message holds a command for the template, like SmolLM3's /no_think. Marks could upset it.
                    rewritten = written.rewritten
                    written = self._write(request, arrangement, ask, variables, unseen, unmarked=rewritten)
                    _place_rewritten(written, request, rewritten)
                return written
            except InputError as error:
                problems.append(str(error))
            except TEMPLATE_ERRORS as error:
                problems.append(f"The model's chat template refuses these messages: {error}")
        raise InputError(problems[0])

    def _write(
        self,
        request: Request,
        arrangement: Arrangement,
        ask: bool,
        options: TemplateOptions,
        unseen: Collection[int],
        unmarked: Collection[int] = (),
    ) -> PromptText:
        marks = _Marks(unseen)
        messages = []
        for index, message in enumerate(request.messages):
            thought, start = self._inline_reasoning(message)
            content = message.content if index in unmarked else marks.around(index, message, start)
            messages.append(message.model_copy(update={"content": content, "reasoning": message.reasoning or thought}))
        turns = arranged(messages, request.tools, arrangement, self.dialect)
        text = self.renderer.render(turns, request.tools if arrangement.native else (), ask, options)
        known = self.dialect.call_format
        if known and arrangement.native and self.dialect.text_beside_calls == "inserted":
            text = marks.moved_before(known.opener, text)
        if request.tools and (request.tools[-1].name if arrangement.native else TOOL_PROMPT_OPENING) not in text:
            raise InputError("The model's chat template drops the tools.")
        return marks.removed(text, arrangement.native)

    def _inline_reasoning(self, message: Message) -> tuple[str, int]:
        """Reasoning that a client left in an assistant's content and that the template would take out, and its end."""
        known = self.dialect.reasoning
        if message.role != "assistant" or message.untrusted or not self.dialect.moves_reasoning:
            return "", 0
        thought, closer, _ = message.content.partition(known.closer)
        has_opener = thought.lstrip().startswith(known.opener)
        prompt_had_opener = thought.endswith("\n") and known.opener not in thought
        if closer and (has_opener or prompt_had_opener):
            return thought.strip().removeprefix(known.opener).strip(), len(thought + closer)
        return "", 0


class _Marks:
    """The marks of one pass through the template. For the messages in `unseen`, one mark stands for the text."""

    def __init__(self, unseen: Collection[int]) -> None:
        self._unseen = unseen
        self._mark = secrets.token_hex(8)
        self._contents: dict[int, tuple[str, Span]] = {}
        """By message: its content, and the span of it between the marks."""

    def around(self, index: int, message: Message, start: int) -> str:
        """The message's content from `start` on, with marks inside any white space that the template may trim."""
        content = message.content
        rest = content[start:]
        if not rest.strip():
            return rest
        first = len(content) - len(rest.lstrip())
        last = len(content.rstrip())
        self._contents[index] = (content, (first, last))
        if index in self._unseen:
            # What becomes of the quote shows whether the template writes this message as a JSON string.
            inside = f'{self._mark}whole{index}"x'
        else:
            inside = f"{self._mark}open{index}x{content[first:last]}{self._mark}close{index}x"
        leading = "" if start else content[:first]
        return leading + inside + content[last:]

    def moved_before(self, opener: str, text: str) -> str:
        """Move each answer's text out of the name of its first call, to before the `opener` of that call."""
        in_name = rf'({re.escape(opener)}[^"]*"name": ")({self._mark}whole\d+)\\?"x'
        return re.sub(in_name, r'\2"x\1', text)

    def removed(self, marked: str, native: bool) -> PromptText:
        """The prompt without the marks. Raises `InputError` if a message is missing from it."""
        pattern = rf'{self._mark}(?:whole(\d+)(\\?)"x|open(\d+)x(.*?){self._mark}close\3x)'
        pieces: list[str] = []
        found: list[tuple[int, int, str]] = []
        at = length = 0
        for match in re.finditer(pattern, marked, re.DOTALL):
            whole, is_escaped, opened, inside = match.groups()
            index = int(whole or opened)
            content, (first, last) = self._contents[index]
            if whole:
                inside = _in_json(content[first:last]) if is_escaped else content[first:last]
            pieces += [marked[at : match.start()], inside]
            length += match.start() - at
            found.append((index, length, inside))
            length += len(inside)
            at = match.end()
        missing = self._contents.keys() - {index for index, _, _ in found}
        if missing:
            raise InputError(
                f"The model's chat template drops or rewrites message {min(missing)}, so it cannot be read."
            )
        written = PromptText("".join([*pieces, marked[at:]]), native)
        for index, start, inside in found:
            self._place(written, index, start, inside)
        return written

    def _place(self, written: PromptText, index: int, start: int, inside: str) -> None:
        content, (first, last) = self._contents[index]
        is_verbatim = inside == content[first:last]
        if not is_verbatim and inside != _in_json(content[first:last]):
            written.rewritten[index] = inside
            return
        # The white space around the marks belongs to the message too, unless the template trimmed it.
        spell = str if is_verbatim else _in_json
        if written.text.startswith(spell(content[last:]), start + len(inside)):
            last = len(content)
        if written.text.endswith(spell(content[:first]), 0, start):
            start -= len(spell(content[:first]))
            first = 0
        offsets = np.arange(last - first + 1) if is_verbatim else escaped_offsets(_in_json(content[first:last]))
        written.placements.append(Placement(index, start, offsets + first))


def _place_rewritten(written: PromptText, request: Request, rewritten: dict[int, str]) -> None:
    """Place what is left of each rewritten message, if that is one piece of it."""
    for index, inside in rewritten.items():
        left = inside.strip()
        start = written.text.find(left)
        offset = request.messages[index].content.find(left)
        if left and min(start, offset) >= 0:
            written.placements.append(Placement(index, start, np.arange(len(left) + 1) + offset))


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
