"""Answering concurrent requests in one batch, on one thread."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from threading import Lock
from typing import TypeVar

from guard.engines.continuous_batching import Finished, open_batch
from guard.errors import GuardError, ModelError
from guard.evidence import Evidence
from guard.model.observer import Observation
from guard.runtime.capacity import Capacity
from guard.runtime.guard import Guard
from guard.runtime.orders import Order

Value = TypeVar("Value")


class Busy(GuardError):
    """The queue is full."""


class Stopping(GuardError):
    """The scheduler takes no more work."""


class Scheduler:
    """Every accepted order gets one record, whether it is answered, cancelled or fails.

    All tensor work happens in the thread that calls `run`, which is best the one that loaded the model: on a CPU, each
    further thread that uses torch starts its own team of workers, and the teams slow each other. Records are written
    by other threads, so that neither the store nor a callback holds up the batch.
    """

    def __init__(self, guard: Guard, limits: Capacity) -> None:
        self.guard, self.limits = guard, limits
        self._lock = Lock()
        self._open: set[Order] = set()
        self._closed = False
        self._inbox: SimpleQueue[Order | Callable[[], None] | None] = SimpleQueue()
        self._waiting: deque[Order] = deque()
        self._running: dict[int, Order] = {}
        self._writers = ThreadPoolExecutor(4, "guard-record")
        self._witness = guard.witness
        self._batch = open_batch(self._witness.generator)

    @property
    def load(self) -> int:
        """The orders that are accepted and not yet recorded."""
        return len(self._open)

    def require_room(self, count: int = 1) -> None:
        if self._closed:
            raise Stopping("The server is shutting down. Send the request again.")
        if self.load + count > self.limits.batch + self.limits.queue:
            raise Busy(f"The queue of {self.limits.queue} answers is full. Send the request again in a moment.")

    def submit(self, orders: Sequence[Order], emit: Callable[[int, str], None] | None = None) -> None:
        """Accept all of `orders` or none. `emit` gets an order's index and its text, as far as that may flow."""
        with self._lock:
            self.require_room(len(orders))
            self._open.update(orders)
        try:
            if emit:
                for index, order in enumerate(orders):
                    self.guard.open_stream(order.turn, partial(emit, index))
        except Exception:
            self._forget(*orders)
            raise
        for order in orders:
            self._start(order)

    def call(self, function: Callable[[], Value]) -> Future[Value]:
        """Run other work with the model between two steps."""
        outcome: Future[Value] = Future()
        self._inbox.put(partial(_settle, outcome, function))
        return outcome

    def close(self) -> None:
        """Accept nothing more. `run` returns once all that was accepted is recorded."""
        self._closed = True
        self._inbox.put(None)

    def cancel_all(self) -> None:
        with self._lock:
            for order in self._open:
                order.cancel.set()

    def run(self) -> None:
        with self._writers:
            while not self._is_over():
                self._receive()
                self._admit()
                self._advance(self._batch.step)

    def _is_over(self) -> bool:
        with self._lock:
            return self._closed and not self._open

    def _start(self, order: Order) -> None:
        self._inbox.put(order)

    def _receive(self) -> None:
        idle = not (self._running or self._waiting)
        while idle or not self._inbox.empty():
            idle, item = False, self._inbox.get()
            if isinstance(item, Order):
                self._waiting.append(item)
            elif item:
                self._batch.pause()
                item()

    def _admit(self) -> None:
        for order in [order for order in self._waiting if order.cancel.is_set()]:
            self._waiting.remove(order)
            self._conclude(order, partial(order.turn.unanswered, self._witness))
        if self._witness is not self.guard.witness:
            # A new policy watches other concepts, and one batch is read in one way.
            if self._running:
                return
            self._witness = self.guard.witness
            self._batch = open_batch(self._witness.generator)
        while self._waiting and len(self._running) < self.limits.batch:
            order = self._waiting.popleft()
            job = order.turn.job(self._witness.observer.end_tokens({}))
            self._running[id(job)] = order
            self._advance(partial(self._batch.add, job))

    def _advance(self, move: Callable[[], Finished]) -> None:
        try:
            finished = [(self._running.pop(id(job)), outcome) for job, outcome in move()]
        except Exception as error:
            # A batch keeps one row's error from the others, so this one is its own, and it cannot go on.
            self._batch.pause()
            finished = [(order, error) for order in self._running.values()]
            self._running, self._batch = {}, open_batch(self._witness.generator)
        if finished and self.guard.policy.refine:
            self._batch.pause()
        for order, outcome in finished:
            if isinstance(outcome, Observation):
                self._conclude(order, partial(self.guard.examine, self._witness, order.turn, outcome))
            else:
                self._conclude(order, partial(order.turn.failed, self._witness, outcome), outcome)

    def _conclude(self, order: Order, examine: Callable[[], Evidence], error: Exception | None = None) -> None:
        def record() -> None:
            try:
                found = evidence or order.turn.failed(self._witness, error or RuntimeError())
                result = self.guard.enforcer.record(found, record_id=order.turn.record_id)
                if error:
                    raise _reported(error, result.id) from error
            except Exception as failure:
                self._forget(order)
                order.result.set_exception(failure)
            else:
                self._forget(order)
                order.result.set_result(result)

        try:
            evidence = examine()
        except Exception as failure:
            evidence, error = None, failure
        self._writers.submit(record)

    def _forget(self, *orders: Order) -> None:
        with self._lock:
            self._open.difference_update(orders)
        self._inbox.put(None)


def _settle(outcome: Future[Value], function: Callable[[], Value]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)


def _reported(error: Exception, record_id: str) -> ModelError:
    """Another library's message could quote the answer."""
    cause = str(error) if isinstance(error, GuardError) else f"Generation failed with {type(error).__name__}."
    return ModelError(f"{cause} Its record is {record_id}.")
