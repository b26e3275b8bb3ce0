"""Waits, quotations and shell commands, worded alike on the review page and on the command line."""

import shlex
from itertools import pairwise

from sqlalchemy import URL, make_url

from guard.audit.addresses import public_name, resolve
from guard.evidence import Evidence, Highlight

_CONTEXT = 40
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def duration(seconds: float) -> str:
    """A length of time in its largest unit, with the next one from an hour up: `40 s`, `2 h 5 min`, `1 d 20 h`."""
    left = max(0, int(seconds))
    for (unit, length), (smaller_unit, smaller_length) in pairwise(_UNITS):
        if left >= length:
            rest = left % length // smaller_length
            is_shown = rest and unit != "min"
            return f"{left // length} {unit}" + (f" {rest} {smaller_unit}" if is_shown else "")
    return f"{left} s"


def excerpt(evidence: Evidence, place: Highlight) -> tuple[str, str, str]:
    """The words before a place that a signal marks, the marked text, and the words after it."""
    messages = evidence.request.messages if evidence.request else ()
    texts = {None: evidence.response.raw} | {index: message.content for index, message in enumerate(messages)}
    text = texts.get(place.message_index, "")
    start, end = place.span
    before = text[max(0, start - _CONTEXT) : start]
    after = text[end : end + _CONTEXT]
    if start > _CONTEXT:
        before = "…" + before
    if len(text) > end + _CONTEXT:
        after += "…"
    return before, text[start:end], after


def shell_command(words: str, store: str | None) -> str:
    """A command to paste, with `--store` if one is given.

    A password in the store's URL is left out, not starred, so that PGPASSWORD or ~/.pgpass can supply it.
    """
    if store is None:
        return words
    if store.startswith("postgres") and "://" in store:
        url = make_url(public_name(resolve(store)))
        store = str(URL.create("postgresql", url.username, None, url.host, url.port, url.database, url.query))
    return f"{words} --store {shlex.quote(store)}"


def settle_commands(call_id: str, store: str | None) -> list[str]:
    """One whole command for each outcome that a call with none can be given."""
    start = f"guard review settle {shlex.quote(call_id)}"
    return [shell_command(f"{start} {outcome}", store) for outcome in ("succeeded", "failed", "retry")]
