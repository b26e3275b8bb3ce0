"""One request on its way through generation: what has been written so far, and what of it may be shown."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from threading import Event
from typing import Any

from torch import Tensor

from guard.chat.prompt import Prompt
from guard.chat.text import Text
from guard.chat.tool_syntax import before_marker
from guard.engines.generate import Job
from guard.errors import InputError
from guard.evidence import Concept, Evidence, FinishReason, Hallucination, Injection, Signals
from guard.model.language_model import LanguageModel
from guard.model.observer import Observation
from guard.model.prefixes import Prefix
from guard.runtime.witness import Witness

_LONG_PROMPT = 256
"""A first turn of this many tokens is kept in case a second follows. A shorter one is cheap to read again."""
_SHAPING = ("logits_processor", "prefix_allowed_tokens_fn", "stopping_criteria", "custom_generate", "assistant_model")
"""Options of `generate` with a state of their own, which retries in a batch of another shape cannot follow."""


class Turn:
    def __init__(self, llm: LanguageModel, prompt: Prompt, max_new_tokens: int, stop: str | Sequence[str]) -> None:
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
        self.may_flow: Callable[[], bool] = lambda: True
        """While it is false, text waits for the decision."""
        self.record_id: str | None = None
        """Of a stream whose start is recorded."""
        self.options: Mapping[str, Any] = {}
        """Those of `generate`, which refinement keeps to."""
        self.constrained = False
        """Whether its own processor rules out tokens."""
        self.keeps_cache = False
        self.cache: Prefix | None = None
        self._emitted = ""
        self._llm = llm
        self._decoder = llm.chat.codec.decoder(llm.chat.hidden(prompt))
        self._cancelled = False
        self._relayed: str | None = None

    def job(self, ends: Sequence[int]) -> Job:
        request = self.prompt.request
        turns = sum(message.role != "system" for message in request.messages)
        is_long = len(self.prompt.ids) >= _LONG_PROMPT
        follows = self.cancel or self.emit or self.stop
        return Job(
            self.prompt.ids,
            self.max_new_tokens,
            on_token=(lambda token: token in ends or self._on_token(token)) if follows else None,
            process=self.process,
            keep_prefix=bool(request.conversation_id or request.tools or turns > 1 or is_long),
            on_cache=partial(setattr, self, "cache") if self.keeps_cache else None,
        )

    @property
    def may_change(self) -> bool:
        """Whether another answer may take this one's place: none of it was shown, and no caller's code shaped it."""
        shaped = self.constrained or any(self.options.get(name) for name in _SHAPING)
        return not (shaped or self._emitted or self._cancelled)

    def relay(self, piece: str) -> bool:
        """Take text that another engine wrote, in place of tokens. True when the answer must end here."""
        self._relayed = (self._relayed or "") + piece
        return self._is_cancelled() or self._follow(self._relayed)

    def so_far(self) -> Text:
        return self._decoder.finish() if self._relayed is None else self._llm.chat.codec.encode(self._relayed)

    def failed(self, witness: Witness, error: Exception) -> Evidence:
        """The evidence of an answer that an error cut short."""
        return self._unread(witness, "error", f"Generation failed with {type(error).__name__}.")

    def unanswered(self, witness: Witness) -> Evidence:
        """The evidence of a turn that was cancelled before the model saw it. There is nothing for a person to judge."""
        why = "The request was cancelled before its first token."
        evidence = self._unread(witness, "cancelled", why)
        if evidence.signals is None:
            return evidence
        signals = Signals(
            hallucination=Hallucination.without_values("not_applicable", why),
            injection=Injection.without_values("not_applicable", why),
            concepts=dict.fromkeys(evidence.signals.concepts, Concept.without_values("not_applicable", why)),
        )
        return evidence.model_copy(update={"signals": signals})

    def remainder(self, released: str) -> str:
        """What a stream still owes its reader once the decision is made."""
        return released.removeprefix(self._emitted)

    def answer(self, seen: Observation) -> tuple[Text, FinishReason]:
        """The finished answer, cut before any stop string."""
        if self._relayed is None:
            return self.cut(seen)
        # Decoding its tokens again need not give the very text that was streamed.
        relayed, end = self.so_far(), len(self._relayed)
        return self.cut(seen, Text(relayed.text, seen.answer, [*relayed.spans, (end, end)][: len(seen.answer)]))

    def cut(self, seen: Observation, written: Text | None = None) -> tuple[Text, FinishReason]:
        """The same for any answer to this prompt."""
        written = written or self._llm.written(self.prompt, seen.answer, seen.ended)
        if cuts := [written.text.index(text) for text in self.stop if text in written.text]:
            cut = min(cuts)
            spans = [(min(start, cut), min(end, cut)) for start, end in written.spans]
            return Text(written.text[:cut], written.ids, spans), "stop"
        return written, "cancelled" if self._cancelled else seen.finish

    def _unread(self, witness: Witness, finish: FinishReason, why: str) -> Evidence:
        answer = self.so_far()
        seen = Observation(self.prompt.ids, answer.ids, False, "live", failure=why)
        return witness.evidence(self.prompt, answer, finish, seen, ())

    def _is_cancelled(self) -> bool:
        self._cancelled = self.cancel is not None and self.cancel.is_set()
        return self._cancelled

    def _on_token(self, token: int) -> bool:
        if self._is_cancelled():
            return True
        self._decoder.step(token)
        return self._follow(self._decoder.text)

    def _follow(self, text: str) -> bool:
        if self.emit and self.may_flow():
            certain = self.prompt.syntax.certain_text(text[: before_marker(text, self.stop)], self.prompt.request.tools)
            if certain > len(self._emitted):
                self.emit(text[len(self._emitted) : certain])
                self._emitted = text[:certain]
        return any(stop in text for stop in self.stop)
