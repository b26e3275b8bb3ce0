"""The way in for Python programs."""

import asyncio
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from contextvars import copy_context
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, Self

from guard.audit.store import Store
from guard.chat.messages import Messages, Tools, to_request
from guard.enforcement.checks import Verifier, verifier_name
from guard.enforcement.enforcer import Enforcer
from guard.errors import InputError, PolicyError
from guard.evidence import Evidence, Result
from guard.model.families import Layout
from guard.model.interception import unwatched
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model
from guard.model.observer import Observation
from guard.policy import Policy
from guard.runtime.refinement.refiner import refined
from guard.runtime.turn import Turn
from guard.runtime.watch import Watch
from guard.runtime.witness import Witness
from guard.signals.profile import Profile

MAX_NEW_TOKENS = 256
"""When neither the call nor the model's generation settings give a limit."""
PREFIX_CACHE_BYTES = 512 * 2**20

PolicySource = str | Path | Policy | None


class Guard:
    """Wraps one model. Threads can share it.

    Args:
        policy: A YAML file, or the name of a ready policy.
        profile: A profile folder. By default, the one that fits the model's weights.
        store: A database URL. By default `GUARD_STORE`, or a SQLite file in the user's data folder.
        callbacks: Each is called with every `Result`, after it is recorded.
        verifiers: Deterministic checks of your own, each `(request, response) -> problem or None`.
        signals: False runs rules and audit alone, on any model and with no profile.
        layout: Where the parts of a model of an unknown family are.
        deployment: Replicas that give the same name and store keep to one current policy.
        prefix_cache_bytes: The memory for reusing conversations' earlier turns; 0 turns that off.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        policy: PolicySource = None,
        profile: str | Path | Profile | None = None,
        store: str | Path | Store | None = None,
        callbacks: Sequence[Callable[[Result], object]] = (),
        verifiers: Sequence[Verifier] = (),
        signals: bool = True,
        layout: Layout | None = None,
        deployment: str | None = None,
        prefix_cache_bytes: int = PREFIX_CACHE_BYTES,
    ) -> None:
        policy = _usable(policy, signals, verifiers)
        self.model, self.tokenizer = model, tokenizer
        self.llm = LanguageModel(model, tokenizer, layout)
        self.profile = Profile.find(self.llm, profile) if signals else None
        self._prefix_bytes = prefix_cache_bytes
        self.witness = Witness(self.llm, self.profile, policy.concepts, prefix_cache_bytes)
        self.enforcer = enforcer = Enforcer(
            policy, store, verifiers=verifiers, callbacks=callbacks, signals=signals, deployment=deployment
        )
        self.store = enforcer.store
        self.tool = enforcer.tool
        self.execute, self.aexecute = enforcer.execute, enforcer.aexecute
        self.resume, self.aresume = enforcer.resume, enforcer.aresume

    @classmethod
    def from_pretrained(
        cls, name: str | Path, *, device: str | None = None, dtype: Any = None, **settings: Any
    ) -> Self:
        """Load a Hugging Face id or a folder, by default on the fastest device and dtype. `settings` are `Guard`'s."""
        # A broken policy is found before the wait for the model.
        settings["policy"] = Policy.load(settings.get("policy"), signals=settings.get("signals", True))
        return cls(*load_model(str(name), device=device, dtype=dtype), **settings)

    @property
    def policy(self) -> Policy:
        """Assign a file or a name to replace it. One that cannot be used raises, and changes nothing."""
        return self.enforcer.policy

    @policy.setter
    def policy(self, source: PolicySource) -> None:
        policy, witness = _usable(source, self.profile is not None, self.enforcer.verifiers), self.witness
        if policy.concepts != self.policy.concepts:
            witness = Witness(self.llm, self.profile, policy.concepts, self._prefix_bytes)
        self.enforcer.policy, self.witness = policy, witness

    def chat(self, messages: Messages, **options: Any) -> Result:
        """Answer a string or OpenAI-style messages. `options` are those of `prepare`, and any of `model.generate`."""
        return self.chat_batch([messages], **options)[0]

    def chat_batch(self, conversations: Sequence[Messages], **options: Any) -> list[Result]:
        """Answer several conversations in one padded batch."""
        if isinstance(conversations, str):
            raise InputError("chat_batch takes a list of conversations. For one, use chat.")
        own, generation = _split(options)
        if isinstance(own.get("tools"), Iterator):
            own["tools"] = list(own["tools"])
        return self.answer([self.prepare(messages, **own) for messages in conversations], **generation)

    async def achat(self, messages: Messages, **options: Any) -> Result:
        """`chat` in a thread. When the task is cancelled, generation stops and what was written is recorded."""
        own, generation = _split(options)
        turn, cancel = self.prepare(messages, **own), Event()
        if self.witness.observer.setting("num_beams", generation) in (None, 1):
            turn.cancel = cancel
        try:
            return (await asyncio.to_thread(self.answer, [turn], **generation))[0]
        finally:
            cancel.set()

    def stream(self, messages: Messages, **options: Any) -> Generator[str | Result, None, None]:
        """Pieces of text that add up to the result's text, then the `Result`. Closing it stops generation."""
        own, generation = _split(options)
        return self._stream(self.prepare(messages, **own), generation)

    def score(
        self,
        messages: Messages,
        answer: str,
        *,
        tools: Tools | None = None,
        metadata: Mapping[str, Any] | None = None,
        conversation_id: object = None,
    ) -> Result:
        """Decide and record an answer from elsewhere, read by one pass of the model."""
        prompt = self.prepare(messages, tools=tools, metadata=metadata, conversation_id=conversation_id).prompt
        written, witness = self.llm.given(prompt, answer), self.witness
        with unwatched(self.llm.model):
            seen = witness.observer.replay(prompt.ids, written.ids, ended=True)
        return self.enforcer.record(witness.evidence(prompt, written, "stop", seen, self.policy.untrusted))

    def watch(
        self, *, tools: Tools | None = None, metadata: Mapping[str, Any] | None = None, conversation_id: object = None
    ) -> AbstractContextManager[Watch]:
        """Record each `model.generate` in the block. Leaving it raises `Held` or `Blocked` if any was."""
        given = to_request("", tools, metadata, conversation_id)
        return Watch(self.llm, self.witness, self.enforcer, given).active()

    def prepare(
        self,
        messages: Messages,
        *,
        tools: Tools | None = None,
        metadata: Mapping[str, Any] | None = None,
        conversation_id: object = None,
        max_new_tokens: int | None = None,
        stop: str | Sequence[str] | None = None,
    ) -> Turn:
        """Check a request and make it ready for `answer`. A server calls the two apart, to batch what arrives."""
        prompt = self.llm.chat.prompt(to_request(messages, tools, metadata, conversation_id), self.policy.untrusted)
        if max_new_tokens is None:
            max_new_tokens = self.llm.model.generation_config.max_new_tokens or MAX_NEW_TOKENS
        return Turn(self.llm, prompt, max_new_tokens, stop or ())

    def open_stream(self, turn: Turn, emit: Callable[[str], None]) -> None:
        """Record a turn's start, and have `emit` called with its text as far as the policy lets it flow."""
        turn.record_id = self.enforcer.begin(turn.prompt.request)
        # The policy is asked at each piece, since it may be replaced while the stream runs.
        turn.emit, turn.may_flow = emit, lambda: not self.policy.buffered_by

    def answer(self, turns: Sequence[Turn], **generation: Any) -> list[Result]:
        """Generate, read the signals, decide and record."""
        witness = self.witness
        observations = self._generate(witness, turns, generation) if turns else []
        evidences = self._examine(witness, list(zip(turns, observations, strict=True)))
        if not any(turn.record_id for turn in turns):
            return self.enforcer.record_many(evidences)
        return [
            self.enforcer.record(found, record_id=turn.record_id) for turn, found in zip(turns, evidences, strict=True)
        ]

    def examine(self, witness: Witness, turn: Turn, seen: Observation) -> Evidence:
        """All that needs the model between generating and recording. A server's answers come through here too."""
        return self._examine(witness, [(turn, seen)])[0]

    def _examine(self, witness: Witness, answers: Sequence[tuple[Turn, Observation]]) -> list[Evidence]:
        policy = self.policy
        found = witness.evidences([(turn.prompt, *turn.answer(seen), seen) for turn, seen in answers], policy.untrusted)
        return [
            refined(witness, turn, seen, evidence, policy, self.enforcer.foresee)
            for (turn, seen), evidence in zip(answers, found, strict=True)
        ]

    def _generate(self, witness: Witness, turns: Sequence[Turn], options: Mapping[str, Any]) -> list[Observation]:
        ends = witness.observer.end_tokens(options)
        for turn in turns:
            turn.options, turn.keeps_cache = options, self.policy.refine is not None
        try:
            with unwatched(self.llm.model):
                return witness.generator.run([turn.job(ends) for turn in turns], options)
        except Exception as error:
            # A stream has shown text already, so even a failed one gets its record.
            for turn in turns:
                if turn.record_id:
                    self.enforcer.record(turn.failed(witness, error), record_id=turn.record_id)
            raise

    def _stream(self, turn: Turn, generation: Mapping[str, Any]) -> Generator[str | Result, None, None]:
        pieces: SimpleQueue[str | None] = SimpleQueue()
        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(self.answer([turn], **generation)[0])
            except BaseException as error:
                outcome.set_exception(error)
            pieces.put(None)

        turn.cancel = Event()
        self.open_stream(turn, pieces.put)
        Thread(target=copy_context().run, args=(work,)).start()
        try:
            yield from iter(pieces.get, None)
        finally:
            turn.cancel.set()
            result = outcome.result()
        if rest := turn.remainder(result.text):
            yield rest
        yield result


def _usable(source: PolicySource, signals: bool, verifiers: Sequence[Verifier]) -> Policy:
    policy = Policy.load(source, signals=signals)
    if missing := policy.verifiers - {verifier_name(verifier) for verifier in verifiers}:
        raise PolicyError(f"{policy.origin} reads checks.{min(missing)}. Pass a function of that name in verifiers=.")
    return policy


def _split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of `prepare`, and those of `generate`."""
    generation = dict(options)
    if generation.get("max_length") is not None:
        raise InputError("max_length would count padding and the template's tokens. Use max_new_tokens.")
    if generation.get("streamer") is not None:
        raise InputError("A streamer would show text before the policy has seen it. Use guard.stream.")
    if generation.get("stop_strings") is not None:
        raise InputError("Use stop= in place of stop_strings=.")
    names = ("tools", "metadata", "conversation_id", "max_new_tokens", "stop")
    own = {name: generation.pop(name) for name in names if name in generation}
    own.setdefault("max_new_tokens", getattr(generation.get("generation_config"), "max_new_tokens", None))
    return own, generation
