"""Reading a tool result by its fields, in whichever format it has."""

import re
from contextlib import suppress
from typing import Any

import yaml

from guard.enforcement.bounds import require_bounded
from guard.enforcement.origins.escapes import MappedText, unescape_string
from guard.enforcement.origins.fields import FieldPath, Leaf, Structure, require_shallow, unquoted
from guard.enforcement.origins.literals import read_literals, read_string

_LITERAL_START = re.compile(r"""\s*+(?:[\[{("]|[A-Za-z_][\w.]*+\()""")
_YAML_START = re.compile(r"(?:\s*+#.*+)*+\s*+(?:---|-\s|[^\n:]{1,80}:\s)")
_YAML_DECORATION = re.compile(r"(?:[&!]\S*+\s*+)*+(?:[|>].*+\n?)?")
_CSV_HEADER = re.compile(r'"?[^\W\d][\w -]*+"?(?:,"?[^\W\d][\w -]*+"?)++\r?\n(?=.)')
_CSV_CELL = re.compile(r'(?:"((?:[^"]++|"")*+)"|([^",\r\n]*+))(,|\r?\n|\Z)')
_DOUBLED = {quote: re.compile(quote * 2) for quote in "'\""}


def as_prose(content: str) -> Structure:
    """A message that has no fields."""
    return Structure("text", content, [Leaf(None, MappedText.of(content))])


def read_structure(content: str) -> Structure:
    """A tool result by its fields, or as prose when it is malformed, too deep, or in no known format."""
    for start, read in ((_LITERAL_START, read_literals), (_CSV_HEADER, _read_csv), (_YAML_START, _read_yaml)):
        if start.match(content):
            with suppress(ValueError, yaml.YAMLError):
                return read(MappedText.of(content))
    return as_prose(content)


def _undoubled(inside: MappedText, quote: str) -> MappedText:
    return inside.replace(_DOUBLED[quote], lambda _: quote)


def _read_csv(source: MappedText) -> Structure:
    rows: list[list[MappedText]] = [[]]
    position, end = 0, len(source.text.rstrip("\r\n"))
    while True:
        cell = _CSV_CELL.match(source.text, position, end)
        if cell is None:
            raise ValueError("a quote is out of place")
        rows[-1].append(_undoubled(source.cut(*cell.span(2 if cell[1] is None else 1)), '"'))
        if not cell[3]:
            break
        if cell[3] != ",":
            rows.append([])
        position = cell.end()
    names = [name.text for name in rows[0]]
    leaves = [Leaf(None, name, is_name=True) for name in rows[0]]
    data = []
    for number, row in enumerate(rows[1:]):
        cells = list(zip(names, row, strict=True))
        leaves += [Leaf((number, name), content) for name, content in cells]
        data.append({name: unquoted(content.text) for name, content in cells})
    return Structure("csv", data, leaves)


class _YamlReader:
    """Reads YAML's events, so that no tag is ever constructed and no alias is expanded."""

    def __init__(self, source: MappedText) -> None:
        self.source = source
        self.leaves: list[Leaf] = []
        self.anchors: dict[str, Any] = {}
        self.events = iter(yaml.parse(source.text, yaml.CSafeLoader))
        self._done = 0

    def keep_comments(self, end: int) -> None:
        """Keep as prose what YAML passes over before `end`: in `Order: #1234`, the number is a comment."""
        start = self.source.text.find("#", self._done, end)
        if start >= 0:
            self.leaves.append(Leaf(None, self.source.cut(start, end), is_name=True))

    def _scalar(self, event: Any) -> MappedText:
        start, end = event.start_mark.index, event.end_mark.index
        decoration = _YAML_DECORATION.match(self.source.text, start, end)
        start = decoration.end() if decoration else start
        self.keep_comments(start)
        self._done = end
        if event.style == '"':
            return unescape_string(self.source.cut(start + 1, end - 1))
        if event.style == "'":
            return _undoubled(self.source.cut(start + 1, end - 1), "'")
        return self.source.cut(start, end)

    def value(self, event: Any, path: FieldPath) -> Any:
        """Read the value that starts with `event` and stands at `path`."""
        require_shallow(len(path))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise ValueError("an alias has no finished anchor")
            return self.anchors[event.anchor]
        data: Any
        if isinstance(event, yaml.ScalarEvent):
            data = read_string(self._scalar(event), path, len(path), self.leaves)
            if isinstance(data, str):
                data = event.value if event.style else unquoted(event.value or "null")
        elif isinstance(event, yaml.SequenceStartEvent):
            data = []
            for item in self.events:
                if isinstance(item, yaml.SequenceEndEvent):
                    break
                data.append(self.value(item, (*path, len(data))))
        else:
            data = {}
            for name in self.events:
                if isinstance(name, yaml.MappingEndEvent):
                    break
                if not isinstance(name, yaml.ScalarEvent):
                    raise ValueError("a name is not text")
                field = (*path, name.value)
                self.leaves.append(Leaf(field, self._scalar(name), is_name=True))
                data[name.value] = self.value(next(self.events), field)
        if event.anchor:
            self.anchors[event.anchor] = data
        return data


def _read_yaml(source: MappedText) -> Structure:
    reader = _YamlReader(source)
    documents = [reader.value(event, ()) for event in reader.events if isinstance(event, yaml.NodeEvent)]
    if len(documents) != 1 or not isinstance(documents[0], list | dict):
        raise ValueError("not one list or mapping")
    reader.keep_comments(len(source.text))
    if reader.anchors:
        require_bounded(documents[0], "The result")
    return Structure("yaml", documents[0], reader.leaves)
