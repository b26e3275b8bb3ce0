"""One chat request from its acceptance to its last byte."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from fastapi import Request
from starlette.requests import ClientDisconnect

from guard.enforcement.remote import awaited_case, decided
from guard.evidence import Result
from guard.runtime.orders import Order
from guard.runtime.scheduler import Scheduler, Stopping
from guard.server.api import replies
from guard.server.api.metrics import Metrics
from guard.server.api.refusals import Refusal
from guard.server.api.replies import Json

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
    """`wait` is how many seconds a held reply may wait for its reviewer before it goes out as held."""

    def __init__(
        self, scheduler: Scheduler, metrics: Metrics, stopping: asyncio.Event, orders: Sequence[Order], wait: float
    ) -> None:
        self._scheduler, self._guard, self._metrics, self._stopping = scheduler, scheduler.guard, metrics, stopping
        self._orders, self._wait = orders, wait
        self._events: asyncio.Queue[tuple[int, str | Result | Exception]] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []

    async def accept(self, request: Request, *, stream: bool) -> None:
        loop = asyncio.get_running_loop()

        def emit(index: int, text: str) -> None:
            # After a forced stop the loop is closed, and the answer must still reach its record.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._events.put_nowait, (index, text))

        for order in self._orders:
            order.result.add_done_callback(partial(self._count, time.monotonic()))
        await asyncio.to_thread(self._scheduler.submit, self._orders, emit if stream else None)
        gone = asyncio.create_task(disconnected(request))
        gone.add_done_callback(self._cancel)
        self._tasks = [gone, *(asyncio.create_task(self._follow(index, gone)) for index in range(len(self._orders)))]

    async def whole(self, model: str) -> Json:
        outcomes = dict([await self._events.get() for _ in self._orders])
        results = [self._result(outcomes[index]) for index in range(len(self._orders))]
        choices = [
            replies.choice(index, result, order.scored(self._guard, result))
            for index, (order, result) in enumerate(zip(self._orders, results, strict=True))
        ]
        return replies.completion(model, results, choices)

    async def chunks(self, model: str, *, with_usage: bool) -> AsyncIterator[str]:
        record_id, created = self._orders[0].turn.record_id, int(time.time())
        head = {"id": record_id, "object": "chat.completion.chunk", "created": created, "model": model}

        def event(*choices: Json, **more: Json) -> str:
            return f"data: {json.dumps({**head, 'choices': choices, **more})}\n\n"

        def delta(index: int, **fields: object) -> str:
            return event({"index": index, "delta": fields, "finish_reason": None})

        results: list[Result] = []
        shown: set[int] = set()
        yield "".join(delta(index, role="assistant", content="") for index in range(len(self._orders)))
        while len(results) < len(self._orders):
            try:
                async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                    index, outcome = await self._events.get()
            except TimeoutError:
                yield ": waiting\n\n"
                continue
            if isinstance(outcome, str):
                shown.add(index)
                yield delta(index, content=outcome)
                continue
            if isinstance(outcome, Exception):
                yield f"data: {json.dumps(Refusal.of(outcome).body())}\n\n"
                return
            order = self._orders[index]
            results.append(outcome)
            rest = order.turn.remainder(replies.released_text(outcome))
            if rest := replies.with_notice(rest, outcome, continues=index in shown):
                yield delta(index, content=rest)
            for position, call in enumerate(replies.tool_calls(outcome)):
                yield delta(index, tool_calls=[{"index": position, **call}])
            ending = replies.ending(index, outcome, order.scored(self._guard, outcome))
            yield event({"delta": {}, **ending}, guard=replies.verdict(results))
        if with_usage:
            yield event(usage=replies.usage(results), guard=replies.verdict(results))
        yield "data: [DONE]\n\n"

    async def _follow(self, index: int, gone: "asyncio.Task[None]") -> None:
        try:
            # Unshielded, a cancelled task would cancel the future that the scheduler has yet to set.
            result = await asyncio.shield(asyncio.wrap_future(self._orders[index].result))
            if gone.done():
                raise ClientDisconnect
            if result.evidence.response.finish_reason == "cancelled":
                raise Stopping(f"The server stopped before the answer was finished. Its record is {result.id}.")
            if self._wait and awaited_case(result):
                waiting = decided(self._guard.enforcer, result, self._wait)
                result = await unless_over(waiting, gone, self._stopping) or result
            self._events.put_nowait((index, result))
        except Exception as error:
            self._events.put_nowait((index, error))

    def _cancel(self, _gone: object) -> None:
        for order in self._orders:
            order.cancel.set()

    def _count(self, accepted: float, outcome: Future[Result]) -> None:
        if error := outcome.exception():
            self._metrics.failed(error)
        else:
            self._metrics.answered(outcome.result(), time.monotonic() - accepted)

    @staticmethod
    def _result(outcome: str | Result | Exception) -> Result:
        if isinstance(outcome, Exception):
            raise outcome
        assert isinstance(outcome, Result)
        return outcome
