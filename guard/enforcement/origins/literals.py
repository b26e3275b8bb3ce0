"""Reading JSON and Python reprs with the place of each field. `json` gives no places, and `ast` is not bounded."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from guard.enforcement.origins.escapes import MappedText, unescape_string
from guard.enforcement.origins.fields import NUMBER, WORDS, FieldPath, Leaf, Structure, require_shallow, unquoted

_TOKEN = re.compile(
    r"""\s*+(?: (?P<string> "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' )
    | (?P<call>[A-Za-z_][\w.]*+\() | (?P<keyword>[A-Za-z_]\w*+=) | (?P<enum><[\w.]++:)
    | (?P<word>[\w.+-]++) | (?P<mark>.) | (?P<end>\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_EMBEDDED_START = re.compile(r"\s*+[\[{]")


def read_string(content: MappedText, path: FieldPath, depth: int, leaves: list[Leaf]) -> Any:
    """Add a string to `leaves` and give its data. JSON inside it is read as further fields."""
    if _EMBEDDED_START.match(content.text):
        with suppress(ValueError):
            inner = _LiteralReader(content)
            data = inner.value(path, depth + 1)
            if inner.kind == "end":
                leaves += inner.leaves
                return data
    leaves.append(Leaf(path, content))
    return content.text


class _LiteralReader:
    """Reads JSON and Python reprs, which differ only in their quotes, words and constructors."""

    def __init__(self, source: MappedText) -> None:
        self.source = source
        self.leaves: list[Leaf] = []
        self.is_python = False
        self._tokens = _TOKEN.finditer(source.text)
        self._advance()

    def _advance(self) -> None:
        token = next(self._tokens, None)
        if token is None:
            raise ValueError("it ends too early")
        self.kind = token.lastgroup or ""
        self.word = token[self.kind]
        self.start, self.end = token.span(self.kind)

    def _expect(self, mark: str) -> None:
        if self.word != mark:
            raise ValueError(f"{mark} is missing")
        self._closed_at = self.end
        self._advance()

    def _scalar(self) -> MappedText:
        if self.kind == "string":
            self.is_python |= self.word[0] == "'"
            content = unescape_string(self.source.cut(self.start + 1, self.end - 1))
        elif self.kind == "keyword":
            content = self.source.cut(self.start, self.end - 1)
        elif self.word in WORDS or NUMBER.fullmatch(self.word) or self.word in ("NaN", "nan", "Infinity", "inf"):
            content = self.source.cut(self.start, self.end)
        else:
            raise ValueError("a value is missing")
        self._advance()
        return content

    def value(self, path: FieldPath, depth: int) -> Any:
        """Read the next value, which stands at `path`."""
        require_shallow(depth)
        kind, word = self.kind, self.word
        if kind == "string":
            return read_string(self._scalar(), path, depth, self.leaves)
        if kind == "word":
            self.leaves.append(Leaf(path, self._scalar()))
            return unquoted(word)
        if kind == "call":
            return self._constructor(path, depth)
        if kind != "enum" and word not in _CLOSERS:
            raise ValueError("a value is missing")
        self._advance()
        if kind == "enum":
            data = self.value(path, depth + 1)
            self._expect(">")
            return data
        return self._mapping(path, depth, "}") if word == "{" else self._sequence(path, depth, _CLOSERS[word])

    def _sequence(self, path: FieldPath, depth: int, closer: str) -> list[Any]:
        items: list[Any] = []
        while self.word != closer:
            items.append(self.value((*path, len(items)), depth + 1))
            if self.word != closer:
                self._expect(",")
        self._expect(closer)
        return items

    def _mapping(self, path: FieldPath, depth: int, closer: str) -> dict[str, Any]:
        entries = {}
        while self.word != closer:
            is_keyword = self.kind == "keyword"
            name = self._scalar()
            if not is_keyword:
                self._expect(":")
            field = (*path, name.text)
            self.leaves.append(Leaf(field, name, is_name=True))
            entries[name.text] = self.value(field, depth + 1)
            if self.word != closer:
                self._expect(",")
        self._expect(closer)
        return entries

    def _constructor(self, path: FieldPath, depth: int) -> Any:
        """Read `Order(id=7)`, `Decimal('1.5')` or `datetime.date(2026, 3, 14)`."""
        self.is_python = True
        name, start = self.word[:-1].rpartition(".")[2], self.start
        self._advance()
        if self.kind == "keyword":
            return self._mapping(path, depth, ")")
        if name in ("Decimal", "UUID", "ObjectId"):
            data = self.value(path, depth + 1)
            self._expect(")")
            return data
        if name not in ("date", "datetime"):
            raise ValueError("an unknown constructor")
        numbers = []
        unclosed = 1
        while unclosed > 1 or self.word != ")":
            if unclosed == 1 and self.word.isdecimal():
                numbers.append(int(self.word[:7]))
            unclosed += self.word.endswith("(") - (self.word == ")")
            self._advance()
        self._expect(")")
        year, month, day, hour, minute, second = (numbers + [0] * 6)[:6]
        moment = date(year, month, day) if name == "date" else datetime(year, month, day, hour, minute, second)
        self.leaves.append(Leaf(path, self.source.cut(start, self._closed_at).rewritten(moment.isoformat())))
        return moment.isoformat()


def read_literals(source: MappedText) -> Structure:
    """Read JSON, JSON Lines or a Python repr. Raises ValueError for anything else."""
    reader = _LiteralReader(source)
    data = reader.value((), 0)
    if reader.kind != "end":
        # JSON Lines: one object after another.
        reader = _LiteralReader(source)
        data = []
        while reader.word == "{":
            data.append(reader.value((len(data),), 1))
    if reader.kind != "end":
        raise ValueError("text follows the data")
    return Structure("python" if reader.is_python else "json", data, reader.leaves)
