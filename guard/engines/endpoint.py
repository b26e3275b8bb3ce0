"""The engine that asks a chat endpoint, whose own template and call parser then apply."""

import asyncio
import json
import os
import re
import weakref
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from contextlib import aclosing, suppress
from dataclasses import dataclass
from threading import Lock, Thread
from time import perf_counter

import httpx

from guard.audit.telemetry import trace_headers
from guard.enforcement.webhook import http_url
from guard.engines.completions import Completion
from guard.engines.endpoint_request import request_body
from guard.engines.engine import Answer, Listener, Meanwhile, Query, Task
from guard.errors import EndpointError, InputError
from guard.evidence import FinishReason
from guard.strings import storable

SILENCE_SECONDS = 600
"""How long the endpoint may send nothing."""
MAX_REPLY_BYTES = 60_000_000
"""Less than a record can hold."""

_KEEP_ALIVE_SECONDS = 3
"""vLLM and llama.cpp close an idle connection after five, and a request that is sent just then is lost."""
_CLOSING_SECONDS = 0.05
"""The wait for a stream to close after its `[DONE]`, so that its connection can be used again."""


class EndpointRefusal(EndpointError):
    """The endpoint answered with an error status. `retry_after` is its Retry-After header, if it sent one."""

    retry_after: str | None = None


@dataclass(frozen=True, eq=False)
class EndpointTask(Task):
    """A query as the body of a request."""

    body: bytes


class _Connections:
    """One process's HTTP client. It runs on an event loop, since only there can a silent request be cancelled."""

    def __init__(self) -> None:
        self.process = os.getpid()
        # With no client around it, the transport takes no proxy from the environment and keeps no cookies.
        limits = httpx.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS)
        self.transport = httpx.AsyncHTTPTransport(limits=limits)
        self.loop = asyncio.new_event_loop()
        Thread(target=self._run, args=(self.loop, self.transport), name="guard-endpoint", daemon=True).start()
        weakref.finalize(self, self.loop.call_soon_threadsafe, self.loop.stop).atexit = False

    @staticmethod
    def _run(loop: asyncio.AbstractEventLoop, transport: httpx.AsyncHTTPTransport) -> None:
        # The runner ends what is left of broken streams before it closes the loop.
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            loop.run_forever()
            runner.run(transport.aclose())


class EndpointEngine:
    """Sends each query to `url`/chat/completions, with its options as they are.

    Args:
        url: The base URL. `/v1` is added where it has no path.
        model: The name under which the endpoint knows its model.
        api_key: Sent as a bearer token.
    """

    def __init__(self, url: str, model: str, api_key: str | None = None) -> None:
        self.name = model
        self._url = completions_url(url)
        self._key = (api_key or "").strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise InputError("The endpoint's key has a space or a character that no header can hold. Copy it again.")
        self._headers = {"Content-Type": "application/json", "User-Agent": "depthguard"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"
        self._timeout = httpx.Timeout(SILENCE_SECONDS, connect=5).as_dict()
        self._connections = _Connections()
        self._reconnecting = Lock()

    def prepare(self, query: Query, listener: Listener | None = None) -> EndpointTask:
        """Write the request's body."""
        body = request_body(query, self.name, stream=bool(listener and listener.wants_text))
        return EndpointTask(query, listener, json.dumps(body).encode())

    def write(self, tasks: Sequence[EndpointTask], meanwhile: Meanwhile | None = None) -> list[Answer]:
        """Ask for all of `tasks` at once.

        `meanwhile` is called for each again and again, until it returns false or the task has ended with no answer.
        """
        with self._reconnecting:
            # A forked child has neither the loop's thread nor the right to its parent's sockets.
            if self._connections.process != os.getpid():
                self._connections = _Connections()
        answers = [asyncio.run_coroutine_threadsafe(self._answer(task), self._connections.loop) for task in tasks]
        try:
            for task, answer in zip(tasks, answers, strict=True):
                while meanwhile and not _came_to_nothing(answer) and meanwhile(task.query):
                    pass
            return [answer.result() for answer in answers]
        finally:
            for answer in answers:
                answer.cancel()

    async def _answer(self, task: EndpointTask) -> Answer:
        completion, started = Completion(), perf_counter()
        exchange = asyncio.create_task(self._exchange(task, completion))
        if task.listener:
            task.listener.on_cancel(lambda: self._connections.loop.call_soon_threadsafe(exchange.cancel))
        cut_short: FinishReason | None = None
        error = None
        try:
            await exchange
        except asyncio.CancelledError:
            cut_short = "cancelled"
        except Exception as failure:
            cut_short, error = "error", _explained(failure)
        response = completion.response(cut_short)
        if not task.query.parallel_tool_calls:
            # Not every engine heeds the option. The further calls stay in `raw`, for the log.
            response = response.model_copy(update={"tool_calls": response.tool_calls[:1]})
        seconds, logprobs = perf_counter() - started, completion.logprobs or None
        return Answer(task.query.request, response, self.name, seconds, error, None, logprobs, completion.usage)

    async def _exchange(self, task: EndpointTask, completion: Completion) -> None:
        headers = self._headers | trace_headers()
        request = httpx.Request(
            "POST", self._url, content=task.body, headers=headers, extensions={"timeout": self._timeout}
        )
        reply = await self._connections.transport.handle_async_request(request)
        async with aclosing(reply):
            if not reply.is_success:
                raise self._refusal(reply.status_code, await _whole(reply), reply.headers.get("retry-after", ""))
            if "text/event-stream" in reply.headers.get("content-type", ""):
                await self._follow(reply, completion, task.listener)
            else:
                self._take(await _whole(reply), completion)
        if completion.finish is None:
            raise EndpointError("The endpoint broke off before the answer was finished.")

    async def _follow(self, reply: httpx.Response, completion: Completion, listener: Listener | None) -> None:
        events = _events(reply)
        async for data in events:
            if data == b"[DONE]":
                completion.end()
                break
            self._take(data, completion)
            if listener and listener.wants_text:
                listener.hear(*completion.certain())
        with suppress(TimeoutError, httpx.HTTPError):
            await asyncio.wait_for(anext(events, None), _CLOSING_SECONDS)

    def _take(self, data: bytes, completion: Completion) -> None:
        chunk = json.loads(data)
        error = chunk.get("error")
        if not error:
            completion.add(chunk)
            return
        # Once a stream has begun, vLLM and llama.cpp give the status as the error's code.
        status = error.get("code") if isinstance(error, dict) else None
        if completion.is_empty and type(status) is int and 400 <= status < 600:
            raise self._refusal(status, data)
        raise EndpointError("The endpoint reported an error in the middle of its answer.")

    def _refusal(self, status: int, body: bytes, retry_after: str = "") -> EndpointRefusal:
        """A 4xx is about the request, so its message is the caller's to read. A 5xx may quote an answer."""
        message = f"The endpoint answered with status {status}."
        if 400 <= status < 500:
            reason = _reason(body)
            reason = reason.replace(self._key, "[the endpoint's key]") if self._key else reason
            message += f" {reason:.1000}"
        refusal = EndpointRefusal(message, status)
        if re.fullmatch(r"[\w ,:.]{1,40}", retry_after, re.ASCII):
            refusal.retry_after = retry_after
        return refusal


def completions_url(base: str) -> httpx.URL:
    """The address of an endpoint's chat completions. Raises `InputError` for anything but an HTTP URL."""
    url = http_url(base, "The endpoint must be given by its base URL, such as http://127.0.0.1:8001/v1.")
    if url.userinfo:
        raise InputError("The endpoint's URL holds a password. Give its key as api_key, or in GUARD_UPSTREAM_KEY.")
    path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return url.copy_with(path=f"{path}/chat/completions")


def _came_to_nothing(answer: Future[Answer]) -> bool:
    return answer.done() and (answer.result().error is not None or not answer.result().response.raw)


def _explained(failure: Exception) -> EndpointError:
    """Another library's message is left out, since it could quote the answer."""
    if isinstance(failure, EndpointError):
        return failure
    if isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout):
        return EndpointError("The endpoint cannot be reached. Check its URL and certificate, and that it is running.")
    if isinstance(failure, httpx.HTTPError):
        return EndpointError(f"The connection to the endpoint failed with {type(failure).__name__}.")
    return EndpointError(f"The endpoint's reply is no chat completion ({type(failure).__name__}). Check its URL.")


def _reason(body: bytes) -> str:
    """The message of an error in OpenAI's shape or in Ollama's, or else the whole body, on one line."""
    reason = body.decode(errors="replace")
    with suppress(ValueError, AttributeError, KeyError, TypeError, RecursionError):
        parsed = json.loads(body)
        error = parsed.get("error", parsed)
        reason = str(error if isinstance(error, str) else error["message"])
    return " ".join(storable(reason).split())


async def _pieces(reply: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    async for piece in reply.aiter_bytes():
        size += len(piece)
        if size > MAX_REPLY_BYTES:
            raise EndpointError(f"The endpoint's reply is over {MAX_REPLY_BYTES:,} bytes. Set max_tokens.")
        yield piece


async def _whole(reply: httpx.Response) -> bytes:
    return b"".join([piece async for piece in _pieces(reply)])


async def _events(reply: httpx.Response) -> AsyncIterator[bytes]:
    """The data of each event. Lines are cut as bytes: `aiter_lines` also cuts where JSON allows it inside a string."""
    rest = b""
    async for piece in _pieces(reply):
        *lines, rest = (rest + piece).split(b"\n")
        for data in _data_of(lines):
            yield data
    for data in _data_of([rest]):
        yield data


def _data_of(lines: Sequence[bytes]) -> list[bytes]:
    values = [line.removeprefix(b"data:").strip() for line in lines if line.startswith(b"data:")]
    return [value for value in values if value]
