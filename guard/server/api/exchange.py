"""One request for answers, from its acceptance to its last byte."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fastapi import Request
from starlette.requests import ClientDisconnect

from guard.enforcement.remote import awaited_case, decided
from guard.engines.engine import Listener
from guard.evidence import Result
from guard.runtime.scheduler import Recorded, Scheduler, Stopping
from guard.runtime.streams import AnswerStream, StreamPiece
from guard.server.api import replies
from guard.server.api.bodies import ChatBody
from guard.server.api.metrics import Metrics

# Proxies close a stream that stays silent, as one does while it queues or waits for a reviewer.
_KEEP_ALIVE_SECONDS = 15


async def disconnected(request: Request) -> None:
    """Returns when the client has gone or the response is complete. The body must have been read."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def unless_over(work: Awaitable[Result], gone: "asyncio.Task[None]", stopping: asyncio.Event) -> Result | None:
    """The result of `work`, or None if the client leaves or the server begins to stop first."""
    task, stopped = asyncio.ensure_future(work), asyncio.create_task(stopping.wait())
    try:
        await asyncio.wait([task, gone, stopped], return_when=asyncio.FIRST_COMPLETED)
        return task.result() if task.done() else None
    finally:
        task.cancel()
        stopped.cancel()


class Exchange:
    """The answers to one request. `wait` is how many seconds a held reply may wait for its reviewer."""

    def __init__(self, scheduler: Scheduler, metrics: Metrics, stopping: asyncio.Event, wait: float) -> None:
        self._scheduler, self._guard, self._metrics = scheduler, scheduler.guard, metrics
        self._stopping, self._wait = stopping, wait
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[tuple[int, Recorded | Exception | None]] = asyncio.Queue()
        """An answer's index with how it ended, or with None when its stream has more."""
        self._streams: list[AnswerStream] = []
        self._listeners: list[Listener] = []
        self._following: list[asyncio.Task[None]] = []

    async def accept(self, request: Request, body: ChatBody) -> None:
        """Check the request and queue its answers. They are cancelled if the client leaves."""
        for index in range(body.n):
            if body.stream:
                self._streams.append(
                    AnswerStream(self._guard.enforcer, partial(self._wake, index), with_reasoning=True)
                )
            self._listeners.append(self._streams[-1] if body.stream else Listener())
        outcomes = await asyncio.to_thread(self._submit, body)
        gone = asyncio.create_task(disconnected(request))
        gone.add_done_callback(self._cancel)
        following = [asyncio.create_task(self._follow(index, outcome, gone)) for index, outcome in enumerate(outcomes)]
        self._following = [gone, *following]

    @property
    def count(self) -> int:
        """How many answers were asked for."""
        return len(self._listeners)

    @property
    def record_id(self) -> str:
        """The id that the first answer of a stream will be recorded under."""
        return self._streams[0].record_id

    async def begun(self) -> None:
        """Wait a while for a stream to begin, and raise what prevents it, so that the reply can have that status."""
        with suppress(TimeoutError):
            index, outcome = await asyncio.wait_for(self._events.get(), _KEEP_ALIVE_SECONDS)
            if isinstance(outcome, Exception):
                raise outcome
            self._events.put_nowait((index, outcome))

    async def whole(self) -> list[Recorded]:
        """The answers, once every one is recorded."""
        outcomes = dict([await self._events.get() for _ in self._listeners])
        answers = []
        for _, outcome in sorted(outcomes.items()):
            if isinstance(outcome, Exception):
                raise outcome
            assert outcome is not None
            answers.append(outcome)
        return answers

    async def updates(self) -> AsyncIterator[tuple[int, StreamPiece | Recorded | None]]:
        """Each answer's index with its next piece, which is in the log, and at last with its record.

        The last piece has any notice. After a silence, None says that it is time for a sign of life.
        """
        shown: set[int] = set()
        unfinished = self.count
        while unfinished:
            try:
                index, update = await self._next()
            except TimeoutError:
                yield 0, None
                continue
            if isinstance(update, Recorded):
                unfinished -= 1
                result = update.result
                rest = self._streams[index].remainder(result, replies.released_text(result))
                yield index, replace(rest, text=replies.with_notice(rest.text, result, continues=index in shown))
            elif update.text:
                shown.add(index)
            yield index, update

    def _submit(self, body: ChatBody) -> list[Future[Recorded]]:
        queries = body.queries(self._guard.policy.untrusted, for_endpoint=self._guard.model is None)
        engine = self._scheduler.engine
        tasks = [engine.prepare(query, listener) for query, listener in zip(queries, self._listeners, strict=True)]
        outcomes = self._scheduler.submit(tasks)
        for outcome in outcomes:
            outcome.add_done_callback(partial(self._count, time.monotonic()))
        return outcomes

    def _wake(self, index: int) -> None:
        # After a forced stop the loop is closed, and the answer must still reach its record.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._events.put_nowait, (index, None))

    async def _next(self) -> tuple[int, StreamPiece | Recorded]:
        """The next piece of a stream, which is then in the log, or the next answer that is recorded."""
        async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
            index, outcome = await self._events.get()
        if isinstance(outcome, Exception):
            raise outcome
        return index, outcome or await asyncio.to_thread(self._streams[index].take)

    async def _follow(self, index: int, outcome: Future[Recorded], gone: "asyncio.Task[None]") -> None:
        try:
            # Unshielded, a cancelled task would cancel the future that the scheduler has yet to set.
            recorded = await asyncio.shield(asyncio.wrap_future(outcome))
            result = recorded.result
            if gone.done():
                raise ClientDisconnect
            if result.evidence.response.finish_reason == "cancelled":
                raise Stopping(f"The server stopped before the answer was finished. Its record is {result.id}.")
            if self._wait and awaited_case(result):
                waiting = decided(self._guard.enforcer, result, self._wait)
                result = await unless_over(waiting, gone, self._stopping) or result
            self._events.put_nowait((index, replace(recorded, result=result)))
        except Exception as error:
            self._events.put_nowait((index, error))

    def _cancel(self, _gone: object) -> None:
        for listener in self._listeners:
            listener.cancel()

    def _count(self, accepted: float, outcome: Future[Recorded]) -> None:
        error = outcome.exception()
        if error:
            self._metrics.failed(error)
        else:
            self._metrics.answered(outcome.result().result, time.monotonic() - accepted)
