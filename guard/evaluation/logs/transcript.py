"""The one shape that every log format is read into."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from guard.errors import InputError
from guard.evidence import FinishReason

Fields = Mapping[str, Any]
"""A JSON object."""

_CUT_SHORT: dict[str, FinishReason] = {"length": "length", "max_tokens": "length", "max_output_tokens": "length"}


@dataclass(frozen=True, kw_only=True)
class Transcript:
    """A conversation as one entry of a log shows it, in OpenAI's chat format."""

    origin: str
    """Where the entry stands, as `file:line`."""
    messages: list[Fields]
    tools: list[Fields] | None = None
    """None when the log does not say which tools were offered."""
    metadata: Fields = field(default_factory=dict)
    conversation_id: str | None = None
    model: str | None = None
    time: datetime | None = None
    is_exchange: bool = False
    """The entry is one request, and its last message is the answer to it."""
    answer_id: str | None = None
    """Tells two answers with the same words apart."""
    finish: FinishReason = "stop"


@contextmanager
def expecting(shape: str) -> Iterator[None]:
    """Turn what goes wrong in taking an entry apart into an `InputError` that quotes none of it."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise InputError(f"It is not laid out as {shape}.") from None


def unpacked(value: Any) -> Any:
    """An object or a list, which loggers often store as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


def as_text(value: Any) -> str:
    """A tool's result as a model is given it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def first_of(fields: Fields, *names: str) -> Any:
    """The value of the first of these fields that is neither absent, null nor empty text."""
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def finish_of(reason: object) -> FinishReason:
    """Whether a provider's reason for ending says that the answer met its token limit."""
    return _CUT_SHORT.get(str(reason).lower(), "stop")


def time_of(value: Any) -> datetime | None:
    """An ISO time, taken as UTC if it has no zone, or a Unix time in any unit from seconds to nanoseconds."""
    if value is None:
        return None
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            written = datetime.fromisoformat(value.strip())
            return written.astimezone(UTC) if written.tzinfo else written.replace(tzinfo=UTC)
        seconds = float(value)
        unit = next((unit for unit in (1, 1e3, 1e6) if seconds / unit < 1e11), 1e9)
        return datetime.fromtimestamp(seconds / unit, UTC)
    except (ValueError, TypeError, OverflowError, OSError):
        return None
