"""An answer in the shape of OpenAI's Responses API, whole or as a stream of events."""

import json
import time
from collections.abc import AsyncIterator
from itertools import count

from guard.evidence import Result
from guard.runtime.scheduler import Recorded
from guard.runtime.streams import StreamPiece
from guard.server.api import replies
from guard.server.api.exchange import Exchange
from guard.server.api.refusals import Refusal
from guard.server.api.replies import Json
from guard.server.api.responses_body import ResponsesBody

_ECHOED = {"metadata": {}, "parallel_tool_calls": True, "temperature": None, "top_p": None}
_ITEM_OF_PART = {"output_text": "message", "reasoning_text": "reasoning"}


def whole(model: str, body: ResponsesBody, answer: Recorded) -> Json:
    """The response to a request that is not streamed."""
    result = answer.result
    response = ResponseWriter(model, body, result.id)
    response.add(StreamPiece(result.reasoning, replies.with_notice(replies.released_text(result), result)))
    return response.finish(answer)


async def stream(model: str, body: ResponsesBody, exchange: Exchange) -> AsyncIterator[str]:
    """The response as server-sent events."""
    response = ResponseWriter(model, body, exchange.record_id)
    yield response.take_events()
    try:
        async for _, update in exchange.updates():
            if update is None:
                yield replies.KEEP_ALIVE
            elif isinstance(update, StreamPiece):
                response.add(update)
            else:
                response.finish(update)
            yield response.take_events()
    except Exception as error:
        response.fail(Refusal.of(error))
        yield response.take_events()


class ResponseWriter:
    """Puts one response together, and notes each step as an event of its stream."""

    def __init__(self, model: str, body: ResponsesBody, record_id: str) -> None:
        extra = body.model_extra or {}
        self._output: list[Json] = []
        self._response: Json = {
            "id": record_id,
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": self._output,
            "usage": None,
            "store": False,
            **body.model_dump(include={"instructions", "max_output_tokens", "tools", "tool_choice"}),
            **{name: extra.get(name, default) for name, default in _ECHOED.items()},
        }
        self._open: dict[str, int] = {}
        """By the type of its one part, the place in the output of each item that is being written."""
        self._events: list[str] = []
        self._sequence = count()
        self._emit("response.created", response=self._response)
        self._emit("response.in_progress", response=self._response)

    def add(self, piece: StreamPiece) -> None:
        """Add released reasoning and text. All text goes into one item, since agents read only the last."""
        if piece.reasoning:
            self._write("reasoning_text", piece.reasoning)
        if piece.text:
            self._close("reasoning_text")
            self._write("output_text", piece.text)

    def finish(self, answer: Recorded) -> Json:
        """Add the released calls and the decision, and give the whole response."""
        result = answer.result
        if not self._output and not result.tool_calls:
            self._write("output_text", "")
        for kind in list(self._open):
            self._close(kind)
        for call in replies.tool_calls(result):
            self._add_call(call["id"], **call["function"])
        self._response |= {**_ending(result), "usage": _usage(answer), "guard": replies.verdict([result])}
        self._emit(f"response.{self._response['status']}", response=self._response)
        return self._response

    def fail(self, refusal: Refusal) -> None:
        """End the stream with an error. OpenAI documents its fields at the top, and its clients raise on `error`."""
        self._emit("error", code=refusal.code, message=str(refusal), param=refusal.param, **refusal.body())

    def take_events(self) -> str:
        """The events since the last call."""
        events, self._events = self._events, []
        return "".join(events)

    def _write(self, kind: str, text: str) -> None:
        if kind not in self._open:
            is_text = kind == "output_text"
            fields: Json = {"role": "assistant"} if is_text else {"summary": []}
            self._open[kind] = self._add_item(_ITEM_OF_PART[kind], content=[], **fields)
            part: Json = {"type": kind, "text": ""} | ({"annotations": [], "logprobs": []} if is_text else {})
            self._output[-1]["content"].append(part)
            self._emit("response.content_part.added", **self._place(kind), part=part)
        self._output[self._open[kind]]["content"][0]["text"] += text
        self._emit(f"response.{kind}.delta", **self._place(kind), delta=text, **_no_logprobs(kind))

    def _close(self, kind: str) -> None:
        if kind in self._open:
            (part,) = self._output[self._open[kind]]["content"]
            self._emit(f"response.{kind}.done", **self._place(kind), text=part["text"], **_no_logprobs(kind))
            self._emit("response.content_part.done", **self._place(kind), part=part)
            self._end_item(self._open.pop(kind))

    def _add_call(self, call_id: str, name: str, arguments: str) -> None:
        index = self._add_item("function_call", call_id=call_id, name=name, arguments="")
        self._output[index]["arguments"] = arguments
        place = {"item_id": self._output[index]["id"], "output_index": index}
        self._emit("response.function_call_arguments.delta", **place, delta=arguments)
        self._emit("response.function_call_arguments.done", **place, name=name, arguments=arguments)
        self._end_item(index)

    def _add_item(self, kind: str, **fields: object) -> int:
        index = len(self._output)
        prefix = {"message": "msg", "reasoning": "rs", "function_call": "fc"}[kind]
        item = {"id": f"{prefix}_{self._response['id']}_{index}", "type": kind, "status": "in_progress", **fields}
        self._output.append(item)
        self._emit("response.output_item.added", output_index=index, item=item)
        return index

    def _end_item(self, index: int) -> None:
        self._output[index]["status"] = "completed"
        self._emit("response.output_item.done", output_index=index, item=self._output[index])

    def _place(self, kind: str) -> Json:
        index = self._open[kind]
        return {"item_id": self._output[index]["id"], "output_index": index, "content_index": 0}

    def _emit(self, kind: str, /, **fields: object) -> None:
        data = json.dumps({"type": kind, "sequence_number": next(self._sequence), **fields})
        self._events.append(f"event: {kind}\ndata: {data}\n\n")


def _no_logprobs(kind: str) -> Json:
    return {"logprobs": []} if kind == "output_text" else {}


def _ending(result: Result) -> Json:
    """A reply with something withheld is `completed`, or the Agents SDK would drop its notice and released calls."""
    finish = replies.finish_reason(result)
    if finish == "length":
        return {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return {"status": "completed", "incomplete_details": {"reason": finish} if finish == "content_filter" else None}


def _usage(answer: Recorded) -> Json:
    """Clients require the details. They are zero where the engine did not count them."""
    counts = replies.usage([answer])

    def details(group: str, *names: str) -> Json:
        given = counts.get(group)
        return dict.fromkeys(names, 0) | (given if isinstance(given, dict) else {})

    return {
        "input_tokens": counts["prompt_tokens"],
        "input_tokens_details": details("prompt_tokens_details", "cached_tokens", "cache_write_tokens"),
        "output_tokens": counts["completion_tokens"],
        "output_tokens_details": details("completion_tokens_details", "reasoning_tokens"),
        "total_tokens": counts["total_tokens"],
    }
