"""Telling the log formats apart, entry by entry, so that one file may mix them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from guard.chat.response_items import item_messages
from guard.data.rows import data_files
from guard.errors import InputError
from guard.evaluation.logs.files import LOG_SUFFIXES, Skip, json_values
from guard.evaluation.logs.repeats import DistinctTurns
from guard.evaluation.logs.response_histories import ResponseHistories, UnknownHistory, stored_conversation
from guard.evaluation.logs.spans import otlp_spans, span_transcripts
from guard.evaluation.logs.transcript import Fields, Transcript, expecting, finish_of, first_of, time_of, unpacked

_WRAPPERS = ("data", "conversations", "records", "rows", "items", "spans")
_CONVERSATION_IDS = ("conversation_id", "session_id", "thread_id")
_TIMES = ("timestamp", "time", "created_at", "created")
_FORMATS = "a list of chat messages, a request with its response, or a span"


def log_files(paths: Iterable[Path], leave_out: Iterable[Path]) -> list[Path]:
    """The named files and those in the named folders, each once, without those in `leave_out`."""
    files = {file.resolve(): file for path in paths for file in data_files(path, LOG_SUFFIXES)}
    for path in leave_out:
        files.pop(path.resolve(), None)
    return list(files.values())


def read_turns(files: Iterable[Path], skip: Skip) -> DistinctTurns:
    """The assistant's turns in the files. `skip` hears of each entry that gave none."""
    distinct = DistinctTurns()
    for transcript in _read_transcripts(files, skip):
        try:
            distinct.add(transcript)
        except InputError as error:
            skip(transcript.origin, str(error))
    return distinct


def _read_transcripts(files: Iterable[Path], skip: Skip) -> Iterator[Transcript]:
    histories = ResponseHistories()
    waiting = []
    for file in files:
        for origin, entry in file_entries(file, skip):
            try:
                yield from _transcripts(origin, entry, histories)
            except UnknownHistory:
                waiting.append((origin, entry))
            except InputError as error:
                skip(origin, str(error))

    # A response may stand later in the logs than the request that continues it, as when the newest comes first.
    while waiting:
        failed = []
        for origin, entry in reversed(waiting):
            try:
                yield from _transcripts(origin, entry, histories)
            except InputError as error:
                failed.append((origin, entry, str(error)))
        if len(failed) == len(waiting):
            for origin, _, reason in failed:
                skip(origin, reason)
            return
        waiting = [(origin, entry) for origin, entry, _ in failed]


def file_entries(file: Path, skip: Skip) -> Iterator[tuple[str, Any]]:
    """Each entry of a file, with where it stands. Messages on lines of their own are gathered by conversation."""
    loose: dict[str, list[tuple[str, Fields]]] = defaultdict(list)
    for line, value in json_values(file, skip):
        try:
            with expecting(_FORMATS):
                entries = list(_unwrapped(line, value))
        except InputError as error:
            skip(line, str(error))
            continue
        for origin, entry in entries:
            if _is_message(entry):
                loose[str(first_of(entry, *_CONVERSATION_IDS))].append((origin, entry))
            else:
                yield origin, entry
    for lines in loose.values():
        origin, first = lines[0]
        yield origin, {**first, "messages": [message for _, message in lines]}


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and "messages" not in value


def _unwrapped(origin: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and "resourceSpans" in value:
        for number, span in enumerate(otlp_spans(value), 1):
            yield f"{origin}, span {number}", span
        return
    if isinstance(value, dict) and not value.keys() & {"messages", "request", "response"}:
        value = next((value[key] for key in _WRAPPERS if isinstance(value.get(key), list)), value)
    if not isinstance(value, list):
        yield origin, value
    elif not value or any(map(_is_message, value)):
        yield origin, {"messages": value}
    else:
        for number, item in enumerate(value, 1):
            yield from _unwrapped(f"{origin}, entry {number}", item)


def _transcripts(origin: str, entry: Any, histories: ResponseHistories) -> list[Transcript]:
    with expecting(_FORMATS):
        if "attributes" in entry and "context" in entry:
            return list(span_transcripts(origin, entry))
        request = _body(first_of(entry, "request", "request_body") or entry)
        response = first_of(entry, "response", "response_body")
        if response is not None:
            return list(_exchanges(origin, entry, request, response, histories))
        if "choices" in entry or "output" in entry:
            return list(_exchanges(origin, entry, request, entry, histories))
        if "request" in entry:
            raise InputError("The request has no response.")
        return [list_transcript(origin, request)]


def list_transcript(origin: str, entry: Fields) -> Transcript:
    """The transcript of an entry whose `messages` are a whole conversation."""
    messages = unpacked(entry["messages"])
    if any("role" not in message for message in messages):
        messages = item_messages(messages)
    return Transcript(origin=origin, messages=messages, **_circumstances(entry, entry, {}))


def _body(logged: Any) -> Any:
    """A request or a response, which a proxy or a batch file keeps under `body`."""
    fields = unpacked(logged)
    return unpacked(fields["body"]) if isinstance(fields, dict) and "body" in fields else fields


def _exchanges(
    origin: str, entry: Fields, request: Fields, logged: Any, histories: ResponseHistories
) -> Iterator[Transcript]:
    is_plain_text = isinstance(logged, str) and not logged.lstrip().startswith(("{", "data:", "event:"))
    if isinstance(logged, list) or (isinstance(logged, str) and logged.lstrip().startswith(("data:", "event:"))):
        raise InputError("The response is a stream's chunks. Log the response that they add up to.")
    response = {"role": "assistant", "content": logged} if is_plain_text else _body(logged)
    if response.get("error"):
        raise InputError("The request failed, so there is no answer.")
    if not request.keys() & {"messages", "input", "previous_response_id"}:
        raise InputError("The response has no request beside it.")

    if "output" in response:
        reason = (response.get("incomplete_details") or {}).get("reason")
        conversations = [(histories.messages(request, response), reason)]
    else:
        asked = unpacked(request["messages"])
        choices = [{"message": response}] if _is_message(response) else response["choices"]
        conversations = [
            ([*asked, {"role": "assistant", **one["message"]}], one.get("finish_reason")) for one in choices
        ]
    if not conversations:
        raise InputError("The response has no choices.")
    for messages, reason in conversations:
        yield Transcript(
            origin=origin,
            messages=messages,
            is_exchange=True,
            answer_id=response.get("id"),
            finish=finish_of(reason),
            **_circumstances(entry, request, response),
        )


def _circumstances(entry: Fields, request: Fields, response: Fields) -> dict[str, Any]:
    """The tools, metadata, conversation, model and time, from whichever part of an entry has them."""
    fields = {**request, **response, **entry}
    metadata = {**unpacked(request.get("metadata") or {}), **unpacked(entry.get("metadata") or {})}
    conversation = first_of({**metadata, **fields}, *_CONVERSATION_IDS)
    tools = first_of({**response, **entry, **request}, "tools", "functions")
    return {
        "tools": unpacked(tools),
        "metadata": metadata,
        "conversation_id": stored_conversation(request) if conversation is None else str(conversation),
        "model": fields.get("model"),
        "time": time_of(first_of(fields, *_TIMES)),
    }
