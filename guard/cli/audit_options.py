"""The options that `guard log` and `guard review` share."""

import getpass
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from guard.audit.store import Store
from guard.errors import InputError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
TIME_HELP = "A date, an ISO time (local unless it has a zone), or an age such as 12h or 30d."

LimitOption = Annotated[int, typer.Option("--limit", min=1, max=10_000, help="How many to show.")]
ReviewerOption = Annotated[
    str | None, typer.Option("--reviewer", envvar="GUARD_REVIEWER", help="Your name in the log. Default: your login.")
]


def open_store(url: str | None) -> Store:
    """The store that --store names. It must exist, so that a mistyped one does not pass for an empty log."""
    return Store(url, create=url is None)


def person(name: str | None) -> str:
    """The name given with --reviewer, else the account's login."""
    try:
        return getpass.getuser() if name is None else name
    except (KeyError, OSError):
        raise InputError("This account has no login name. Give your name with --reviewer.") from None


def moment(text: str | None) -> datetime | None:
    """The time that an option such as --since names, in UTC."""
    if text is None:
        return None
    age = re.fullmatch(r"(\d+)([smhdw])", text.strip().lower())
    try:
        if age:
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is not a time. Write it like 2027-01-31, 2027-01-31T14:00 or 30d.") from None
