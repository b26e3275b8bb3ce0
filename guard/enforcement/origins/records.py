"""The records of origins."""

from typing import Literal

from pydantic import JsonValue

from guard.evidence import Record, Role, Span

ValueKind = Literal["number", "date", "time", "identifier", "email", "link", "text", "boolean"]
Difference = Literal["swapped", "day_off", "sign", "changed"]
ResultFormat = Literal["json", "python", "yaml", "csv", "text"]


class Origin(Record):
    """A place where a value stands in a system, user or tool message."""

    message_index: int
    role: Role
    span: Span
    """In the message's `content` as it is written, escapes included."""
    tool: str | None = None
    """The tool that returned the message, where that is known."""
    untrusted: bool
    field: str | None = None
    """Where the tool result is structured: the path of the field, such as `orders[0].total`."""
    whole: bool
    """True when the value is all that the field or message holds; false inside prose."""
    echo: bool = False
    """The assistant passed this value to the call that returned it, so the result is no authority for it."""


class NearMiss(Record):
    """A place with nearly the same value: where a miscopied value should have come from."""

    origin: Origin
    difference: Difference
    """`swapped`: two characters, or day and month. `changed`: one character, or the year, time zone or scheme."""


class TracedValue(Record):
    """One value of a call's arguments or of the answer's text, and where it came from.

    `found` and the `from_` fields count every origin that is no echo, also those that `origins` has no room for.
    """

    kind: ValueKind
    text: str
    """The value as the model wrote it."""
    call_id: str | None = None
    """None in the answer's text."""
    argument: str | None = None
    """The name of the call's argument that holds the value, such as `to`."""
    path: str | None = None
    """The leaf of the arguments that holds the value, such as `to[1].address`."""
    span: Span | None = None
    """In `response.raw` for the answer's text. In the leaf for a part of one. None for a whole leaf."""
    in_prose: bool = False
    """True in the answer's text, and inside a text argument, which is then also a value of its own."""
    found: bool
    from_user: bool = False
    """It stands in a user message, outside the parts marked as untrusted."""
    from_system: bool = False
    """It stands in a system message, outside the parts marked as untrusted."""
    from_tools: tuple[str, ...] = ()
    """The tools that returned it, in a field or in prose."""
    from_fields: tuple[str, ...] = ()
    """The fields whose whole value it is, as `tool:path` with empty brackets: `list_orders:orders[].id`."""
    origins: tuple[Origin, ...] = ()
    """The best few: trusted before untrusted, whole before prose, late before early."""
    origins_omitted: int = 0
    near_miss: NearMiss | None = None
    """Only for a value that was not found."""


class Origins(Record):
    """The values of one answer: those of its text, then those of each call. Under `unavailable` there are none."""

    status: Literal["ok", "unavailable"]
    reason: str = ""
    values: tuple[TracedValue, ...] = ()


class ToolResult(Record):
    """A tool message, tied to its call and read as data."""

    message_index: int
    tool: str | None
    """None when the message has no name and cannot be tied to a call."""
    call_id: str | None
    format: ResultFormat
    data: JsonValue
    """Under the format `text`, the message's content."""
