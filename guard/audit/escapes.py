"""Searching text through its escapes: JSON inside a string, a URL inside a URL, XML entities."""

import html
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable

from guard.evidence import Span

_ESCAPE = re.compile(r"""\\u[0-9a-fA-F]{4}|\\[nrt"'/\\]|%[0-7][0-9A-Fa-f]|&(?:quot|apos|amp|lt|gt|#34|#39|#x27);""")
_STRING_MARK = re.compile(r'(?<!\\)"')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def find_through_escapes(text: str, find: Callable[[str], Iterable[Span]], depth: int = 3) -> list[Span]:
    """The spans that `find` gives in `text` as written, and with up to `depth` levels of escapes undone.

    All of them count in `text`. They may overlap.
    """
    spans = list(find(text))
    if depth == 0 or not _ESCAPE.search(text):
        return spans
    positions: list[int] = []  # of each escape, in the unescaped text
    removed = [0]  # how many characters the escapes before it took away

    def unescape(escape: re.Match[str]) -> str:
        positions.append(escape.start() - removed[-1])
        removed.append(removed[-1] + len(escape[0]) - 1)
        return _character(escape[0])

    # The marks around a JSON string become line breaks, so that its first and last lines read as whole lines.
    opened = _STRING_MARK.sub("\n", text) if "\\" in text else text
    for start, end in find_through_escapes(_ESCAPE.sub(unescape, opened), find, depth - 1):
        spans.append((start + removed[bisect_left(positions, start)], end + removed[bisect_left(positions, end)]))
    return spans


def _character(escape: str) -> str:
    if escape.startswith("&"):
        return html.unescape(escape)
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    return chr(int(escape.lstrip("%\\u"), 16))
