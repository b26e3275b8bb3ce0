"""The engine that asks a chat endpoint, whose own template and call parser then apply."""

import asyncio
import json
import re
import weakref
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Thread
from time import perf_counter
from typing import Any

import httpx

from guard.chat.messages import tool_specs
from guard.chat.plain_data import plain_json
from guard.engines.completions import Completion
from guard.engines.engine import Answer, Listener, Meanwhile, Query, Task
from guard.errors import EndpointError, InputError
from guard.evidence import FinishReason
from guard.strings import storable

SILENCE_SECONDS = 600
"""How long the endpoint may send nothing."""

_OUR_CALL_ID = re.compile(r"call_[0-9a-f]{11}([0-9a-f]{9})")
_SET_HERE = ("model", "messages", "n", "stream", "stream_options", "functions", "function_call")


@dataclass(frozen=True, eq=False)
class EndpointTask(Task):
    """A query as the body of a request."""

    body: Mapping[str, Any]


class EndpointEngine:
    """Sends each query to `url`/chat/completions, with its options as they are.

    Args:
        url: The base URL. `/v1` is added where it has no path.
        model: The name under which the endpoint knows its model.
        api_key: Sent as a bearer token.
    """

    def __init__(self, url: str, model: str, api_key: str | None = None) -> None:
        self.name = model
        self._client = httpx.AsyncClient(
            base_url=base_url(url),
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx.Timeout(SILENCE_SECONDS, connect=5),
            limits=httpx.Limits(max_connections=None),
            # Prompts go to the address that the user named, and not to a proxy that the environment does.
            trust_env=False,
        )
        # Requests run on an event loop, since only there can one be cancelled while the endpoint is silent.
        self._loop = loop = asyncio.new_event_loop()
        Thread(target=loop.run_forever, name="guard-endpoint", daemon=True).start()
        weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)

    def prepare(self, query: Query, listener: Listener | None = None) -> EndpointTask:
        """Write the request's body."""
        for name in _SET_HERE:
            if name in query.options:
                raise InputError(f"The guard sets {name} itself, or does not support it. Leave it out.")
        body = {**plain_json(query.options, "The options"), "model": self.name}
        body["messages"] = [_forwarded(message) for message in query.messages]
        optional = {
            "tools": _tools(query),
            "tool_choice": _tool_choice(query),
            "max_tokens": query.max_new_tokens,
            "stop": list(query.stop),
            "chat_template_kwargs": dict(query.template_options),
        }
        body |= {name: value for name, value in optional.items() if value}
        if listener and listener.wants_text:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return EndpointTask(query, listener, body)

    def write(self, tasks: Sequence[EndpointTask], meanwhile: Meanwhile | None = None) -> list[Answer]:
        """Ask for all of `tasks` at once."""
        answers = [asyncio.run_coroutine_threadsafe(self._answer(task), self._loop) for task in tasks]
        try:
            for task in tasks if meanwhile else ():
                meanwhile(task.query)  # type: ignore[misc]
            return [answer.result() for answer in answers]
        finally:
            for answer in answers:
                answer.cancel()

    async def _answer(self, task: EndpointTask) -> Answer:
        completion, started = Completion(), perf_counter()
        exchange = asyncio.create_task(self._exchange(task, completion))
        if task.listener:
            task.listener.on_cancel(lambda: self._loop.call_soon_threadsafe(exchange.cancel))
        cut_short: FinishReason | None = None
        error = None
        try:
            await exchange
        except asyncio.CancelledError:
            cut_short = "cancelled"
        except EndpointError as refusal:
            cut_short, error = "error", refusal
        except Exception as failure:  # The connection, or a reply of any other shape. Its message could quote it.
            cut_short, error = "error", EndpointError(f"The endpoint failed with {type(failure).__name__}.")
        response, seconds = completion.response(cut_short), perf_counter() - started
        return Answer(task.query.request, response, self.name, seconds, error, None, *completion.extras())

    async def _exchange(self, task: EndpointTask, completion: Completion) -> None:
        async with self._client.stream("POST", "chat/completions", json=task.body) as reply:
            if not reply.is_success:
                await reply.aread()
                raise EndpointError(_refusal(reply), reply.status_code)
            if "text/event-stream" in reply.headers.get("content-type", ""):
                async for chunk in _events(reply):
                    completion.add(chunk)
                    if task.listener:
                        task.listener.hear(completion.reasoning, completion.text)
            else:
                completion.add(json.loads(await reply.aread()))
        if completion.finish is None:
            raise EndpointError("The endpoint broke off before the answer was finished.")


def base_url(url: str) -> httpx.URL:
    """The address under which an endpoint's routes lie. Raises `InputError` for anything but an HTTP URL."""
    with suppress(httpx.InvalidURL):
        base = httpx.URL(url)
        if base.scheme in ("http", "https") and base.host:
            return base.copy_with(path=base.path.rstrip("/").removesuffix("/chat/completions") or "/v1")
    raise InputError("The endpoint must be given by its base URL, such as http://127.0.0.1:8001/v1.")


def _forwarded(given: Any) -> dict[str, Any]:
    """A message without the guard's own marks, and with call ids that every template takes."""
    message: dict[str, Any] = plain_json(given.model_dump(exclude_none=True) if hasattr(given, "model_dump") else given)
    if message.get("role") == "tool" and not message.get("tool_call_id"):
        # What a code agent observed answers no call, and endpoints refuse such a tool message.
        message = {"role": "user", "content": message.get("content")}
    parts = message["content"] if isinstance(message.get("content"), list) else []
    for marked in (message, *parts):
        marked.pop("untrusted", None)
    for holder, key in ((message, "tool_call_id"), *((call, "id") for call in message.get("tool_calls") or ())):
        # Mistral's templates refuse any id that is not nine letters and digits.
        ours = _OUR_CALL_ID.fullmatch(str(holder.get(key)))
        if ours:
            holder[key] = ours[1]
    return message


def _tools(query: Query) -> list[Any]:
    """Those in OpenAI's format go as they came, with keys such as `strict`."""
    pairs = zip(query.tools, tool_specs(query.request.tools), strict=True)
    return [plain_json(given) if isinstance(given, Mapping) and "function" in given else own for given, own in pairs]


def _tool_choice(query: Query) -> Any:
    """Engines that cannot force a named tool can often force the only one."""
    if len(query.must_call) == len(query.request.tools):
        return "required" if query.must_call else None
    return {"type": "function", "function": {"name": query.must_call[0]}} if query.must_call else None


def _refusal(reply: httpx.Response) -> str:
    """A 4xx is about the request, so its message is the caller's to read. A 5xx may quote an answer."""
    said = f"The endpoint answered with status {reply.status_code}."
    if not reply.is_client_error:
        return said
    message = reply.text
    with suppress(ValueError, AttributeError, KeyError):
        body = reply.json()
        error = body.get("error", body)
        message = str(error if isinstance(error, str) else error["message"])
    return f"{said} {' '.join(storable(message).split()):.1000}"


async def _events(reply: httpx.Response) -> AsyncIterator[Any]:
    """Lines are cut as bytes: `aiter_lines` also cuts at separators that JSON allows inside a string."""
    rest = b""
    async for piece in reply.aiter_bytes():
        *lines, rest = (rest + piece).split(b"\n")
        for line in lines:
            data = line.removeprefix(b"data:").strip()
            if line.startswith(b"data:") and data not in (b"", b"[DONE]"):
                yield json.loads(data)
