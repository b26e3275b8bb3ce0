"""One request on its way through generation: what has been written so far, and what of it may be shown."""

from collections.abc import Callable, Sequence
from threading import Event

from torch import Tensor

from guard.errors import InputError
from guard.evidence import FinishReason
from guard.model.generation import Job
from guard.model.language_model import LanguageModel
from guard.model.observer import Observation
from guard.model.prompt import Prompt
from guard.model.text import Text
from guard.model.tool_syntax import before_marker


class Turn:
    def __init__(self, subject: LanguageModel, prompt: Prompt, max_new_tokens: int, stop: str | Sequence[str]) -> None:
        if isinstance(max_new_tokens, bool) or not isinstance(max_new_tokens, int) or max_new_tokens < 1:
            raise InputError(f"max_new_tokens must be a whole number of at least 1, not {max_new_tokens!r}.")
        self.prompt = prompt
        self.max_new_tokens = max_new_tokens
        self.stop = (stop,) if isinstance(stop, str) else tuple(stop)
        if not all(isinstance(text, str) and text for text in self.stop):
            raise InputError("stop must be a string or a list of strings, none of them empty.")
        self.process: Callable[[Tensor, Tensor], Tensor] | None = None
        """This turn's own logits processor; see `Job.process`."""
        self.cancel: Event | None = None
        """Setting it ends the answer at the next token."""
        self.emit: Callable[[str], None] | None = None
        """Receives text as soon as it is certain to be released as text."""
        self.record_id: str | None = None
        """Of a stream whose start is recorded."""
        self._emitted = ""
        self._subject = subject
        self._decoder = subject.chat.codec.decoder(subject.chat.hidden(prompt))
        self._cancelled = False

    def job(self, ends: Sequence[int]) -> Job:
        request = self.prompt.request
        turns = sum(message.role != "system" for message in request.messages)
        follows = self.cancel or self.emit or self.stop
        return Job(
            self.prompt.ids,
            self.max_new_tokens,
            on_token=(lambda token: token in ends or self._on_token(token)) if follows else None,
            process=self.process,
            keep_prefix=bool(request.conversation_id or request.tools or turns > 1),
        )

    def so_far(self) -> Text:
        return self._decoder.finish()

    def remainder(self, released: str) -> str:
        """What a stream still owes its reader once the decision is made."""
        return released.removeprefix(self._emitted)

    def answer(self, seen: Observation) -> tuple[Text, FinishReason]:
        """The finished answer, cut before any stop string."""
        written = self._subject.written(self.prompt, seen.answer, seen.ended)
        if cuts := [written.text.index(text) for text in self.stop if text in written.text]:
            cut = min(cuts)
            spans = [(min(start, cut), min(end, cut)) for start, end in written.spans]
            return Text(written.text[:cut], written.ids, spans), "stop"
        return written, "cancelled" if self._cancelled else seen.finish

    def _on_token(self, token: int) -> bool:
        if self.cancel and self.cancel.is_set():
            self._cancelled = True
            return True
        self._decoder.step(token)
        text = self._decoder.text
        if self.emit:
            certain = self.prompt.syntax.certain_text(text[: before_marker(text, self.stop)], self.prompt.request.tools)
            if certain > len(self._emitted):
                self.emit(text[len(self._emitted) : certain])
                self._emitted = text[:certain]
        return any(stop in text for stop in self.stop)
