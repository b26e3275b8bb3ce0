"""The way in for Python programs. torch is imported only once a model is given or loaded."""

import asyncio
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any, Self

from guard.audit.store import Store
from guard.chat.messages import Messages, Tools, to_request
from guard.enforcement.checks import Verifier
from guard.enforcement.enforcer import Enforcer
from guard.engines.engine import Answer, Engine, Listener, Task
from guard.errors import InputError
from guard.evidence import Result
from guard.policy import Policy
from guard.runtime.given import given_answer
from guard.runtime.models import PREFIX_CACHE_BYTES, Models, ReaderSource
from guard.runtime.pipeline import run_pipeline
from guard.runtime.queries import to_query
from guard.runtime.requirements import PolicySource, usable_policy
from guard.runtime.spans import AnswerSpan
from guard.runtime.streams import AnswerStream

if TYPE_CHECKING:
    from guard.model.families import Layout
    from guard.runtime.reader import Reader
    from guard.runtime.watch import Watch
    from guard.signals.profile import Profile
    from guard.signals.signal import Signal


class Guard:
    """Guards the answers of one model, or with none, those that you give it. Threads can share it.

    Args:
        model: A transformers model that writes the answers, with its `tokenizer`.
        reader: The model whose hidden states are read: `"default"`, a Hugging Face id, a folder, or a loaded
            `(model, tokenizer)`. By default `model` itself, or where there is none, the default reader.
        policy: A YAML file, or the name of a ready policy.
        profile: A profile folder for the reader. By default, the one that fits its weights.
        store: A database URL. By default `GUARD_STORE`, or a SQLite file in the user's data folder.
        callbacks: Each is called with every `Result`, after it is recorded.
        verifiers: Deterministic checks of your own, each `(request, response) -> problem or None`.
        extra_signals: Signals of your own, which rules read as `signals.NAME`.
        signals: False runs rules and audit alone, with no reader and no profile.
        layout: Where the parts of a reader of an unknown family are.
        deployment: Replicas that give the same name and store keep to one current policy.
        prefix_cache_bytes: The memory for reusing conversations' earlier turns, for each model; 0 turns that off.
    """

    def __init__(
        self,
        model: Any = None,
        tokenizer: Any = None,
        *,
        reader: ReaderSource = None,
        policy: PolicySource = None,
        profile: "str | Path | Profile | None" = None,
        store: str | Path | Store | None = None,
        callbacks: Sequence[Callable[[Result], object]] = (),
        verifiers: Sequence[Verifier] = (),
        extra_signals: "Sequence[Signal]" = (),
        signals: bool = True,
        layout: "Layout | None" = None,
        deployment: str | None = None,
        prefix_cache_bytes: int = PREFIX_CACHE_BYTES,
    ) -> None:
        if not signals and (reader is not None or extra_signals):
            raise InputError("reader and extra_signals need signals, which are off. Leave them out, or turn those on.")
        self.model, self.tokenizer = model, tokenizer
        self._reads_live = model is not None and reader is None
        self._extra_signals = tuple(extra_signals)
        policy = usable_policy(policy, signals, verifiers, self._extra_signals, self._reads_live)
        self._models = Models(model, tokenizer, layout, prefix_cache_bytes)
        if signals:
            self._models.load_reader(reader, profile, self._extra_signals, policy)
        self.engine: Engine[Any] | None = self._models.engine
        """What writes the answers."""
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
        from guard.model.loading import load_model

        return cls(*load_model(str(name), device=device, dtype=dtype), **settings)

    @classmethod
    def from_endpoint(cls, url: str, *, model: str, api_key: str | None = None, **settings: Any) -> Self:
        """Guard the `model` behind an OpenAI-compatible base URL, such as that of vLLM, llama.cpp or Ollama.

        `api_key` is sent to it as a bearer token. `settings` are `Guard`'s.
        """
        from guard.engines.endpoint import EndpointEngine

        engine = EndpointEngine(url, model, api_key)
        guard = cls(**settings)
        guard.engine = engine
        return guard

    @property
    def model_name(self) -> str:
        """The name of the model that writes."""
        return self._writer.name

    @property
    def reader(self) -> "Reader | None":
        """The model that is read, with its signals. None when signals are off."""
        return self._models.reader

    @property
    def profile(self) -> "Profile | None":
        """The reader's profile."""
        return self.reader.profile if self.reader else None

    @property
    def policy(self) -> Policy:
        """Assign a file or a name to replace it. One that cannot be used raises, and changes nothing."""
        return self.enforcer.policy

    @policy.setter
    def policy(self, source: PolicySource) -> None:
        enforcer = self.enforcer
        policy = usable_policy(source, enforcer.signals, enforcer.verifiers, self._extra_signals, self._reads_live)
        reader = self._models.reader_for(policy)
        enforcer.policy = policy
        self._models.use(reader, policy)

    def chat(self, messages: Messages, **options: Any) -> Result:
        """Answer a string or OpenAI-style messages.

        Args:
            options: `tools`, `tool_choice`, `metadata`, `conversation_id`, `max_new_tokens`, `stop`,
                `response_format`, `parallel_tool_calls`, `enable_thinking`, `reasoning_effort` and
                `chat_template_kwargs`. Any other goes to `model.generate`, or to the endpoint.
        """
        return self._answer([self.prepare(messages, **options)])[0]

    def chat_batch(self, conversations: Sequence[Messages], **options: Any) -> list[Result]:
        """Answer several conversations at once, with the options of `chat`."""
        if isinstance(conversations, str):
            raise InputError("chat_batch takes a list of conversations. For one, use chat.")
        if isinstance(options.get("tools"), Iterator):
            options["tools"] = list(options["tools"])
        tasks = [self.prepare(messages, **options) for messages in conversations]
        return self._answer(tasks) if tasks else []

    async def achat(self, messages: Messages, **options: Any) -> Result:
        """`chat` in a thread. When the task is cancelled, generation stops and what was written is recorded."""
        listener = Listener()
        task = self.prepare(messages, listener, **options)
        try:
            return (await asyncio.to_thread(self._answer, [task]))[0]
        finally:
            listener.cancel()

    def stream(self, messages: Messages, **options: Any) -> Generator[str | Result, None, None]:
        """Pieces of text that add up to the result's text, then the `Result`. Closing it stops generation."""
        news: SimpleQueue[bool] = SimpleQueue()
        stream = AnswerStream(self.enforcer, wake=lambda: news.put(True))
        return self._stream(self.prepare(messages, stream, **options), stream, news)

    def score(
        self,
        messages: Messages,
        answer: str | Mapping[str, Any],
        *,
        tools: Tools | None = None,
        metadata: Mapping[str, Any] | None = None,
        conversation_id: object = None,
    ) -> Result:
        """Decide and record an answer from elsewhere: a string, or an OpenAI-style assistant message."""
        request = to_request(messages, tools, metadata, conversation_id, keep_unread=True)
        given = given_answer(request, answer, self.policy.untrusted, self._models.writer, self.reader)
        return run_pipeline([given], self.reader, self.enforcer)[0]

    def watch(
        self, *, tools: Tools | None = None, metadata: Mapping[str, Any] | None = None, conversation_id: object = None
    ) -> "AbstractContextManager[Watch]":
        """Record each `model.generate` in the block. Leaving it raises `Held` or `Blocked` if any was."""
        engine = self._models.engine
        if engine is None:
            raise InputError("watch() needs a model in this process. Use score for answers from elsewhere.")
        from guard.runtime.watch import Watch

        return Watch(engine, self.reader, self.enforcer, to_request("", tools, metadata, conversation_id)).active()

    def prepare(self, messages: Messages, listener: Listener | None = None, /, **options: Any) -> Task:
        """Check the arguments of `chat`, and have the engine make them ready."""
        query = to_query(messages, self.policy.untrusted, keep_unread=self.model is None, **options)
        task: Task = self._writer.prepare(query, listener)
        return task

    @property
    def _writer(self) -> Engine[Any]:
        if self.engine is None:
            raise InputError("This guard has no model to answer with. Use score, from_pretrained or from_endpoint.")
        return self.engine

    def _answer(self, tasks: Sequence[Task], stream: AnswerStream | None = None) -> list[Result]:
        spans = [AnswerSpan(task.query, self.model_name, remote=self.model is None) for task in tasks]
        failure = None
        try:
            with spans[0].current() if len(spans) == 1 else nullcontext():
                answers, results = self._write_and_record(tasks, stream)
            for span, result in zip(spans, results, strict=True):
                span.describe(result)
            for answer in answers:
                if answer.error:
                    raise answer.error
            return results
        except BaseException as error:
            failure = error
            raise
        finally:
            for span in spans:
                span.end(failure)

    def _write_and_record(
        self, tasks: Sequence[Task], stream: AnswerStream | None
    ) -> tuple[list[Answer], list[Result]]:
        reader = self.reader
        ahead = {id(task.query): reader.read_ahead(task.query) for task in tasks} if reader else {}
        answers = self._writer.write(tasks, (lambda query: ahead[id(query)].step()) if reader else None)
        errors = [answer.error for answer in answers if answer.error]
        # A stream has shown text, and an endpoint has been sent the conversation, so their failures get a record.
        if errors and not stream and self.model is not None:
            raise errors[0]
        return answers, run_pipeline(answers, self.reader, self.enforcer, stream)

    def _stream(self, task: Task, stream: AnswerStream, news: SimpleQueue[bool]) -> Generator[str | Result, None, None]:
        """`news` gets true when there is more text, and false at the end."""
        outcome: Future[Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._answer([task], stream)[0])
            except BaseException as error:
                outcome.set_exception(error)
            news.put(False)

        stream.open(task.query.request)
        Thread(target=copy_context().run, args=(work,)).start()
        try:
            while news.get():
                text = stream.take().text
                if text:
                    yield text
        finally:
            stream.cancel()
            result = outcome.result()
        rest = stream.remainder(result, result.text).text
        if rest:
            yield rest
        yield result
