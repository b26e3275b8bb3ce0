"""Answering a server's concurrent requests, each with one record."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any

from guard.engines.capacity import Capacity
from guard.engines.engine import Answer, Engine, Query, Task
from guard.engines.model_thread import ModelThread
from guard.errors import EndpointError, GuardError, InputError, ModelError
from guard.evidence import Response, Result
from guard.runtime.guard import Guard
from guard.runtime.pipeline import run_pipeline
from guard.runtime.streams import AnswerStream


class Busy(GuardError):
    """The queue is full."""


class Stopping(GuardError):
    """The scheduler takes no more work."""


@dataclass(frozen=True)
class Recorded:
    """An answer with the result of its record. Only `result` is safe to pass on whatever the decision."""

    answer: Answer
    result: Result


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
        recorded: Future[Recorded] = Future()
        written = self._writing.submit(self._write, task)
        written.add_done_callback(lambda _: self._recording.submit(self._record, task, recorded, written))
        if task.listener:
            # This frees a place in the queue at once. An answer that has begun is ended by its engine.
            task.listener.on_cancel(written.cancel)
        return recorded

    def _write(self, task: Task) -> Answer:
        if task.listener and task.listener.cancelled:
            return self._unanswered(task)
        return self.engine.write([task], self._read_ahead)[0]

    def _read_ahead(self, query: Query) -> None:
        if self.guard.reader:
            self.model_thread.submit(partial(self.guard.read_ahead, query))

    def _unanswered(self, task: Task, error: Exception | None = None) -> Answer:
        response = Response(finish_reason="error" if error else "cancelled")
        return Answer(task.query.request, response, self.engine.name, error=error)

    def _record(self, task: Task, recorded: Future[Recorded], written: Future[Answer]) -> None:
        try:
            answer = self._unanswered(task) if written.cancelled() else written.result()
        except Exception as error:
            answer = self._unanswered(task, error)
        stream = task.listener if isinstance(task.listener, AnswerStream) else None
        try:
            (result,) = run_pipeline([answer], self.guard.reader, self.guard.enforcer, stream, self.model_thread.call)
            if answer.error:
                raise _reported(answer.error, result.id) from answer.error
        except Exception as failure:
            self._forget(task)
            recorded.set_exception(failure)
        else:
            self._forget(task)
            recorded.set_result(Recorded(answer, result))

    def _forget(self, *tasks: Task) -> None:
        with self._lock:
            self._open.difference_update(tasks)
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
    message = f"{cause} Its record is {record_id}."
    return EndpointError(message, error.status) if isinstance(error, EndpointError) else ModelError(message)
