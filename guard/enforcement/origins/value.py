"""A value as it is compared."""

from typing import NamedTuple

from guard.evidence import ValueKind


class Value(NamedTuple):
    """A value in a text, from `start` to `end`. Two are the same when their keys are equal and their details agree."""

    kind: ValueKind
    start: int
    end: int
    key: str
    """The one spelling that all its formats share, such as `184.5`, or `--03-14` for a day of the year."""
    detail: str = ""
    """What a writer may leave out: a date's year, a time's zone, a link's scheme."""

    def agrees(self, detail: str) -> bool:
        """Whether another value's detail is the same as this one's, or one of them has none."""
        return self.detail == detail or not self.detail or not detail
