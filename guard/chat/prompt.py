"""A request as tokens, each traced back to its message and characters, and an answer as a `Response`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os.path import commonprefix
from typing import Any

import numpy as np

from guard.chat.messages import untrusted_spans
from guard.chat.recovery import ConversationFinder
from guard.chat.rendering import TemplateOptions
from guard.chat.template import Integers, Placement, Template
from guard.chat.text import Codec, Text
from guard.enforcement.answer_syntax.answers import AnswerSyntax
from guard.enforcement.answer_syntax.formats import TAGGED_JSON
from guard.errors import InputError
from guard.evidence import FinishReason, Message, Request, Response, ToolCall

__all__ = ["ChatFormat", "Integers", "Prompt"]

# No tokenizer averages more characters a token than this, so longer input is refused without tokenizing it.
_CHARACTERS_PER_TOKEN = 64


@dataclass(frozen=True)
class Prompt:
    """A request as the model reads it."""

    request: Request
    text: str
    ids: list[int]
    owners: Integers
    """[P], the message that each token comes from, or -1 for the template's own."""
    spans: Integers
    """[P, 2], the token's characters in that message."""
    answer_syntax: AnswerSyntax
    """The formats in which its answer is read."""
    native: bool = False
    """Whether the template's own tool prompt was used, and not the guard's."""


class ChatFormat:
    """Writes prompts for one model, and reads its answers.

    Args:
        tokenizer: A fast tokenizer, with or without a chat template.
        context_length: The most tokens that the model can read, if that is known.
    """

    def __init__(self, tokenizer: Any, context_length: int | None) -> None:
        self.codec = Codec(tokenizer)
        self.context_length = context_length
        self.template = Template(tokenizer)

    def prompt(
        self,
        request: Request,
        untrusted_roles: Collection[str] = ("tool",),
        template_options: TemplateOptions | None = None,
    ) -> Prompt:
        """Write and tokenize a request. Raises `InputError` if it cannot be written whole or does not fit.

        Args:
            request: The messages and tools.
            untrusted_roles: In messages of these roles, as in untrusted parts, a spelled control token stays text.
            template_options: Variables for the chat template, such as `enable_thinking`.
        """
        self.require_room_for(sum(len(message.content) for message in request.messages))
        written = self.template.write(request, untrusted_roles, options=template_options)
        # Now with the tools and the earlier calls.
        self.require_room_for(len(written.text))
        literal = [
            place.written(span)
            for place in written.placements
            for span in untrusted_spans(request.messages[place.message], untrusted_roles)
        ]
        encoded = self.codec.encode(written.text, add_special_tokens=not self.template.exists, literal=literal)
        if not encoded.ids:
            raise InputError("The prompt is empty, and this model has no chat template to start from. Pass some text.")
        self.require_room(len(encoded.ids) + 1)
        syntax = self.template.dialect.syntax(request.tools, native=written.native)
        opened = [known for known in syntax.reasoning_formats if written.text.rstrip().endswith(known.opener)]
        syntax = replace(syntax, open_reasoning=opened[0] if opened else None)
        return Prompt(request, encoded.text, encoded.ids, *_traced(encoded, written.placements), syntax, written.native)

    def before_given(self, prompt: Prompt, answer: str = "") -> Prompt:
        """The prompt for an answer from elsewhere. Reasoning that it opens is closed, unless the answer closes it."""
        opened = prompt.answer_syntax.open_reasoning
        if not opened or (opened.closer in answer and not answer.lstrip().startswith(opened.opener)):
            return prompt
        closing = self.write_answer(prompt, Message(role="assistant"))
        ids = self.codec.ids(closing)
        return replace(
            prompt,
            text=prompt.text + closing,
            ids=prompt.ids + ids,
            owners=np.pad(prompt.owners, (0, len(ids)), constant_values=-1),
            spans=np.pad(prompt.spans, ((0, len(ids)), (0, 0))),
            answer_syntax=replace(prompt.answer_syntax, open_reasoning=None),
        )

    def recover(self, ids: Sequence[int], given: Request) -> Prompt:
        """The prompt behind tokens that someone else prepared, with its messages, earlier calls and tool results.

        `given` supplies all but the messages.
        """
        decoded = self.codec.decode(ids)
        found = self._conversations.find(decoded.text, given.tools)
        request = given.model_copy(update={"messages": found.messages})
        syntax = self.template.dialect.syntax(given.tools, native=False)
        opened = [
            known
            for known in syntax.reasoning_formats
            if found.answer_start.rfind(known.opener) > found.answer_start.rfind(known.closer)
        ]
        syntax = replace(syntax, open_reasoning=opened[0] if opened else None)
        native = self.template.dialect.call_format is not None
        return Prompt(request, decoded.text, decoded.ids, *_traced(decoded, found.placements), syntax, native)

    def require_room_for(self, characters: int) -> None:
        """Refuse, before it is tokenized, a text that surely does not fit the context."""
        self.require_room(characters // _CHARACTERS_PER_TOKEN, "at least ")

    def require_room(self, tokens: int, qualifier: str = "") -> None:
        """Raise `InputError` if so many tokens do not fit the context."""
        if self.context_length and tokens > self.context_length:
            raise InputError(
                f"The input needs {qualifier}{tokens:,} tokens and the model's context holds {self.context_length:,}. "
                "Shorten it; nothing is cut for you."
            )

    def hidden(self, prompt: Prompt) -> set[int]:
        """The special tokens to leave out when an answer is decoded: all but the marks of reasoning and calls."""
        return {id_ for id_, token in self.codec.special.items() if token not in prompt.answer_syntax.marks}

    @staticmethod
    def response(prompt: Prompt, answer: Text, finish: FinishReason, *, calls: bool = True) -> Response:
        """Take a finished answer apart into reasoning, text and calls. `calls=False` leaves calls in the text."""
        parts = prompt.answer_syntax.parse(answer.text, calls=calls, cut_off=finish not in ("stop", "tool_calls"))
        return Response(
            text=parts.text,
            reasoning=parts.reasoning,
            reasoning_span=parts.reasoning_span,
            raw=answer.text,
            tool_calls=tuple(parts.calls),
            finish_reason="tool_calls" if parts.calls and finish == "stop" else finish,
            prompt_tokens=len(prompt.ids),
            completion_tokens=len(answer.ids),
        )

    @staticmethod
    def certain(prompt: Prompt, written_so_far: str) -> tuple[str, str]:
        """The reasoning and the text that can be streamed: the final ones start with them, whatever follows."""
        return prompt.answer_syntax.certain(written_so_far)

    def write_answer(self, prompt: Prompt, message: Message) -> str:
        """What this model would have written after `prompt` for an assistant's message, without the end of the turn."""
        return self.template.dialect.write_answer(message, prompt.answer_syntax.open_reasoning, native=prompt.native)

    def call_openings(self, prompt: Prompt, names: Sequence[str]) -> list[list[int]]:
        """For each tool, the tokens of an answer that calls it, up to its arguments. They close any open reasoning."""
        takes_arguments = {tool.name for tool in prompt.request.tools if tool.parameters.get("properties")}
        return [self._call_opening(prompt, name, name in takes_arguments) for name in names]

    def stops_after_call(self, prompt: Prompt) -> tuple[str, ...]:
        """The stop strings for a forced call. A model with no tool prompt of its own goes on to invent the result."""
        return () if prompt.native else (TAGGED_JSON.closer,)

    def _call_opening(self, prompt: Prompt, name: str, takes_arguments: bool) -> list[int]:
        """The cut is made between tokens of a whole call, since half of a token such as `{"` would mislead."""

        def written(name: str, arguments: dict[str, Any]) -> str:
            call = ToolCall(id="", name=name, arguments=arguments)
            return self.write_answer(prompt, Message(role="assistant", tool_calls=(call,)))

        bare = written(name, {})
        full = written(name, {"key": "value"})
        shared = commonprefix([bare, full])  # noqa: RUF071
        name_end = shared.rfind(name) + len(name)
        arguments_start = len(shared.rstrip("{<"))
        call = self.codec.encode(full if takes_arguments else bare)
        tokens = zip(call.ids, call.spans, strict=True)
        # The token after the name tells it from a longer name that starts with it.
        return [token for token, (start, end) in tokens if start <= name_end or end <= arguments_start]

    @cached_property
    def _conversations(self) -> ConversationFinder:
        return ConversationFinder(self.template)


def _traced(encoded: Text, placements: Sequence[Placement]) -> tuple[Integers, Integers]:
    """`Prompt.owners` and `Prompt.spans`."""
    written = np.array(encoded.spans, dtype=np.int64).reshape(-1, 2)
    owners = np.full(len(written), -1)
    spans = np.zeros_like(written)
    # A token that the tokenizer adds has the span (0, 0) wherever it stands.
    starts, ends = np.maximum.accumulate(written, axis=0).T.copy()
    for place in placements:
        near = slice(np.searchsorted(ends, place.start), np.searchsorted(starts, place.end))
        inside = (written[near] - place.start).clip(0, len(place.offsets) - 1)
        tokens = inside[:, 1] > inside[:, 0]
        owners[near][tokens] = place.message
        spans[near][tokens] = place.offsets[inside[tokens]]
    return owners, spans
