"""Finding and masking credentials in text and in JSON values, in time linear in their length."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from guard.audit.escapes import find_through_escapes
from guard.audit.issued_keys import find_issued_keys
from guard.audit.labelled_secrets import NAMING_FIELDS, find_labelled_secrets
from guard.audit.personal_data import find_personal_data
from guard.audit.positional_secrets import find_positional_secrets
from guard.audit.secret_labels import SHORTEST, is_run_together, is_secret_value, is_words, label_kind
from guard.audit.tabular_secrets import COLUMNS_FIELDS, ROWS_FIELDS, find_tabular_secrets
from guard.evidence import Span

MASK = "*"

Rewrite = Callable[[str, str], str]
"""Takes a text and its label, and returns the text to put in its place: the same object, to leave it."""

_SECRET_DATA = "\0data"
"""The label of a Kubernetes Secret's data, in which every value is secret whatever its name."""
_COMMAND = re.compile(r" -\S*$")
_NAMING_FIELD = re.compile(rf"(?:{NAMING_FIELDS})$", re.IGNORECASE)
_VALUE_FIELD = re.compile(r"(?:.*value|val|text|content|data|default|new|old|current)", re.IGNORECASE)


def find_credentials(text: str, label: str = "") -> list[Span]:
    """Where `text` holds keys, tokens and passwords: in order, and without overlap.

    Args:
        label: the name of the field that holds `text`, or the words of a command that come before it.
    """
    if len(text) < SHORTEST:
        return []
    if label.lower().endswith(("authorization", "cookie")):
        return _find_after(f"{label[-48:]}: ", text, _credentials)
    if _COMMAND.search(label[-90:]):
        return _find_after(f"{label[-90:]} ", text, _credentials)
    kind = label_kind(label)
    if kind and label.lower() != "key" and is_secret_value(kind, text):
        return [(len("Bearer ") if text.startswith("Bearer ") else 0, len(text))]
    return _find_after("", text, _credentials)


def find_private_numbers(text: str, label: str = "") -> list[Span]:
    """Where `text` holds card and identity numbers, which are masked but are no credentials."""
    return _find_after(f"{label[-48:]}: ", text, _private_numbers) if len(text) >= 8 else []


def mask(text: str, spans: Iterable[Span] | None = None) -> str:
    """`text` with `spans` overwritten at equal length, so that other spans still fit.

    By default those are its credentials and its card and identity numbers.
    """
    if spans is None:
        spans = find_credentials(text) + find_private_numbers(text)
    pieces, done = [], 0
    for start, end in _merged(spans):
        pieces += [text[done:start], MASK * (end - start)]
        done = end
    return "".join(pieces) + text[done:]


def holds_secret(value: Any) -> bool:
    """Whether a text, or any key or value of a JSON value, holds a credential."""
    return any(find_credentials(text, label) for text, label in labelled_texts(value))


def labelled_texts(value: Any) -> list[tuple[str, str]]:
    """Every key, string and long number of a JSON value, each with its label."""
    texts = []

    def note(text: str, label: str) -> str:
        texts.append((text, label))
        return text

    rewrite_json(value, note)
    return texts


def rewrite_json(value: Any, rewrite: Rewrite, label: str = "", columns: Sequence[str] = ()) -> Any:
    """A JSON value with its keys, strings and long numbers rewritten. A part with no change is the same object.

    Args:
        label: the name of the field that holds `value`.
        columns: the labels of its cells, if it is the rows of a table.
    """
    if isinstance(value, str):
        return rewrite(value, label)
    if type(value) is int and 10 ** (SHORTEST - 1) <= abs(value) < 10**100:
        digits = str(value)
        rewritten = rewrite(digits, label)
        return value if rewritten is digits else rewritten
    if isinstance(value, dict):
        keys = [rewrite(key, "") for key in value]
        labels = _field_labels(value, label)
        columns = _column_names(value)
        items = [
            rewrite_json(item, rewrite, name, columns if key in ROWS_FIELDS else ())
            for (key, item), name in zip(value.items(), labels, strict=True)
        ]
        if _same(keys, value) and _same(items, value.values()):
            return value
        return dict(zip(_distinct(keys, value), items, strict=True))
    if isinstance(value, list | tuple):
        labels = iter(columns) if len(columns) == len(value) else _item_labels(value, label)
        items = [rewrite_json(item, rewrite, name, columns) for item, name in zip(value, labels, strict=True)]
        return value if _same(items, value) else items
    return value


def _field_labels(fields: dict[str, Any], label: str) -> Iterator[str]:
    """A field's label is its key, but that of `value` is in a neighbour such as `name`, or else in the parent."""
    names = [item for key, item in fields.items() if isinstance(item, str) and _NAMING_FIELD.search(key[-12:])]
    announcing = [name for name in names if label_kind(name) in ("password", "token")]
    label_of_value = [*announcing, *([label] if label_kind(label) else []), *names, label][0]
    for key in fields:
        if label == _SECRET_DATA:
            yield "secret"
        elif key in ("data", "stringData") and fields.get("kind") == "Secret":
            yield _SECRET_DATA
        else:
            yield label_of_value[-48:] if _VALUE_FIELD.fullmatch(key) else key


def _column_names(fields: dict[str, Any]) -> Sequence[str]:
    """The headings of a table such as `{"columns": [...], "rows": [[...]]}`."""
    for key in COLUMNS_FIELDS:
        names = fields.get(key)
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return names
    return ()


def _item_labels(items: list[Any] | tuple[Any, ...], label: str) -> Iterator[str]:
    """An item's label is that of its list, except in a command's arguments and in a pair of name and value."""
    program = items[0][-40:] if items and isinstance(items[0], str) else ""
    previous = None
    for item in items:
        if not isinstance(previous, str) or not isinstance(item, str):
            yield label
        elif item.startswith("-"):
            yield f"{program} -"
        elif previous.startswith("-"):
            yield previous if label_kind(previous) else f"{program} {previous[:40]}"
        elif len(items) == 2 and label_kind(previous) and (is_run_together(item) or not is_words(item)):
            yield previous
        else:
            yield label
        previous = item


def _distinct(keys: list[str], original: dict[str, Any]) -> Iterator[str]:
    """The rewritten keys, with a number in the mask of each that would otherwise take another's place."""
    taken = {new for new, old in zip(keys, original, strict=True) if new is old}
    counts: Counter[str] = Counter()
    for new, old in zip(keys, original, strict=True):
        key = new
        while new is not old and key in taken:
            counts[new] += 1
            number = str(counts[new] + 1)
            head, stars, tail = new.rpartition(MASK * len(number))
            key = head + number + tail if stars else new + number
        taken.add(key)
        yield key


def _same(new: Iterable[Any], old: Iterable[Any]) -> bool:
    return all(one is other for one, other in zip(new, old, strict=True))


def _find_after(lead: str, text: str, find: Callable[[str], Iterable[Span]]) -> list[Span]:
    """The spans of `text` that `find` gives when it reads `lead` first."""
    spans = find_through_escapes(lead + text, find)
    return _merged((max(0, start - len(lead)), end - len(lead)) for start, end in spans if end > len(lead))


def _credentials(text: str) -> list[Span]:
    finders = (find_issued_keys, find_labelled_secrets, find_positional_secrets, find_tabular_secrets)
    return [span for find in finders for span in find(text)]


def _private_numbers(text: str) -> list[Span]:
    return [found.span for found in find_personal_data(text, ("card", "identity"))]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
