"""Finding all the values in a text. Messages, answers and arguments are read by the same code."""

import re
from collections.abc import Sequence
from itertools import islice

from guard.enforcement.origins.addresses import addresses
from guard.enforcement.origins.dates import dates, times
from guard.enforcement.origins.escapes import SEPARATOR
from guard.enforcement.origins.letters import lower_case, outline
from guard.enforcement.origins.numbers import CURRENCY, numbers_and_identifiers
from guard.enforcement.origins.value import Value
from guard.errors import InputError

MAX_PIECES = 300_000
"""Reading costs far more for each value or field than for each character, so the length alone does not bound it."""

_MAY_HOLD_ADDRESS = re.compile(r"@|://|\.[^\s\0\d]")
_PIECE = re.compile(r"\d+|[,.:=/@\n\[{(]")
_DIGIT = re.compile(r"\d")
_ALONE = re.compile(
    rf"""(?:\#|\+|{CURRENCY}\ ?)?<number>(?:\ ?(?:%|{CURRENCY}))? | \#?<identifier> | <link>
    | <date>(?:,?\ ?(?:at\ )?<time>)? | <time> | (?:mailto:)?<email>(?:\ ?[,;]\ ?<email>)*+""",
    re.VERBOSE,
)
_RECIPIENT = r"""(?:<email>|(?:"[^"<>@\\]*+"|[\w .'-]*+)\ ?\(<email>\))"""
_RECIPIENTS = re.compile(rf"{_RECIPIENT}(?:\ ?[,;]\ ?{_RECIPIENT})*+[,;]?")
_BRACKETS = str.maketrans("<>()", "()!!")


def count_pieces(text: str) -> int:
    """How many numbers and punctuation marks `text` has. Raises InputError past the limit, before any long work."""
    return require_few_pieces(sum(1 for _ in islice(_PIECE.finditer(text), MAX_PIECES + 1)))


def require_few_pieces(pieces: int) -> int:
    """Give back a count of numbers and punctuation marks, or raise InputError if it is past the limit."""
    if pieces > MAX_PIECES:
        raise InputError(f"There are more than {MAX_PIECES:,} numbers and punctuation marks to read. Pass less data.")
    return pieces


def scan(text: str) -> list[Value]:
    """The addresses, links, dates, times, numbers and identifiers in `text`, in order. No two overlap."""
    shape = outline(lower_case(text))
    finders = [addresses] if _MAY_HOLD_ADDRESS.search(shape) else []
    if _DIGIT.search(shape):
        finders += dates, times, numbers_and_identifiers
    values: list[Value] = []
    for find in finders:
        found = sorted(find(text, shape), key=lambda value: value.start)
        values += found
        shape = blanked(shape, [(value.start, value.end) for value in found])
    return sorted(values, key=lambda value: value.start)


def blanked(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """`text` at equal length, with separators over `spans`, which are in order."""
    pieces: list[str] = []
    done = 0
    for start, end in spans:
        start = max(start, done)
        pieces += text[done:start], SEPARATOR * (end - start)
        done = max(done, end)
    return "".join(pieces) + text[done:]


def stand_alone(text: str, start: int, end: int, values: Sequence[Value], *, with_names: bool = False) -> bool:
    """Whether `text[start:end]` is no prose but only `values`: one of them, a date and a time, or some addresses.

    `with_names` also allows addresses written as `Ada <ada@example.com>`.
    """
    if len(values) == 1 and (values[0].start, values[0].end) == (start, end):
        return True
    pattern = ""
    for value in values:
        pattern += f"{text[start : value.start].translate(_BRACKETS)}<{value.kind}>"
        start = value.end
    pattern = " ".join(lower_case(pattern + text[start:end].translate(_BRACKETS)).split())
    return bool(_ALONE.fullmatch(pattern) or (with_names and _RECIPIENTS.fullmatch(pattern)))
