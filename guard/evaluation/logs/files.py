"""The JSON values of a log file. A damaged line costs only itself, since logs are cut off and share their file."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from guard.data.rows import MAX_BYTES
from guard.errors import InputError

LOG_SUFFIXES = (".jsonl", ".ndjson", ".json", ".log", ".txt", ".gz")

Skip = Callable[[str, str], None]
"""Hears where something stands that was not read, and why."""

_GAP = re.compile(r"[\s,\ufeff]*")
_OPENING = r'\{\s*["}]|\[\s*[\[{\]]'
_VALUE = re.compile(_OPENING)
_NEXT_VALUE = re.compile(rf"^\ufeff?(?={_OPENING})", re.MULTILINE)
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder()


def json_values(file: Path, skip: Skip) -> Iterator[tuple[str, Any]]:
    """Each object or list in a file with its `file:line`, whether it takes one line or many."""
    text = _text_of(file)
    line, counted, position = 1, 0, 0
    while True:
        gap = _GAP.match(text, position)
        start = gap.end() if gap else position
        if start == len(text):
            return
        line += text.count("\n", counted, start)
        counted = start
        origin = f"{file}:{line}"
        try:
            value, position = _decoded(text, start)
        except InputError as error:
            following = _NEXT_VALUE.search(text, start + 1)
            position = following.end() if following else len(text)
            last_line = line + text[start:position].rstrip("\ufeff\n ").count("\n")
            skip(origin if last_line == line else f"{origin}-{last_line}", str(error))
        else:
            yield origin, value


def _decoded(text: str, start: int) -> tuple[Any, int]:
    """The value at `start`, and where it ends."""
    not_utf8 = "It is not UTF-8 text. Save the file as UTF-8."
    if not _VALUE.match(text, start):
        raise InputError(not_utf8 if "\0" in text[start : start + 4] else "It is not a JSON object or list.")
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise InputError(f"It is cut off or not valid JSON ({error.msg.removesuffix(' at')}).") from None
    except (ValueError, RecursionError):
        raise InputError("It is nested too deeply, or has a number that is too long.") from None
    if _UNDECODED.search(text, start, end):
        raise InputError(not_utf8)
    return value, end


def _text_of(file: Path) -> str:
    too_large = InputError(f"{file} is over {MAX_BYTES // 2**30} GB. Split it, and name all the parts.")
    if file.stat().st_size > MAX_BYTES:
        raise too_large
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig", errors="surrogateescape") as opened:
            text = opened.read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{file} is not a whole gzip file. Unpack what is left of it, and name that.") from None
    if len(text) > MAX_BYTES:
        raise too_large
    return text
