"""Decoding text while remembering where each character was written."""

import html
import re
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html.entities import html5
from typing import Self
from urllib.parse import unquote

from guard.evidence import Span

SEPARATOR = "\0"
"""Stands between joined texts, and over text that must not be read. No value reaches across it."""

_UNICODE = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}"
_STRING_ESCAPE = re.compile(rf"{_UNICODE}|\\x[0-9a-fA-F]{{2}}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{{4}}|\\\n[ \t]*|\\.")
_PROSE_ESCAPE = re.compile(rf"""{_UNICODE}|\\[nrt"'/\\_]""")
_CONTROLS = dict(zip("0abtnvfre", "\0\a\b\t\n\v\f\r\x1b", strict=True))
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
# The first branch passes over links and addresses, in which `%2F` is not `/`.
_PERCENT = re.compile(r"(?<![^\s\0])[^\s\0/@]*+[/@][^\s\0]*+|(?P<escape>%[0-7][0-9a-f]|(?:%[89a-f][0-9a-f])+)", re.I)


@dataclass(frozen=True, slots=True)
class MappedText:
    """Decoded text. `offsets` has the place of each character in the original, and then that of the end."""

    text: str
    offsets: "array[int]"

    @classmethod
    def of(cls, original: str) -> Self:
        """Text in which nothing is decoded yet."""
        return cls(original, array("i", range(len(original) + 1)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The parts with a separator between them."""
        offsets = array("i")
        for part in parts:
            offsets += part.offsets
        return cls(SEPARATOR.join(part.text for part in parts), offsets or array("i", [0]))

    def span(self, start: int, end: int) -> Span:
        """Where `text[start:end]` stands in the original."""
        return self.offsets[start], self.offsets[end]

    def cut(self, start: int, end: int) -> "MappedText":
        """The part from `start` to `end`."""
        return MappedText(self.text[start:end], self.offsets[start : end + 1])

    def rewritten(self, text: str) -> "MappedText":
        """Another spelling of the whole. Every part of it points at the start, and its end at the end."""
        return MappedText(text, self.offsets[:1] * len(text) + self.offsets[-1:])

    def replace(self, pattern: re.Pattern[str], decode: Callable[[re.Match[str]], str]) -> "MappedText":
        """Put what `decode` returns in place of each match."""
        pieces: list[str] = []
        offsets = array("i")
        done = 0
        for match in pattern.finditer(self.text):
            decoded = decode(match)
            if decoded == match[0]:
                continue
            start = match.start()
            pieces += self.text[done:start], decoded
            offsets += self.offsets[done:start]
            offsets.extend([self.offsets[start]] * len(decoded))
            done = match.end()
        if not pieces:
            return self
        return MappedText("".join(pieces) + self.text[done:], offsets + self.offsets[done:])


def unescape_string(inside: MappedText) -> MappedText:
    """Decode what stands between the quotes of a JSON, Python or double-quoted YAML string."""
    return inside.replace(_STRING_ESCAPE, _backslash) if "\\" in inside.text else inside


def unescape_prose(prose: MappedText) -> MappedText:
    """Decode the JSON, HTML and URL escapes that are left in running text."""
    if "\\" in prose.text:
        prose = prose.replace(_PROSE_ESCAPE, _backslash)
    if "&" in prose.text:
        prose = prose.replace(_ENTITY, _entity)
    if "%" in prose.text:
        prose = prose.replace(_PERCENT, _percent)
    return prose


def _backslash(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[1] == "\n":
        return ""
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    characters = "".join(chr(int(code[1:], 16)) for code in escape.split("\\")[1:])
    return characters.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _entity(match: re.Match[str]) -> str:
    # `html.unescape` alone would also decode the start of an unknown name, as in `&copyright;`.
    known = match[0][1] == "#" or match[0][1:] in html5
    return (html.unescape(match[0]) or match[0]) if known else match[0]


def _percent(match: re.Match[str]) -> str:
    decoded = unquote(match[0]) if match["escape"] else match[0]
    return match[0] if "\ufffd" in decoded else decoded
