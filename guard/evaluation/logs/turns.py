"""The assistant's turns in a transcript, each with the request that a live guard would have seen."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate

from guard.chat.assistant_message import response_of
from guard.chat.messages import to_request, unread_parts
from guard.errors import InputError
from guard.evaluation.logs.transcript import Fields, Transcript, as_text, expecting
from guard.evidence import FinishReason, Request, Response, Tool
from guard.strings import storable

_ROLES = {"function": "tool", "human": "user", "ai": "assistant", "model": "assistant"}


@dataclass(frozen=True, kw_only=True)
class PastTurn:
    """One answer of an assistant in a past conversation."""

    origin: str
    conversation: Request
    """All of the transcript, also what came after this turn."""
    index: int
    """Its place among the conversation's messages."""
    response: Response
    digest: str
    """Of the messages up to and with this turn, and the tools."""
    model: str | None
    time: datetime | None
    tools_known: bool
    """False when the log has no list of tools, so that those which were called are taken as offered."""
    name: str = ""
    """Tells it from every other turn of the logs, also from one with the same words."""

    @property
    def request(self) -> Request:
        """What the turn answers."""
        return self.conversation.model_copy(update={"messages": self.conversation.messages[: self.index]})

    @property
    def place(self) -> str:
        """Where to find the turn in the logs. Messages count from 0, as in a record."""
        return f"{self.origin}, message {self.index}"

    def in_conversation(self, conversation_id: str | None) -> "PastTurn":
        """The turn with this id for its conversation, by which limits count, unless the log gave it one."""
        if self.conversation.conversation_id is not None:
            return self
        return replace(self, conversation=self.conversation.model_copy(update={"conversation_id": conversation_id}))


def turns_of(transcript: Transcript) -> list[PastTurn]:
    """Every assistant turn of a transcript. One that cannot be read raises `InputError`."""
    with expecting("chat messages and tools"):
        given = [_modernised(message) for message in transcript.messages]
        last = len(given) - 1
        responses = {
            index: _response(message, transcript.finish if index == last else "stop")
            for index, message in enumerate(given)
            if message["role"] == "assistant"
        }
        if not responses:
            raise InputError("It has no assistant message.")
        for index, response in responses.items():
            given[index] = _as_history(given[index], response)
        tools = _tools(transcript, list(responses.values()))
        conversation = to_request(given, tools, transcript.metadata, transcript.conversation_id, keep_unread=True)

    offered = short_digest([tool.model_dump() for tool in conversation.tools])
    digests = chained_digests(offered, [message.model_dump_json() for message in conversation.messages])
    turns = [
        PastTurn(
            origin=transcript.origin,
            conversation=conversation,
            index=index,
            response=_with_stable_ids(response, digests[index]),
            digest=short_digest([digests[index], response.raw, response.finish_reason]),
            model=storable(str(transcript.model)) if transcript.model else None,
            time=transcript.time,
            tools_known=transcript.tools is not None,
        )
        for index, response in responses.items()
    ]
    # A request's tools are those of its own answer. Earlier turns may have been offered others.
    return [*map(_with_called_tools, turns[:-1]), turns[-1]] if transcript.is_exchange else turns


def _with_called_tools(turn: PastTurn) -> PastTurn:
    offered = turn.conversation.tools
    absent = sorted(set(_called([turn.response])) - {tool.name for tool in offered})
    if not absent:
        return turn
    conversation = turn.conversation.model_copy(update={"tools": (*offered, *(Tool(name=name) for name in absent))})
    return replace(turn, conversation=conversation, tools_known=False, digest=short_digest([turn.digest, absent]))


def _called(responses: Sequence[Response]) -> Iterator[str]:
    return (call.name for response in responses for call in response.tool_calls if call.malformed is None)


def short_digest(value: object) -> str:
    """A hash of JSON data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def chained_digests(start: str, texts: Sequence[str]) -> list[str]:
    """For each text, a digest of it and all before it."""
    return list(accumulate(texts, lambda before, text: short_digest([before, text]), initial=start))[1:]


def _modernised(message: Fields) -> Fields:
    """A message with its role's usual name, retired function calls as tool calls, and a tool's data as text."""
    role = message["role"].strip().lower()
    message = {**message, "role": _ROLES.get(role, role)}
    content = message.get("content")
    has_parts = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
    if message["role"] == "tool":
        # A list of records may have a field called `type` too.
        is_parts = has_parts and any(part["type"] in ("text", "input_text", "output_text") for part in content or ())
        return {**message, "content": content if is_parts or content is None else as_text(content)}
    if has_parts and any(part["type"] in ("tool_use", "tool_result") for part in content or ()):
        raise InputError("Its calls are in Anthropic's format. Convert them to OpenAI's tool_calls.")
    if message.get("function_call"):
        return {**message, "function_call": None, "tool_calls": [message["function_call"]]}
    if message.get("tool_calls"):
        return {**message, "tool_calls": [_as_function_call(call) for call in message["tool_calls"]]}
    return message


def _as_function_call(call: Fields) -> Fields:
    """A custom tool takes free text, which rules read as the argument `input`."""
    custom = call.get("custom")
    if not custom:
        return call
    return {"id": call.get("id"), "name": custom["name"], "arguments": {"input": custom["input"]}}


def _response(message: Fields, finish: FinishReason) -> Response:
    """The parts that are not text are left out here. The conversation's own message lists them as unread."""
    unread = unread_parts(message)
    if unread and isinstance(message.get("content"), list):
        message = {**message, "content": [part for part in message["content"] if part["type"] not in unread]}
    return response_of({**message, "audio": None, "images": None}, finish)


def _as_history(message: Fields, response: Response) -> Fields:
    """An answer as later turns see it. A malformed call has no arguments there, as after a live guard refused it."""
    calls = [
        {"id": given.get("id"), "name": given.get("function", given).get("name") or "", "arguments": call.arguments}
        for given, call in zip(message.get("tool_calls") or (), response.tool_calls, strict=True)
    ]
    return {**message, "tool_calls": calls}


def _with_stable_ids(response: Response, digest: str) -> Response:
    """Findings name calls by id, and those that an earlier run kept must still fit."""
    calls = [call.model_copy(update={"id": f"call_{digest}_{n}"}) for n, call in enumerate(response.tool_calls)]
    return response.model_copy(update={"tool_calls": tuple(calls)})


def _tools(transcript: Transcript, responses: Sequence[Response]) -> list[Fields]:
    if transcript.tools is not None:
        return list(_named_tools(transcript.tools))
    return [{"name": name} for name in dict.fromkeys(_called(responses))]


def _named_tools(tools: Sequence[Fields]) -> Iterator[Fields]:
    """A provider's own tool, such as a web search, has no name and is never called through the agent."""
    for tool in tools:
        if tool.get("type") == "custom":
            yield {"name": tool.get("custom", tool)["name"]}
        elif "name" in tool.get("function", tool):
            yield tool
