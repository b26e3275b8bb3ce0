"""Answering a server's concurrent requests, each with one record."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any

from guard.audit.masking import Masker
from guard.engines.capacity import Capacity
from guard.engines.engine import Answer, Engine, Query, Task
from guard.engines.model_thread import ModelThread
from guard.errors import EndpointError, GuardError, InputError, ModelError
from guard.evidence import Response, Result
from guard.forks import no_fork
from guard.runtime.guard import Guard
from guard.runtime.pipeline import run_pipeline
from guard.runtime.spans import AnswerSpan
from guard.runtime.streams import AnswerStream

if TYPE_CHECKING:
    from guard.runtime.reader import ReadAhead


class Busy(GuardError):
    """The queue is full."""


class Stopping(GuardError):
    """The scheduler takes no more work."""


@dataclass(frozen=True)
class Recorded:
    """An answer with the result of its record. Only `result` is safe to pass on whatever the decision."""

    answer: Answer
    result: Result


@dataclass
class _Accepted:
    """A task on its way to its record."""

    task: Task
    span: AnswerSpan
    ahead: "ReadAhead | None"
    recorded: Future[Recorded] = field(default_factory=Future)
    masked: bool = False


class Scheduler:
    """Every accepted task gets one record, whether it is answered, cancelled or fails.

    A task waits in one pool of threads for a place with the engine, and goes through the pipeline in another, so that
    neither the store nor a callback holds up the engine. All tensor work happens in the thread that calls `run`.
    """

    def __init__(self, guard: Guard, capacity: Capacity) -> None:
        self.guard, self.capacity = guard, capacity
        self.model_thread = ModelThread()
        self.engine = _serving_engine(guard, capacity, self.model_thread)
        self._lock = Lock()
        self._open: set[Task] = set()
        self._closed = False
        self._out_of_time = False
        self._writing = ThreadPoolExecutor(capacity.batch, "guard-write")
        self._recording = ThreadPoolExecutor(capacity.batch, "guard-record")

    @property
    def load(self) -> int:
        """The tasks that are accepted and not yet recorded."""
        return len(self._open)

    def require_room(self, count: int = 1) -> None:
        """Raise `Stopping` or `Busy` unless `count` more tasks can be accepted."""
        if self._closed:
            raise Stopping("The server is shutting down. Send the request again.")
        if self.load + count > self.capacity.batch + self.capacity.queue:
            raise Busy(f"The queue of {self.capacity.queue} answers is full. Send the request again in a moment.")

    def submit(self, tasks: Sequence[Task]) -> list[Future[Recorded]]:
        """Accept all of `tasks`, which `engine` has prepared, or none."""
        with self._lock:
            self.require_room(len(tasks))
            self._open.update(tasks)
        try:
            for task in tasks:
                if isinstance(task.listener, AnswerStream):
                    task.listener.open(task.query.request)
        except Exception:
            self._forget(*tasks)
            raise
        return [self._start(task) for task in tasks]

    def close(self) -> None:
        """Accept nothing more. `run` returns once all that was accepted is recorded."""
        self._closed = True
        self.model_thread.wake()

    def cancel_all(self) -> None:
        """Cut short every answer that is accepted."""
        self._out_of_time = True
        with self._lock:
            listeners = [task.listener for task in self._open if task.listener]
        for listener in listeners:
            listener.cancel()

    def run(self) -> None:
        """Do the model's work until the scheduler is closed and all is recorded."""
        with self._writing, self._recording:
            self.model_thread.run(self._is_done)

    def _is_done(self) -> bool:
        with self._lock:
            return self._closed and not self._open

    def _start(self, task: Task) -> Future[Recorded]:
        reader = self.guard.reader
        span = AnswerSpan(task.query, self.engine.name, remote=self.guard.model is None)
        accepted = _Accepted(task, span, reader.read_ahead(task.query) if reader else None)
        written = self._writing.submit(self._write, accepted)
        written.add_done_callback(lambda _: self._recording.submit(self._finish, accepted, written))
        if task.listener:
            # This frees a place in the queue at once. An answer that has begun is ended by its engine.
            task.listener.on_cancel(written.cancel)
        return accepted.recorded

    def _write(self, accepted: _Accepted) -> Answer:
        task = accepted.task
        if task.listener and task.listener.cancelled:
            return self._unanswered(task)
        with accepted.span.current():
            return self.engine.write([task], partial(self._meanwhile, accepted))[0]

    def _meanwhile(self, accepted: _Accepted, query: Query) -> bool:
        """Do some of the work on a conversation while an endpoint answers it, and say whether there is more."""
        if not accepted.masked:
            accepted.masked = True
            # What it finds in each message is remembered for the record. If it fails here, it fails there too.
            with no_fork(), suppress(Exception):
                Masker(query.request, redact=self.guard.store.redact)
        return accepted.ahead is not None and self._read_a_step(accepted.ahead)

    def _read_a_step(self, ahead: "ReadAhead") -> bool:
        """Conversations take turns in the model's thread, so a long one keeps nobody waiting for more than a step."""

        def step() -> bool:
            ahead.abandoned = self._out_of_time
            return not ahead.abandoned and ahead.step()

        return self.model_thread.call(step)

    def _unanswered(self, task: Task, error: Exception | None = None) -> Answer:
        response = Response(finish_reason="error" if error else "cancelled")
        return Answer(task.query.request, response, self.engine.name, error=error)

    def _finish(self, accepted: _Accepted, written: Future[Answer]) -> None:
        try:
            with accepted.span.current():
                recorded = self._record(accepted, written)
        except BaseException as failure:  # Even a callback's SystemExit must not leave the client waiting.
            accepted.span.end(failure)
            self._forget(accepted.task)
            is_ordinary = isinstance(failure, Exception)
            accepted.recorded.set_exception(failure if is_ordinary else RuntimeError(type(failure).__name__))
        else:
            accepted.span.end()
            self._forget(accepted.task)
            accepted.recorded.set_result(recorded)

    def _record(self, accepted: _Accepted, written: Future[Answer]) -> Recorded:
        task = accepted.task
        try:
            answer = self._unanswered(task) if written.cancelled() else written.result()
        except Exception as error:
            answer = self._unanswered(task, error)
        stream = task.listener if isinstance(task.listener, AnswerStream) else None
        (result,) = run_pipeline([answer], self.guard.reader, self.guard.enforcer, stream, self.model_thread.call)
        accepted.span.describe(result)
        if answer.error:
            raise _reported(answer.error, result.id) from answer.error
        return Recorded(answer, result)

    def _forget(self, *tasks: Task) -> None:
        with self._lock:
            self._open.difference_update(tasks)
        if self._closed:
            self.model_thread.wake()


def _serving_engine(guard: Guard, capacity: Capacity, thread: ModelThread) -> Engine[Any]:
    """An endpoint batches its requests itself. A local model gets a batch that requests can join."""
    if guard.engine is None:
        raise InputError("A server needs a model or an endpoint that writes the answers.")
    if guard.model is None:
        return guard.engine
    from guard.engines.continuous import ContinuousEngine
    from guard.engines.generate import GenerateEngine

    assert isinstance(guard.engine, GenerateEngine)
    return ContinuousEngine(guard.engine, capacity, thread)


def _reported(error: Exception, record_id: str) -> ModelError:
    """Another library's message could quote the answer."""
    cause = str(error) if isinstance(error, GuardError) else f"Generation failed with {type(error).__name__}."
    reported = copy(error) if isinstance(error, EndpointError) else ModelError()
    reported.args = (f"{cause} Its record is {record_id}.",)
    return reported
