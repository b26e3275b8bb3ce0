"""The one reader of data files. It keeps each row's line, and never turns text into numbers or missing values."""

import csv
import io
import json
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from guard.errors import InputError

log = logging.getLogger(__name__)

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
MAX_BYTES = 2 * 2**30
"""Of one file, which is read whole."""
_WRAPPERS = ("data", "examples", "rows", "items", "records")
_TITLE_ROWS = 20
# Decimals keep their digits, so that a reference of 1.10 is not read as 1.1. pandas writes NaN for a missing value.
_JSON = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None)
_SPACE = re.compile(r"[\s\ufeff]*")
_BETWEEN = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class FileRow:
    """One record of a file."""

    origin: str
    """`file:line`; in Parquet, which has no lines, the row's number from 1."""
    fields: dict[str, Any]
    """By name in lower case with underscores. A table's cells are strings, and JSON fractions are `Decimal`."""
    from_table: bool = False

    def error(self, problem: str) -> InputError:
        """An error that names this row's file and line."""
        return InputError(f"{self.origin}: {problem}")

    def has(self, name: str) -> bool:
        """Whether the field is there, and neither blank nor an empty list."""
        value = self.fields.get(name)
        return bool(value.strip()) if isinstance(value, str) else value not in (None, [])

    def text(self, name: str) -> str:
        """A field that must be there, without the space around it."""
        if not self.has(name):
            raise self.error(f"`{name}` is missing or empty. Fill it in or remove the row.")
        return self.as_text(name, self.fields[name])

    def as_text(self, name: str, value: object) -> str:
        """One `value` from the field `name` as text. A list or an object is refused."""
        if isinstance(value, list | dict | bytes):
            raise self.error(f"`{name}` must be text, and holds a {type(value).__name__}.")
        return str(value).strip()


def make_row(origin: str, record: object, from_table: bool = False) -> FileRow:
    """A row from a parsed `record`, with its field names in one spelling. `origin` says where it stands."""
    if not isinstance(record, Mapping):
        raise InputError(f'{origin}: a row must be an object with named fields, such as {{"prompt": ...}}.')
    fields = {_field_name(name): value for name, value in record.items()}
    if len(fields) < len(record):
        raise InputError(f"{origin}: two fields differ only in letter case or spacing. Remove or rename one.")
    return FileRow(origin, fields, from_table)


def data_files(path: Path, suffixes: Collection[str] = SUFFIXES) -> list[Path]:
    """The file itself, or the data files under a folder in order of name."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a data file or a folder of them.")
    if not path.is_dir():
        return [path]
    files = []
    for file in sorted(filter(Path.is_file, path.rglob("*"))):
        hidden = any(part.startswith((".", "__")) for part in file.relative_to(path).parts)
        if hidden or file.stem.upper() in ("README", "LICENSE", "LICENCE"):
            continue
        if file.suffix.lower() in suffixes:
            files.append(file)
        else:
            log.warning("%s was not read: its name does not end in %s.", file, ", ".join(suffixes))
    if not files:
        raise InputError(f"{path} holds no data file. Their names end in {', '.join(suffixes)}.")
    return files


def read_rows(path: Path, columns: Collection[str] = ()) -> list[FileRow]:
    """Every row of a file or folder. `columns` names likely fields, by which a header is found below a title."""
    return [row for file in data_files(path) for row in _file_rows(file, columns)]


def read_passages(path: Path) -> list[str]:
    """A corpus: each line of a text file, or each row's `text` in a data file. Blank ones hold nothing to keep."""
    passages: list[str] = []
    for file in data_files(path, (".txt", *SUFFIXES)):
        if file.suffix.lower() not in SUFFIXES:
            passages += filter(None, map(str.strip, _read_text(file).split("\n")))
            continue
        passages += [row.text("text") for row in _file_rows(file, ["text"]) if not _blank_text(row)]
    if not passages:
        raise InputError(f"{path} holds no passages. Give one a line, or rows with a `text` field.")
    return passages


def _blank_text(row: FileRow) -> bool:
    return "text" in row.fields and not row.has("text")


def _field_name(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def _file_rows(file: Path, columns: Collection[str]) -> list[FileRow]:
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{file} is not a known kind of data file. Save it as one of {', '.join(SUFFIXES)}.")
    if suffix == ".parquet":
        rows = _parquet_rows(file)
    else:
        rows = _table_rows(file, columns) if suffix in (".csv", ".tsv") else _json_rows(file)
    found = [row for row in rows if any(map(row.has, row.fields))]
    if found:
        return found
    raise InputError(f"{file} holds no rows. Add some, below a header line if it is a table.")


def _require_size(file: Path) -> None:
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is over {MAX_BYTES // 2**30} GB. Use a part of it.")


def _read_text(file: Path) -> str:
    _require_size(file)
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{file}:{line}: there is a NUL byte, as in a damaged or UTF-16 file. "
            "Save it as UTF-8; where one is meant, use JSON and write \\u0000."
        )
    return text


def _parquet_rows(file: Path) -> Iterator[FileRow]:
    import pyarrow.parquet

    _require_size(file)
    try:
        records = pyarrow.parquet.ParquetFile(file).read().to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{file} cannot be read as Parquet: {str(error).splitlines()[0]}") from None
    for number, record in enumerate(records, 1):
        yield make_row(f"{file}:{number}", {name: _without_padding(value) for name, value in record.items()})


def _without_padding(value: Any) -> Any:
    """Parquet gives each nested object the keys of all the others in its column, as nulls."""
    if isinstance(value, dict):
        return {key: _without_padding(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_padding(item) for item in value]
    return None if value != value else value


def _json_rows(file: Path) -> Iterator[FileRow]:
    """JSON Lines and JSON alike, because each is often saved under the other's ending."""
    text = _read_text(file)
    line, counted = 1, 0
    try:
        for start, record in _json_records(text):
            line, counted = line + text.count("\n", counted, start), start
            yield make_row(f"{file}:{line}", record)
    except json.JSONDecodeError as error:
        # A row that was cut short is noticed only at the next one, so name the last line that had any text.
        before = text[: error.pos].rstrip().count("\n") + 1
        where = before if error.msg.endswith("delimiter") or error.pos >= len(text) else error.lineno
        raise InputError(f"{file}:{where}: not valid JSON ({error.msg.removesuffix(' at')}). Fix the row.") from None


def _json_records(text: str) -> Iterator[tuple[int, Any]]:
    values = list(_values(text, 0, _SPACE, closers=""))
    for start, value in values:
        if isinstance(value, list):
            yield from _values(text, start + 1)
        elif len(values) > 1 or not isinstance(value, dict) or {"prompt", "messages"} & _plain_keys(value):
            yield start, value
        elif any(isinstance(value.get(key), list) for key in _WRAPPERS):
            wrapper = next(key for key in _WRAPPERS if isinstance(value.get(key), list))
            members = list(_values(text, start + 1))
            opening = next(at for (_, key), (at, _) in zip(members[::2], members[1::2], strict=True) if key == wrapper)
            # BIG-Bench Hard is recognised by the canary beside its rows.
            marks = {"canary": value["canary"]} if "canary" in value else {}
            for at, record in _values(text, opening + 1):
                yield at, marks | record if isinstance(record, dict) else record
        elif value and not _plain_keys(value):
            # pandas' default: {column: {index: value}}.
            for index in dict.fromkeys(index for column in value.values() for index in column):
                yield start, {name: column.get(index) for name, column in value.items()}
        else:
            yield start, value


def _plain_keys(record: dict[str, Any]) -> set[str]:
    return {key for key, value in record.items() if not isinstance(value, dict)}


def _values(text: str, at: int, gap: re.Pattern[str] = _BETWEEN, closers: str = "]}") -> Iterator[tuple[int, Any]]:
    """Consecutive JSON values with their offsets, up to the end of the text or of the enclosing array or object."""
    while True:
        skipped = gap.match(text, at)
        start = skipped.end() if skipped else at
        if start == len(text) or text[start] in closers:
            return
        try:
            value, at = _JSON.raw_decode(text, start)
        except json.JSONDecodeError:
            raise
        except (ValueError, ArithmeticError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
            raise json.JSONDecodeError(f"{cause} to read", text, start) from None
        yield start, value


def _table_rows(file: Path, columns: Collection[str]) -> Iterator[FileRow]:
    text = _read_text(file)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator, header_line = _find_header(text, columns, "\t,;|" if file.suffix.lower() == ".tsv" else ",;\t|")
    header: list[str] = []
    for line, cells in _records(file, text, separator, header_line):
        names = [_field_name(cell) for cell in cells]
        if not header:
            header = names
            repeated = next((name for name, count in Counter(header).items() if name and count > 1), None)
            if repeated:
                raise InputError(f"{file}:{line}: the column `{repeated}` appears twice. Rename one.")
        elif names != header:
            # A first column without a name is the index that pandas and R write.
            if any(cell.strip() and not "".join(header[n : n + 1]) for n, cell in enumerate(cells) if n):
                raise InputError(
                    f"{file}:{line}: a cell has no column in the header on line {header_line}. "
                    f"Name its column, or put double quotes around text that contains {separator!r}."
                )
            padded = cells + [""] * len(header)
            yield make_row(f"{file}:{line}", {name: padded[n] for n, name in enumerate(header) if name}, True)


def _find_header(text: str, columns: Collection[str], separators: str) -> tuple[str, int]:
    """The separator and line that show most of `columns`; without any, the first line and what splits it most."""
    best, found = (0, -len(text), 0), (separators[0], 1)
    for separator in separators:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        line = 1
        with suppress(csv.Error):
            for cells in islice(reader, _TITLE_ROWS):
                names = set(map(_field_name, cells)) - {""}
                merit = (len(names.intersection(columns)), -line, len(names))
                if names and merit > best:
                    best, found = merit, (separator, line)
                line = reader.line_num + 1
    return found


def _records(file: Path, text: str, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), first_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{file}:{line}: a quoted cell is not closed properly ({error}). "
            'Put double quotes around the whole cell, and write each quote inside it as "".'
        ) from None
