"""Waits, quotations and shell commands, worded alike on the review page and on the command line."""

import shlex
from itertools import pairwise

from sqlalchemy import URL, make_url

from guard.evidence import Evidence, Highlight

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


def text_under(evidence: Evidence, place: Highlight) -> str:
    """The whole text in which a signal's span counts. It is empty if the record has no such message."""
    if place.message_index is None:
        return evidence.response.raw
    messages = evidence.request.messages if evidence.request else ()
    return messages[place.message_index].content if 0 <= place.message_index < len(messages) else ""


def shell_command(words: str, store: str | None) -> str:
    """A command to paste, with `--store` if one is given.

    A password in the store's URL is left out, not starred, so that PGPASSWORD or ~/.pgpass can supply it.
    """
    if store is None:
        return words
    if store.startswith("postgres") and "://" in store:
        url = make_url(store)
        query = {name: value for name, value in url.query.items() if "password" not in name.lower()}
        store = str(URL.create("postgresql", url.username, None, url.host, url.port, url.database, query))
    return f"{words} --store {shlex.quote(store)}"


def settle_commands(call_id: str, store: str | None) -> list[str]:
    """One whole command for each outcome that a call with none can be given."""
    start = f"guard review settle {shlex.quote(call_id)}"
    return [shell_command(f"{start} {outcome}", store) for outcome in ("succeeded", "failed", "retry")]
