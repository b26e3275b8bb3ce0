"""The reader: the model whose hidden states become an answer's signals."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Literal
from weakref import WeakValueDictionary

from guard.chat.prompt import Prompt
from guard.chat.reading import aligned
from guard.chat.text import Text
from guard.engines.engine import Answer, Query
from guard.errors import EndpointError, InputError
from guard.evidence import Evidence, Message, Request, Signals
from guard.model.generation import Generator
from guard.model.interception import unwatched
from guard.model.language_model import LanguageModel
from guard.model.observer import Observer
from guard.model.prefixes import is_conversation
from guard.model.windows import WindowedReplay
from guard.signals.profile import Profile
from guard.signals.signal import Signal
from guard.signals.signal_set import SignalSet, TracedAnswer


@dataclass(frozen=True)
class SignalReading:
    """The signals of one answer, and how they were read."""

    signals: Signals
    reader: "Reader"
    capture: Literal["live", "replay"]
    model_seconds: float
    guard_seconds: float

    def added_to(self, evidence: Evidence) -> Evidence:
        """`evidence` with these signals and their provenance."""
        how = {
            "reader": self.reader.llm.name,
            "dtype": self.reader.llm.dtype,
            "profile_digest": self.reader.profile.digest,
            "capture": self.capture,
            "model_seconds": self.model_seconds,
            "guard_seconds": self.guard_seconds,
        }
        provenance = evidence.provenance.model_copy(update=how)
        return evidence.model_copy(update={"signals": self.signals, "provenance": provenance})


@dataclass(frozen=True)
class _States:
    """What was kept of an answer's states, or the signals that say why nothing was."""

    found: TracedAnswer | Signals
    capture: Literal["live", "replay"]
    model_seconds: float
    guard_seconds: float = 0.0


class ReadAhead:
    """The reading of a query's conversation while an endpoint answers it, so that only the answer is left after."""

    def __init__(self, query: Query, llm: LanguageModel, replay: WindowedReplay) -> None:
        self.query = query
        self.prompt: Prompt | None = None
        self.seconds = 0.0
        self.abandoned = False
        """Set when there is no time to finish. The answer's signals are then unavailable."""
        self._llm, self._replay = llm, replay
        self._steps: Iterator[None] | None = None

    def step(self) -> bool:
        """Read a little more, and say whether to call again."""
        started = perf_counter()
        try:
            if self._steps is None:
                self.prompt = self._llm.prompt_to_read(self.query.request, self.query.untrusted_roles)
                self._steps = self._replay.read_ahead(self.prompt)
            with unwatched(self._llm.model):
                next(self._steps)
        except Exception:  # The end, or an error that reading the answer meets too if it lasts, and records.
            return False
        finally:
            self.seconds += perf_counter() - started
        return True


class Reader:
    """A model with its signals. It reads its own answers live, and any other in its own chat template.

    Args:
        concepts: A policy's watchlists.
        extra_signals: The user's own.
        prefix_bytes: The memory for conversations' earlier turns.
    """

    def __init__(
        self,
        llm: LanguageModel,
        profile: Profile,
        concepts: Mapping[str, Sequence[str]],
        extra_signals: Sequence[Signal] = (),
        prefix_bytes: int = 0,
    ) -> None:
        self.llm, self.profile = llm, profile
        self._concepts, self._extra_signals, self._prefix_bytes = concepts, extra_signals, prefix_bytes
        self.signals = SignalSet.with_built_ins(llm, profile, concepts, extra_signals)
        self.generator = Generator(
            Observer(llm.model, llm.anatomy, self.signals), llm.chat.context_length, prefix_bytes
        )
        """Writes with this model, and reads it live."""
        self._replay = WindowedReplay(llm.anatomy, self.signals, self.generator.prefixes)
        self._ahead: WeakValueDictionary[int, ReadAhead] = WeakValueDictionary()
        """By the `id` of its request."""

    def watching(self, concepts: Mapping[str, Sequence[str]]) -> "Reader":
        """This reader, or where it watches other `concepts`, a new one of the same model."""
        if concepts == self._concepts:
            return self
        return Reader(self.llm, self.profile, concepts, self._extra_signals, self._prefix_bytes)

    def read(self, answers: Sequence[Answer], untrusted_roles: Collection[str]) -> list[SignalReading]:
        """The signals of each answer. Where its states cannot be read, their status says why."""
        states = [self._states(answer, untrusted_roles) for answer in answers]
        started = perf_counter()
        traced = [one.found for one in states if isinstance(one.found, TracedAnswer)]
        findings = iter(self.signals.findings(traced, untrusted_roles))
        share = (perf_counter() - started) / max(1, len(answers))
        readings = []
        for answer, one in zip(answers, states, strict=True):
            signals = one.found if isinstance(one.found, Signals) else _unless_unread(next(findings), answer.request)
            readings.append(SignalReading(signals, self, one.capture, one.model_seconds, one.guard_seconds + share))
        return readings

    def read_ahead(self, query: Query) -> ReadAhead:
        """Get ready to read a conversation before its answer. Hold on to the result until that answer is read."""
        return self._ahead.setdefault(id(query.request), ReadAhead(query, self.llm, self._replay))

    def _states(self, answer: Answer, untrusted_roles: Collection[str]) -> _States:
        def unread(status: Literal["not_applicable", "unavailable", "error"], reason: str) -> _States:
            return _States(Signals.without_values(self.signals.names, status, reason), "replay", answer.seconds)

        response, tokens = answer.response, answer.tokens
        if isinstance(answer.error, EndpointError) and not response.raw:
            return unread("not_applicable", "The endpoint gave no answer.")
        if answer.error:
            return unread("error", f"Generation failed with {type(answer.error).__name__}.")
        if response.finish_reason == "cancelled" and not (response.raw or response.completion_tokens):
            return unread("not_applicable", "The request was cancelled before its first token.")
        seen = tokens and tokens.seen
        if seen and seen.failure:
            return unread("error", seen.failure)
        # A new policy may have brought other signals since the hooks read it.
        if tokens and seen and seen.trace and seen.extractor is self.signals:
            traced = TracedAnswer(tokens.prompt, tokens.text, response, seen.trace)
            return _States(traced, "live" if seen.capture == "live" else "replay", answer.seconds, seen.guard_seconds)
        ahead = self._ahead.get(id(answer.request))
        if ahead and ahead.abandoned:
            return unread("unavailable", "The server stopped before the conversation was read.")
        try:
            return self._replayed(answer, untrusted_roles, ahead)
        except InputError as error:
            return unread("unavailable", f"The reader cannot take this conversation. {error}")
        except Exception as error:  # An answer without evidence is still recorded, and goes to a person.
            return unread("error", f"Reading the hidden states failed with {type(error).__name__}.")

    def _replayed(self, answer: Answer, untrusted_roles: Collection[str], ahead: ReadAhead | None) -> _States:
        # A new policy may distrust other roles than those of the prompt that was read ahead.
        known = ahead.prompt if ahead and ahead.query.untrusted_roles == untrusted_roles else None
        prompt, text = self._as_own(answer, untrusted_roles, known)
        written_elsewhere = answer.seconds > 0
        with unwatched(self.llm.model):
            keep = written_elsewhere or is_conversation(answer.request)
            trace, in_model, reducing = self._replay.read(prompt, text.ids, keep=keep)
        traced = TracedAnswer(prompt, text, answer.response, trace)
        if not written_elsewhere:
            # For a given answer, the one pass stands in for generation.
            return _States(traced, "replay", in_model, reducing)
        return _States(traced, "replay", answer.seconds, in_model + reducing + (ahead.seconds if ahead else 0))

    def _as_own(self, answer: Answer, untrusted_roles: Collection[str], prompt: Prompt | None) -> tuple[Prompt, Text]:
        """The prompt and the answer as this model would have them. The tokens' spans count in the response's `raw`."""
        if answer.tokens and answer.tokens.llm is self.llm:
            return answer.tokens.prompt, answer.tokens.text
        prompt = self.llm.chat.before_given(prompt or self.llm.prompt_to_read(answer.request, untrusted_roles))
        response = answer.response
        written = response.raw
        if not any(call.malformed for call in response.tool_calls):
            # The reasoning is kept whatever this model's template does with it, since concepts are read there too.
            thought = response.raw[: response.reasoning_span[1]] if response.reasoning_span else ""
            message = Message(role="assistant", content=response.text, tool_calls=response.tool_calls)
            written = thought + (self.llm.chat.write_answer(prompt, message) if response.tool_calls else response.text)
        return prompt, aligned(self.llm.tokens_to_read(written), response.raw)


def _unless_unread(signals: Signals, request: Request) -> Signals:
    """Where a conversation has a part that the reader cannot see, a flag stands, and the lack of one proves nothing."""
    unread = [index for index, message in enumerate(request.messages) if message.unread]
    if not unread:
        return signals
    reason = f"Message {unread[-1]} has a part that is not text, such as an image, and it is unread."
    findings = signals.named()
    for name, finding in findings.items():
        if finding.flagged is False:
            findings[name] = finding.without_values("unavailable", reason)
    return Signals.from_named(findings)
