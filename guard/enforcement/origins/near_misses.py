"""Finding the value that a miscopied one should have been."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import cached_property
from itertools import islice
from typing import get_args

from rapidfuzz import process
from rapidfuzz.distance import OSA

from guard.enforcement.origins.dates import calendar_day, day_key
from guard.enforcement.origins.fields import FieldPath
from guard.enforcement.origins.history import History
from guard.enforcement.origins.value import Value
from guard.evidence import Difference, NearMiss

MAX_CANDIDATES = 5000
"""How many of the conversation's latest values are compared."""
MAX_COMPARED_LENGTH = 200
_CLOSEST = 10
_LIKELIEST_FIRST = get_args(Difference)


class NearMisses:
    """Finds near misses in one conversation."""

    def __init__(self, history: History) -> None:
        self._history = history

    @cached_property
    def _keys(self) -> list[str]:
        keys: list[str] = []
        for source in reversed(self._history.sources):
            keys += islice(source.contents.occurrences, MAX_CANDIDATES - len(keys))
            if len(keys) == MAX_CANDIDATES:
                break
        return [key for key in dict.fromkeys(keys) if len(key) <= MAX_COMPARED_LENGTH]

    def of(self, value: Value, path: FieldPath) -> NearMiss | None:
        """The likeliest place that `value` was miscopied from. A field named like the end of `path` comes first."""
        if value.kind == "boolean" or len(value.key) > MAX_COMPARED_LENGTH:
            return None
        misses = []
        for other, difference in self._neighbours(value):
            for source, occurrence in self._history.places(other):
                is_itself = other.key == value.key and value.agrees(occurrence.detail)
                if not is_itself:
                    same_name = bool(path and occurrence.path and occurrence.path[-1] == path[-1])
                    rank = (not same_name, _LIKELIEST_FIRST.index(difference), -source.position)
                    misses.append((rank, source, occurrence, other, difference))
        if not misses:
            return None
        _, source, occurrence, other, difference = min(misses, key=lambda miss: miss[0])
        return NearMiss(origin=self._history.origin(source, occurrence, other), difference=difference)

    def _neighbours(self, value: Value) -> Iterator[tuple[Value, Difference]]:
        if value.detail:
            yield value._replace(detail=""), "changed"
        day = calendar_day(value)
        if day:
            for other, difference in _other_days(day):
                yield value._replace(key=day_key(other), detail=value.detail and f"{other.year:04}"), difference
        if value.kind == "number" and value.key != "0":
            negated = value.key[1:] if value.key[0] == "-" else "-" + value.key
            yield value._replace(key=negated), "sign"
        close = process.extract(value.key, self._keys, scorer=OSA.distance, score_cutoff=2, limit=_CLOSEST)
        for key, edits, _ in close:
            if edits and _is_swap(value.key, key):
                yield value._replace(key=key), "swapped"
            elif edits == 1 and _is_distinctive(value, key):
                yield value._replace(key=key), "changed"


def _other_days(day: date) -> Iterator[tuple[date, Difference]]:
    if date.min < day < date.max:
        yield day - timedelta(days=1), "day_off"
        yield day + timedelta(days=1), "day_off"
    if day.day <= 12 and day.day != day.month:
        yield day.replace(month=day.day, day=day.month), "swapped"


def _is_swap(key: str, other: str) -> bool:
    return sorted(key) == sorted(other) and sum(a != b for a, b in zip(key, other, strict=True)) == 2


def _is_distinctive(value: Value, other: str) -> bool:
    """Whether one edit says anything. Every small number and short word is one edit from many others."""
    return min(len(value.key), len(other)) >= (5 if value.kind == "text" else 3)
