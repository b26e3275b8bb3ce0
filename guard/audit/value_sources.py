"""Where each value of a call or an answer came from, worded alike on the review page and on the command line."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from guard.audit.credentials import MASK
from guard.evidence import Difference, Evidence, Highlight, Origin, TracedValue

Standing = Literal["near-miss", "untrusted", "nowhere", "found"]

_DIFFERENCES: dict[Difference, str] = {
    "swapped": "two parts are swapped",
    "day_off": "it is a day off",
    "sign": "the sign differs",
    "changed": "one part differs",
}
_QUOTED = 60


@dataclass(frozen=True)
class ValueSource:
    """One value, and the place where it stands earlier in the conversation or where it should have come from."""

    value: TracedValue
    standing: Standing
    """`untrusted` is a value that stands only inside untrusted prose."""
    sentence: str
    place: Highlight | None


def sources_of(evidence: Evidence, call_id: str | None) -> list[ValueSource]:
    """The sources of one call's values, or with no id of those in the answer's text, in the order written.

    A flag or a free text that stands nowhere is left out, since the model is expected to make those up.
    """
    values = [value for value in evidence.origins.values if value.call_id == call_id] if evidence.origins else []
    return list(_sources(evidence, values))


def why_untraced(evidence: Evidence) -> str:
    """Why a record has no origins, or nothing if it has them."""
    if evidence.origins is None:
        return "This record is from before values were traced."
    return "" if evidence.origins.status == "ok" else f"The values were not traced. {evidence.origins.reason}"


def _sources(evidence: Evidence, values: list[TracedValue]) -> Iterator[ValueSource]:
    for value in values:
        origin = next((origin for origin in value.origins if not origin.echo), None)
        if origin:
            is_doubtful = origin.untrusted and not (origin.whole or value.from_fields)
            sentence = f"Only in untrusted text: {_named(origin)}" if is_doubtful else f"From {_named(origin)}"
            yield _source(value, "untrusted" if is_doubtful else "found", sentence, origin)
        elif value.near_miss and _is_telling(value, _quoted(evidence, value.near_miss.origin)):
            origin = value.near_miss.origin
            difference = _DIFFERENCES[value.near_miss.difference]
            sentence = f"Nearly “{_quoted(evidence, origin)}” in {_named(origin)}: {difference}"
            yield _source(value, "near-miss", sentence, origin)
        elif value.found:
            # The log keeps no place for a value that it masks.
            yield ValueSource(value, "found", "From earlier in the conversation", None)
        elif value.origins:
            sentence = f"Only where the assistant's own value came back, in {_named(value.origins[0])}"
            yield _source(value, "nowhere", sentence, value.origins[0])
        elif value.kind not in ("boolean", "text") or _is_one_word(value):
            yield ValueSource(value, "nowhere", "Nowhere in the conversation", None)


def _is_telling(value: TracedValue, near_miss: str) -> bool:
    """A word that differs only by the full stop after it is no slip."""
    return value.kind != "text" or value.text.rstrip(".!").casefold() != near_miss.casefold()


def _is_one_word(value: TracedValue) -> bool:
    """A name, a path or a code is text too, and where it came from matters."""
    return value.kind == "text" and len(value.text.split()) == 1 and set(value.text) != {MASK}


def _source(value: TracedValue, standing: Standing, sentence: str, origin: Origin) -> ValueSource:
    note = f"{'Nearly' if standing == 'near-miss' else 'The origin of'} {value.path or value.text[:_QUOTED]}"
    place = Highlight(message_index=origin.message_index, span=origin.span, style="hit", note=note)
    return ValueSource(value, standing, sentence, place)


def _named(origin: Origin) -> str:
    if origin.role != "tool":
        return "the user's message" if origin.role == "user" else "the system message"
    result = f"the result of {origin.tool}" if origin.tool else "a tool's result"
    return f"{result}, field {origin.field}" if origin.field else result


def _quoted(evidence: Evidence, origin: Origin) -> str:
    messages = evidence.request.messages if evidence.request else ()
    return messages[origin.message_index].content[slice(*origin.span)][:_QUOTED]
