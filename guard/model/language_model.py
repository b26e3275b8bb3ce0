"""A model with its tokenizer, as the rest of the library sees them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from guard.chat.prompt import ChatFormat, Prompt
from guard.chat.text import Text
from guard.errors import InputError
from guard.model.anatomy import Anatomy, generator_in
from guard.model.families import Layout
from guard.model.fingerprint import head_fingerprint, weights_fingerprint
from guard.model.passes import context_length
from guard.strings import storable


class LanguageModel:
    def __init__(self, model: Any, tokenizer: Any, layout: Layout | None = None) -> None:
        self.model = generator_in(model)
        self.tokenizer = tokenizer
        self.name: str = self.model.config.name_or_path or type(self.model).__name__
        self.chat = ChatFormat(tokenizer, context_length(self.model))
        self._layout = layout

    @cached_property
    def anatomy(self) -> Anatomy:
        """Checked on first use, so that rules and audit alone work on a model that cannot be read."""
        return Anatomy(self.model, self._layout)

    @cached_property
    def fingerprint(self) -> str:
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
        return str(self.model.dtype).removeprefix("torch.")

    def written(self, prompt: Prompt, answer: Sequence[int], ended: bool) -> Text:
        """The text of a generated answer. Its end token, like any special one, covers no characters."""
        return self.chat.codec.decode(answer, self.chat.hidden(prompt) | set(answer[-1:] if ended else ()))

    def given(self, prompt: Prompt, answer: str) -> Text:
        """The tokens that the model would have written for `answer`, closed by its end token."""
        if not isinstance(answer, str):
            raise InputError(f"The answer must be a string, not {type(answer).__name__}.")
        self.chat.require_room_for(len(answer))
        encoded = self.chat.codec.encode(storable(answer))
        self.chat.require_room(len(prompt.ids) + len(encoded.ids))
        end = len(encoded.text)
        return Text(encoded.text, [*encoded.ids, self.end_token], [*encoded.spans, (end, end)])
