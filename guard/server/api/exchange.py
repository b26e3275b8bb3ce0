"""One chat request from its acceptance to its last byte."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fastapi import Request
from starlette.requests import ClientDisconnect

from guard.enforcement.release import RELEASED
from guard.enforcement.remote import awaited_case, decided
from guard.engines.engine import Listener, TokenChoice
from guard.evidence import Result
from guard.runtime.scheduler import Recorded, Scheduler, Stopping
from guard.runtime.streams import AnswerStream, StreamPiece
from guard.server.api import replies
from guard.server.api.bodies import ChatBody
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

    async def whole(self, model: str) -> Json:
        """The completion, once every answer is recorded."""
        outcomes = dict([await self._events.get() for _ in self._listeners])
        answers = []
        for _, outcome in sorted(outcomes.items()):
            if isinstance(outcome, Exception):
                raise outcome
            assert outcome is not None
            answers.append(outcome)
        choices = [replies.choice(index, one.result, _logprobs(one)) for index, one in enumerate(answers)]
        return replies.completion(model, [one.result for one in answers], choices) | {"usage": replies.usage(answers)}

    async def chunks(self, model: str, *, with_usage: bool) -> AsyncIterator[str]:
        """The completion as server-sent events."""
        record_id, created = self._streams[0].record_id, int(time.time())
        head = {"id": record_id, "object": "chat.completion.chunk", "created": created, "model": model}

        def event(*choices: Json, **more: Json) -> str:
            return f"data: {json.dumps({**head, 'choices': choices, **more})}\n\n"

        def delta(index: int, **fields: object) -> str:
            return event({"index": index, "delta": fields, "finish_reason": None})

        def deltas(index: int, piece: StreamPiece) -> str:
            parts = {"reasoning_content": piece.reasoning, "content": piece.text}
            return "".join(delta(index, **{name: text}) for name, text in parts.items() if text)

        results: list[Result] = []
        answers: list[Recorded] = []
        shown: set[int] = set()
        yield "".join(delta(index, role="assistant", content="") for index in range(len(self._streams)))
        while len(results) < len(self._streams):
            try:
                index, outcome = await self._next()
            except TimeoutError:
                yield ": waiting\n\n"
                continue
            except Exception as error:
                yield f"data: {json.dumps(Refusal.of(error).body())}\n\n"
                return
            if isinstance(outcome, StreamPiece):
                shown |= {index} if outcome.text else set()
                yield deltas(index, outcome)
                continue
            result = outcome.result
            results.append(result)
            answers.append(outcome)
            rest = self._streams[index].remainder(result, replies.released_text(result))
            yield deltas(index, replace(rest, text=replies.with_notice(rest.text, result, continues=index in shown)))
            for position, call in enumerate(replies.tool_calls(result)):
                yield delta(index, tool_calls=[{"index": position, **call}])
            yield event(
                {"delta": {}, **replies.ending(index, result, _logprobs(outcome))}, guard=replies.verdict(results)
            )
        if with_usage:
            yield event(usage=replies.usage(answers), guard=replies.verdict(results))
        yield "data: [DONE]\n\n"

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


def _logprobs(recorded: Recorded) -> Sequence[TokenChoice] | None:
    """None if they could give a withheld part away, or are those of an answer that refinement replaced."""
    refinement = recorded.result.evidence.refinement
    if recorded.result.decision.action not in RELEASED or (refinement and refinement.outcome == "replaced"):
        return None
    return recorded.answer.logprobs
