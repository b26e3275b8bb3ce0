"""Finding the credentials in a table's column: CSV, Markdown, JSON, SQL, and a Kubernetes Secret's data."""

import re
from collections.abc import Iterator

from guard.audit.secret_labels import LABEL_STEMS, LabelKind, is_secret_value, label_kind
from guard.evidence import Span

COLUMNS_FIELDS = ("columns", "headers", "header", "fields", "cols")
"""The fields of a JSON object that can hold a table's headings."""
ROWS_FIELDS = ("rows", "data", "values", "records", "results")
"""The fields beside those that can hold its rows, each as a list."""

_STEM = re.compile(LABEL_STEMS)
_HEADER = re.compile(r"""[\w "`|,;\t-]{5,1000}\r?\n""")
_HEADING = re.compile(r"[\w-]+(?: [\w-]+)?")
_CELLS = {mark: re.compile(rf'(?:^|[{mark}]) *+(?:"([^"]*)"|([^{mark}]*))') for mark in "|\t,;"}
_INSERT = re.compile(r"""\(([\w\s,"`]{3,1000})\)\s{0,40}VALUES""", re.IGNORECASE)
_SQL_CELL = r"'((?:[^']|''){0,4096}+)'|([\w.-]{1,64}(?:\(\))?)"
_SQL_ROW = re.compile(rf"[\s,]{{0,40}}\((?:\s{{0,40}}(?:{_SQL_CELL})\s{{0,40}}[,)]){{1,100}}?(?<=\))")
_JSON_COLUMNS = re.compile(rf"""["'](?:{"|".join(COLUMNS_FIELDS)})["']: ?\[([^\[\]{{}}]{{3,4000}})\]""")
_JSON_ROWS = re.compile(rf"""[^{{}}]{{0,2000}}?["'](?:{"|".join(ROWS_FIELDS)})["']: ?\[""")
_JSON_CELL = r""""((?:[^"\\]|\\.){0,4096}+)"|'((?:[^'\\]|\\.){0,4096}+)'|([\w.+-]{1,64}+)"""
_JSON_ROW = re.compile(rf"[\s,]{{0,80}}+[\[(](?:\s{{0,80}}+(?:{_JSON_CELL})\s{{0,80}}+,?){{1,200}}+[\])]")
_IS_SECRET = re.compile(r"""\bkind["']?: ?["']?Secret\b""")
_YAML_DATA = re.compile(r"(?m)^( {0,40})(?:data|stringData):\r?\n((?:\1 .*\n?)++)")
_YAML_VALUE = re.compile(r"""(?m)^ ++(?:[\w.-]++: ++)?+["']?([^\r\n]*[^\s"'])""")
_JSON_DATA = re.compile(r"""(["'])(?:data|stringData)\1: ?\{([^{}]*+)""")
_JSON_VALUE = re.compile(r""": ?["']([^"']++)""")


def find_tabular_secrets(text: str) -> Iterator[Span]:
    """Where `text` holds the values of a column that is called `password`, `api_key` or the like."""
    if "\n" in text:
        yield from _in_tables(text)
    if "[" in text:
        yield from _in_json_tables(text)
    if "Secret" in text:
        yield from _in_kubernetes_secrets(text)
    for insert in _INSERT.finditer(text):
        columns = _secret_columns([name.strip(' \n"`') for name in insert[1].split(",")])
        row = _SQL_ROW.match(text, insert.end()) if columns else None
        while row:
            yield from _secret_cells(list(re.finditer(_SQL_CELL, row[0])), columns, row.start())
            row = _SQL_ROW.match(text, row.end())


def _in_json_tables(text: str) -> Iterator[Span]:
    for headings in _JSON_COLUMNS.finditer(text):
        columns = _secret_columns([name.strip(" \r\n\"'") for name in headings[1].split(",")])
        rows = _JSON_ROWS.match(text, headings.end()) if columns else None
        row = rows and _JSON_ROW.match(text, rows.end())
        while row:
            yield from _secret_cells(list(re.finditer(_JSON_CELL, row[0])), columns, row.start())
            row = _JSON_ROW.match(text, row.end())


def _in_kubernetes_secrets(text: str) -> Iterator[Span]:
    """Every value of a Secret's data is secret, whatever its name."""
    for document in re.finditer(r"(?s).+?(?:\n---|\Z)", text):
        if not _IS_SECRET.search(document[0]):
            continue
        for data_pattern, value_pattern in ((_YAML_DATA, _YAML_VALUE), (_JSON_DATA, _JSON_VALUE)):
            for data in data_pattern.finditer(text, *document.span()):
                values = value_pattern.finditer(text, *data.span(2))
                yield from (value.span(1) for value in values if is_secret_value("password", value[1]))


def _in_tables(text: str) -> Iterator[Span]:
    """A table starts at a line of headings, and goes on while its lines have as many cells."""
    columns: dict[int, LabelKind] = {}
    mark, width, position = ",", 0, 0
    for line in text.splitlines(keepends=True):
        content = line.rstrip("\r\n")
        cells = list(_CELLS[mark].finditer(content)) if columns else []
        if columns and len(cells) == width:
            yield from _secret_cells(cells, columns, position)
        elif line.strip("-+=| \r\n") or not content:
            columns = {}
            if _HEADER.fullmatch(line) and _STEM.search(line.lower()):
                mark = max(_CELLS, key=line.count)
                headings = [(cell[1] or cell[2] or "").strip() for cell in _CELLS[mark].finditer(content)]
                width = len(headings)
                # An indented list with commas and spaces is code.
                is_code = mark == "," and (line[0].isspace() or content.endswith(","))
                if not is_code and sum(map(bool, map(_HEADING.fullmatch, headings))) >= max(2, width - 2):
                    columns = _secret_columns(headings)
        position += len(line)


def _secret_columns(names: list[str]) -> dict[int, LabelKind]:
    kinds = {index: label_kind(name) for index, name in enumerate(names) if _HEADING.fullmatch(name)}
    return {index: kind for index, kind in kinds.items() if kind and kind != "key"}


def _secret_cells(cells: list[re.Match[str]], columns: dict[int, LabelKind], offset: int) -> Iterator[Span]:
    for index, cell in enumerate(cells):
        group = cell.lastindex or 0
        value = cell[group].rstrip()
        if index in columns and is_secret_value(columns[index], value) and value.strip(":-"):
            start = offset + cell.start(group)
            yield start, start + len(value)
