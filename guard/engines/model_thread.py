"""The one thread in which a server does all its tensor work."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

Value = TypeVar("Value")


class RunningBatch(Protocol):
    """Generation that goes on a token at a time, between other work."""

    @property
    def busy(self) -> bool:
        """Whether there is a step to take."""

    def step(self) -> None:
        """Take one step."""

    def pause(self) -> None:
        """Leave the model free for other work."""


class ModelThread:
    """Work happens in the thread that calls `run`, which is best the one that loaded the model.

    On a CPU, each further thread that uses torch starts its own team of workers, and the teams slow each other.
    """

    def __init__(self) -> None:
        self.batch: RunningBatch | None = None
        self._inbox: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()

    def submit(self, function: Callable[[], Value]) -> Future[Value]:
        """Have `function` run between two steps of the batch."""
        outcome: Future[Value] = Future()
        self._inbox.put((function, outcome))
        return outcome

    def call(self, function: Callable[[], Value]) -> Value:
        """Like `submit`, and wait for the result."""
        return self.submit(function).result()

    def wake(self) -> None:
        """Have `run` look again at the batch, and at whether it is done."""
        self._inbox.put(None)

    def run(self, is_done: Callable[[], bool]) -> None:
        """Work until `is_done`."""
        while not is_done():
            if not (self.batch and self.batch.busy):
                self._take_one()
            while not self._inbox.empty():
                self._take_one()
            if self.batch and self.batch.busy:
                self.batch.step()

    def _take_one(self) -> None:
        work = self._inbox.get()
        if work is None:
            return
        function, outcome = work
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            if self.batch:
                self.batch.pause()
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)
