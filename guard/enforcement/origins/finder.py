"""Tracing the values of an answer and of its calls."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from pydantic import JsonValue

from guard.enforcement.bounds import MAX_CALL_NESTING, require_bounded
from guard.enforcement.origins.escapes import MappedText, unescape_prose
from guard.enforcement.origins.fields import FieldPath, path_text
from guard.enforcement.origins.history import History
from guard.enforcement.origins.index import boolean_key, text_key
from guard.enforcement.origins.near_misses import NearMisses
from guard.enforcement.origins.numbers import number_key
from guard.enforcement.origins.scanner import blanked, count_pieces, scan, stand_alone
from guard.enforcement.origins.value import Value
from guard.errors import InputError
from guard.evidence import Message, Origins, Response, Span, ToolResult, TracedValue
from guard.forks import no_fork

MAX_ANSWER_CHARACTERS = 1_000_000
MAX_TRACED_VALUES = 10_000
MAX_ORIGINS = 5
MAX_NEAR_MISS_SEARCHES = 200

_LIST_NUMBER = re.compile(r"^[ \t#*]{0,12}([0-9]{1,2})[.)]\**[ \t]", re.MULTILINE)


class _Written(NamedTuple):
    """A value as the model wrote it. The fields are those of `TracedValue`."""

    value: Value
    text: str
    path: FieldPath = ()
    span: Span | None = None
    in_prose: bool = False


@no_fork()
def find_origins(
    messages: Sequence[Message] | None, response: Response, untrusted_roles: Collection[str] = ("tool",)
) -> Origins:
    """Say where each value of an answer's text and of its calls stands earlier in the conversation.

    Args:
        messages: The conversation before the answer, or None when it is not known.
        response: The answer. Its reasoning is not read.
        untrusted_roles: The roles whose messages are untrusted as a whole.

    Returns:
        Every value; or, without a conversation or past a limit, the status `unavailable` and the reason.
    """
    if messages is None:
        return Origins(status="unavailable", reason="The conversation before this call is not known.")
    try:
        _require_short(response)
        written = list(islice(_in_response(response), MAX_TRACED_VALUES + 1))
        if len(written) > MAX_TRACED_VALUES:
            raise InputError(f"The answer has more than {MAX_TRACED_VALUES:,} values. Ask for fewer at a time.")
        tracer = _Tracer(History(messages if written else (), untrusted_roles))
        return Origins(status="ok", values=tuple(tracer.trace(call_id, item) for call_id, item in written))
    except InputError as error:
        return Origins(status="unavailable", reason=str(error))


@no_fork()
def tool_results(messages: Sequence[Message]) -> tuple[ToolResult, ...]:
    """Each tool message with its tool, its call and its parsed data. Raises InputError past the size limit."""
    return tuple(
        ToolResult(
            message_index=source.position,
            tool=source.tool,
            call_id=source.calls[0].id if len(source.calls) == 1 else source.message.tool_call_id,
            format=source.contents.format,
            data=source.contents.data,
        )
        for source in History(messages).sources
        if source.message.role == "tool"
    )


def _require_short(response: Response) -> None:
    arguments = [call.arguments for call in response.tool_calls]
    require_bounded(arguments, "A call", MAX_CALL_NESTING + 1)
    written = (response.raw or response.text) + json.dumps(arguments, ensure_ascii=False)
    if len(written) > MAX_ANSWER_CHARACTERS:
        raise InputError(f"The answer has more than {MAX_ANSWER_CHARACTERS:,} characters. Ask for less at a time.")
    count_pieces(written)


def _in_response(response: Response) -> Iterator[tuple[str | None, _Written]]:
    """Each value, after the id of the call that holds it."""
    not_text = [response.reasoning_span, *(call.span for call in response.tool_calls)]
    text = blanked(response.raw, sorted(span for span in not_text if span)) if response.raw else response.text
    if response.text:
        yield from ((None, item) for item in _in_prose(text, ()))
    for call in response.tool_calls:
        for name, argument in call.arguments.items():
            yield from ((call.id, item) for item in _in_argument(argument, (name,)))


def _in_prose(text: str, path: FieldPath) -> Iterator[_Written]:
    decoded = unescape_prose(MappedText.of(text))
    list_numbers = {match.span(1) for match in _LIST_NUMBER.finditer(text)}
    for value in scan(decoded.text):
        start, end = decoded.span(value.start, value.end)
        if (start, end) not in list_numbers:
            yield _Written(value, text[start:end], path, (start, end), in_prose=True)


def _in_argument(argument: JsonValue, path: FieldPath) -> Iterator[_Written]:
    """Null and empty text name nothing, so an optional argument that is left empty has no values."""
    if isinstance(argument, dict):
        for name, item in argument.items():
            # A map may have its recipients as keys.
            if any(value.kind in ("email", "link") for value in scan(name)):
                yield from _in_string(name, (*path, name))
            yield from _in_argument(item, (*path, name))
    elif isinstance(argument, list):
        for position, item in enumerate(argument):
            yield from _in_argument(item, (*path, position))
    elif isinstance(argument, bool):
        word = json.dumps(argument)
        yield _Written(Value("boolean", 0, 0, boolean_key(path, word)), word, path)
    elif isinstance(argument, int | float):
        yield _Written(Value("number", 0, 0, number_key(Decimal(str(argument)))), str(argument), path)
    elif argument and not argument.isspace():
        yield from _in_string(argument, path)


def _in_string(text: str, path: FieldPath) -> Iterator[_Written]:
    # The function gets this very text, so an address or a link is taken as it is written and not decoded.
    values = scan(text)
    if not stand_alone(text, 0, len(text), values, with_names=True):
        yield _Written(Value("text", 0, len(text), text_key(text) or text), text, path)
        yield from _in_prose(text, path)
        return
    for value in values:
        is_all = (value.start, value.end) == (0, len(text))
        yield _Written(value, text[value.start : value.end], path, None if is_all else (value.start, value.end))


class _Tracer:
    """Makes the records of one answer's values."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._near_misses = NearMisses(history)
        self._searches_left = MAX_NEAR_MISS_SEARCHES
        self._known: dict[tuple[str, str, str], dict[str, Any]] = {}

    def trace(self, call_id: str | None, written: _Written) -> TracedValue:
        value, path = written.value, written.path
        identity = (value.kind, value.key, value.detail)
        if identity not in self._known:
            self._known[identity] = self._provenance(value)
        provenance = self._known[identity]
        near_miss = None
        if not provenance["found"] and self._searches_left:
            self._searches_left -= 1
            near_miss = self._near_misses.of(value, path)
        return TracedValue(
            kind=value.kind,
            text=written.text,
            call_id=call_id,
            argument=str(path[0]) if path else None,
            path=path_text(path) if path else None,
            span=written.span,
            in_prose=written.in_prose,
            near_miss=near_miss,
            **provenance,
        )

    def _provenance(self, value: Value) -> dict[str, Any]:
        """The fields of `TracedValue` that say where `value` stands."""
        places = self._history.places(value)
        facts: set[tuple[str, str]] = set()
        for source, occurrence in places:
            role, tool = source.message.role, source.tool
            new = {("found", "")}
            if role != "tool" and not occurrence.marked:
                new.add((role, ""))
            if tool:
                new.add(("tool", tool))
            if tool and occurrence.whole:
                new.add(("field", f"{tool}:{path_text(occurrence.path or (), numbered=False)}"))
            if not new <= facts and not self._history.is_echo(source, value):
                facts |= new
        kept = places[:MAX_ORIGINS]
        return {
            "found": bool(facts),
            "from_user": ("user", "") in facts,
            "from_system": ("system", "") in facts,
            "from_tools": tuple(sorted(name for kind, name in facts if kind == "tool")),
            "from_fields": tuple(sorted(name for kind, name in facts if kind == "field")),
            "origins": tuple(self._history.origin(source, occurrence, value) for source, occurrence in kept),
            "origins_omitted": len(places) - len(kept),
        }
