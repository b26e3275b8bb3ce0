"""Where a store is, and how to name it without its secrets."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from guard.errors import StoreError, require_extra
from guard.locations import data_dir

# Only these parameters are ever shown, so that a new or misspelt secret one stays hidden too.
_PUBLIC = frozenset(
    {"host", "hostaddr", "port", "dbname", "user", "service", "application_name", "target_session_attrs"}
    | {"sslmode", "sslrootcert", "sslcert", "sslkey", "passfile", "channel_binding", "connect_timeout"}
)
_SEARCH_PATH = re.compile(r"(-c ?|--)search_path=[\w,$\"]+")
_CONNECTION_STRING = re.compile(r"(password|\bdbname)\s*=|^postgres(ql)?(\+\w+)?:", re.IGNORECASE)
_FORMS = "A store is a file, sqlite:///FILE or postgresql://USER@HOST/DATABASE. Name one of these."


def resolve(location: str | Path | None) -> URL:
    """The URL of a store given as a URL or a file, else in GUARD_STORE, else in the user's data folder."""
    location = str(location or os.environ.get("GUARD_STORE") or data_dir() / "audit.db")
    if "://" not in location and _CONNECTION_STRING.search(location):
        raise StoreError(_FORMS)
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (ArgumentError, ValueError):
        raise StoreError(_FORMS) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        if _is_ambiguous(url):
            raise StoreError("The store's URL can be read in two ways. In a password, write @ as %40 and ? as %3F.")
        require_extra("postgres", "psycopg")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or not url.database or url.database == ":memory:":
        raise StoreError(_FORMS)
    return URL.create("sqlite", database=str(Path(url.database).expanduser().absolute()))


def public_name(url: URL) -> str:
    """A resolved URL as it may be printed: with no password, and no parameter that could hold a secret."""
    if url.drivername == "sqlite":
        return f"sqlite:///{url.database}"
    hidden = [name for name, value in url.query.items() if not _is_public(name, str(value))]
    return url.difference_update_query(hidden).render_as_string(hide_password=True)


def _is_public(name: str, value: str) -> bool:
    if name == "options":
        return bool(_SEARCH_PATH.fullmatch(value))
    # A second ? or a ; in place of & leaves the next parameter inside this one's value.
    return name in _PUBLIC and "=" not in value


def _is_ambiguous(url: URL) -> bool:
    """Whether a part of a password may have been taken for the user, the host or the database, which are shown."""
    place = f"{url.host}/{url.database}"
    credentials = f"{url.username}:{url.password}"
    return bool(re.search("[@=]", place) or re.search(r"[?&]\w*(password|secret|key)=", credentials))
