"""A model with its tokenizer, as the rest of the library sees them."""

from collections.abc import Collection, Sequence
from copy import copy
from functools import cached_property
from typing import Any

from guard.chat.prompt import ChatFormat, Prompt
from guard.chat.text import Text
from guard.evidence import Request
from guard.model.anatomy import Anatomy, generator_in
from guard.model.families import Layout
from guard.model.fingerprint import head_fingerprint, weights_fingerprint
from guard.model.passes import context_length
from guard.model.windows import MAX_CONTEXTS
from guard.strings import storable


class LanguageModel:
    """A transformers model and its tokenizer. `layout` describes a family that the library does not know."""

    def __init__(self, model: Any, tokenizer: Any, layout: Layout | None = None) -> None:
        self.model = generator_in(model)
        self.tokenizer = tokenizer
        self.name: str = self.model.config.name_or_path or type(self.model).__name__
        self.chat = ChatFormat(tokenizer, context_length(self.model))
        self._layout = layout

    @cached_property
    def anatomy(self) -> Anatomy:
        """Its blocks and norms, checked on first use so that rules and audit alone work on any model."""
        return Anatomy(self.model, self._layout)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the decoder's weights that is the same in float32 and bfloat16."""
        return weights_fingerprint(self.anatomy)

    @cached_property
    def identity(self) -> str:
        """Names the weights, with any adapter, and the dtype: what cached results depend on."""
        head = head_fingerprint(self.anatomy)
        return "-".join([self.fingerprint[:24], *([head[:12]] if head else []), self.dtype])

    @property
    def end_token(self) -> int:
        """Closes an answer that the model did not write here."""
        return int(self.tokenizer.eos_token_id or 0)

    @property
    def dtype(self) -> str:
        """The name of the weights' type, such as `bfloat16`."""
        return str(self.model.dtype).removeprefix("torch.")

    def written(self, prompt: Prompt, answer: Sequence[int], ended: bool) -> Text:
        """The text of a generated answer. Its end token, like any special one, covers no characters."""
        return self.chat.codec.decode(answer, self.chat.hidden(prompt) | set(answer[-1:] if ended else ()))

    def given(self, prompt: Prompt, answer: str) -> Text:
        """The tokens that the model would have written for `answer`, which must fit its context after `prompt`."""
        tokens = self.tokens_to_read(answer)
        self.chat.require_room(len(prompt.ids) + len(tokens.ids) - 1)
        return tokens

    def tokens_to_read(self, answer: str) -> Text:
        """The tokens of an answer from elsewhere, closed by the model's end token."""
        self.chat.require_room_for(len(answer))
        encoded = self.chat.codec.encode(storable(answer))
        end = len(encoded.text)
        return Text(encoded.text, [*encoded.ids, self.end_token], [*encoded.spans, (end, end)])

    def prompt_to_read(self, request: Request, untrusted_roles: Collection[str]) -> Prompt:
        """The prompt of a conversation that the model only reads, which may therefore be longer than its context."""
        return self._windowed_chat.prompt(request, untrusted_roles)

    @cached_property
    def _windowed_chat(self) -> ChatFormat:
        chat = copy(self.chat)
        chat.context_length = chat.context_length and chat.context_length * MAX_CONTEXTS
        return chat
