"""The index of one message: each value in it, and where. It is built once and then cached."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from threading import Lock
from typing import NamedTuple
from urllib.parse import unquote

from cachetools import LRUCache, cached

from guard.enforcement.origins.dates import calendar_day
from guard.enforcement.origins.escapes import SEPARATOR, MappedText, unescape_prose
from guard.enforcement.origins.fields import FieldPath, Leaf, path_text
from guard.enforcement.origins.letters import lower_case, outline
from guard.enforcement.origins.scanner import count_pieces, scan, stand_alone
from guard.enforcement.origins.structure import as_prose, read_structure
from guard.enforcement.origins.value import Value
from guard.evidence import Span

CACHE_BYTES = 256 * 2**20

_SPACING = re.compile(r"\s{2,}|[^\S ]")
_LINK_PART = re.compile(r"(?<=[/=#])[^/?&=#;]++(?!=)")
_CUTS_WORD = re.compile(r"(?<=\w)(?:\w|[-./@+]\w)|(?<=\w[-./@+'])\w")


class Occurrence(NamedTuple):
    """One place of a value in a message."""

    span: Span
    path: FieldPath | None
    whole: bool
    marked: bool
    """It lies, at least in part, in text that the caller marked as untrusted."""
    detail: str = ""


def text_key(text: str) -> str:
    """The spelling by which free text is compared: decoded, in lower case, with single spaces."""
    return " ".join(lower_case(unescape_prose(MappedText.of(text)).text).split())


def boolean_key(path: FieldPath, word: str) -> str:
    """The key of `true` or `false`, which means nothing without its field's name."""
    return f"{SEPARATOR}{path_text(path[-1:])}={word}"


class MessageIndex:
    """What stands in one message. Nothing changes it once it is built, so threads can share it.

    Args:
        content: The message's text.
        structured: Whether to look for fields in it.
        marked: The spans that the caller marked as untrusted.
    """

    def __init__(self, content: str, structured: bool, marked: tuple[Span, ...]) -> None:
        self.pieces = count_pieces(content)
        self.format, self.data, leaves = read_structure(content) if structured else as_prose(content)
        self.occurrences: dict[str, list[Occurrence]] = {}
        """By key. Of the places that differ only in their span and list positions, it has the first."""
        self._marked = bytearray(len(content) if marked else 0)
        for start, end in marked:
            self._marked[start:end] = b"\1" * len(self._marked[start:end])
        self._inside_value = bytearray(len(content) + 1)
        # A stable sort by place keeps the offsets of the joined text rising.
        leaves = sorted((leaf for leaf in leaves if leaf.content.text), key=lambda leaf: leaf.content.offsets[0])
        self._starts = [leaf.content.offsets[0] for leaf in leaves]
        self._paths = [leaf.path for leaf in leaves]
        decoded = [unescape_prose(leaf.content) for leaf in leaves]
        joined = MappedText.join(decoded)
        self._index_leaves(leaves, decoded, joined)
        self._prose = MappedText(lower_case(joined.text), joined.offsets).replace(_SPACING, lambda _: " ")
        self.prose = self._prose.text
        """All its text, spelled as `text_key` spells it."""
        self.size = self._bytes_held(content)

    def _bytes_held(self, content: str) -> int:
        """An estimate from above. The text is held as content, data, keys and prose, and has three maps."""
        places = sum(len(found) for found in self.occurrences.values())
        fields = sum(200 + 8 * len(path or ()) for path in self._paths)
        empty_containers = 200 * sum(map(content.count, "[{("))
        return 2000 + 4 * sys.getsizeof(content) + 10 * len(content) + 500 * places + fields + empty_containers

    def _index_leaves(self, leaves: list[Leaf], decoded: list[MappedText], joined: MappedText) -> None:
        values = scan(joined.text)
        value_starts = [value.start for value in values]
        seen = set()
        start = first = 0
        for leaf, content in zip(leaves, decoded, strict=True):
            end = start + len(content.text)
            last = bisect_right(value_starts, end, first)
            if last > first or not leaf.is_name:
                column = leaf.path and tuple([step if isinstance(step, str) else 0 for step in leaf.path])
                for value, whole in _leaf_values(leaf, joined.text, start, end, values[first:last]):
                    span = self._span(joined, value.start, value.end)
                    marked = self._is_marked(span)
                    identity = (value.key, value.detail, column, whole, marked)
                    if identity not in seen:
                        seen.add(identity)
                        occurrence = Occurrence(span, leaf.path, whole, marked, value.detail)
                        self.occurrences.setdefault(value.key, []).append(occurrence)
            start, first = end + 1, last
        for value in values:
            if value.kind != "date":
                start, end = joined.span(value.start, value.end)
                self._inside_value[start + 1 : end] = b"\1" * (end - start - 1)

    @staticmethod
    def _span(text: MappedText, start: int, end: int) -> Span:
        """The span in the message. Where `end` cuts what one escape or constructor stands for, it takes all of that."""
        first = text.offsets[start]
        return first, text.offsets[bisect_right(text.offsets, first, end, len(text.text))]

    def _is_marked(self, span: Span) -> bool:
        return self._marked.find(1, *span) >= 0

    def in_prose(self, key: str) -> Iterator[Occurrence | None]:
        """Each place where the text `key` stands, or None where it would cut a word or a value there."""
        start = self.prose.find(key)
        while start >= 0:
            end = start + len(key)
            span = self._span(self._prose, start, end)
            if SEPARATOR in key or any(map(self._cuts, (start, end))):
                yield None
            else:
                path = self._paths[bisect_right(self._starts, span[0]) - 1]
                yield Occurrence(span, path, False, self._is_marked(span))
            start = self.prose.find(key, start + 1)

    def _cuts(self, position: int) -> bool:
        before = min(position, 2)
        around = outline(self.prose[position - before : position + 2])
        return bool(self._inside_value[self._prose.offsets[position]] or _CUTS_WORD.match(around, before))


def _leaf_values(leaf: Leaf, text: str, start: int, end: int, values: list[Value]) -> Iterator[tuple[Value, bool]]:
    """All that the leaf at `text[start:end]` is an origin of, and for each whether it is the leaf's whole value."""
    whole = bool(values) and not leaf.is_name and stand_alone(text, start, end, values)
    for value in values:
        yield value, whole
        day = calendar_day(value)
        if day and value.detail:
            yield value._replace(key=f"{day.year}-{day.month:02}", detail=""), False
        if value.kind == "link":
            yield from ((part, False) for part in _link_parts(text, value))
    if not whole and not leaf.is_name:
        key = " ".join(lower_case(text[start:end]).split())
        yield Value("text", start, end, key), True
        if leaf.path and key in ("true", "false"):
            yield Value("boolean", start, end, boolean_key(leaf.path, key)), True


def _link_parts(text: str, link: Value) -> Iterator[Value]:
    """The values that are a whole segment or parameter of a link, such as the id in `/orders/A-17`."""
    after_scheme = link.start + len(link.detail) + 3
    for part in _LINK_PART.finditer(text, after_scheme + 1, link.end):
        decoded = unquote(part[0])
        for value in scan(decoded):
            if value.kind != "link" and value.end - value.start == len(decoded):
                yield value._replace(start=part.start(), end=part.end())


@cached(LRUCache(CACHE_BYTES, getsizeof=lambda index: index.size), lock=Lock())
def index_of(content: str, structured: bool, marked: tuple[Span, ...]) -> MessageIndex:
    """The index of a message, from a cache of `CACHE_BYTES` that all conversations and threads share."""
    return MessageIndex(content, structured, marked)
