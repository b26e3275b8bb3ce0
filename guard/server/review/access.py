"""Who may use the review page: one token for each named reviewer, exchanged for a session."""

import hashlib
import json
import secrets
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import Response
from pydantic import TypeAdapter, ValidationError

from guard.atomic_files import replacing
from guard.errors import InputError

SESSION_SECONDS = 12 * 3600


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Notice:
    """What a form just did. The next page shows it once."""

    text: str
    form: str
    """The path of the form, whose note the browser need not keep any longer."""
    case_id: str | None = None


@dataclass
class Session:
    """One sign-in of one reviewer."""

    reviewer: str
    csrf: str
    expires: float
    notice: Notice | None = None
    unsaved: dict[str, dict[str, str]] = field(default_factory=dict)
    """The fields of forms that were sent and not saved, by path. Their pages fill them in again."""
    last_form: tuple[object, Response, Notice | None] | None = None
    """The latest form that was handled, with its reply and its notice."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class Reviewers:
    """The people who may sign in, and their sessions.

    Tokens are always drawn here, so none can be an agent's key. Only their digests are kept.

    Args:
        names: Each gets a token, unless `file` has one for them.
        file: Where the digests outlive the server.
    """

    def __init__(self, names: Iterable[str], file: Path | None = None) -> None:
        self._digests = _read(file) if file and file.exists() else {}
        self._sessions: dict[str, Session] = {}
        self.issued = {name: secrets.token_urlsafe(32) for name in map(str.strip, names) if name not in self._digests}
        """The new tokens, by reviewer."""
        self._digests |= {name: _digest(token) for name, token in self.issued.items()}
        if not self._digests or not all(name and name.isprintable() for name in self._digests):
            raise InputError("Every reviewer needs a printable name. Give one with --reviewer NAME.")
        if file and self.issued:
            with replacing(file, private=True) as new_file:
                new_file.write_text(json.dumps(self._digests, indent=2), "utf-8")

    @property
    def names(self) -> list[str]:
        """Everyone who has a token."""
        return list(self._digests)

    def sign_in(self, token: str) -> str | None:
        """A session's cookie, if the token is a reviewer's."""
        digest = _digest(token.strip())
        name = next((name for name, known in self._digests.items() if known == digest), None)
        if name is None:
            return None
        cookie = secrets.token_urlsafe(32)
        self._sessions[_digest(cookie)] = Session(name, secrets.token_urlsafe(32), time.time() + SESSION_SECONDS)
        return cookie

    def session(self, cookie: str) -> Session | None:
        """The session of a cookie, unless it has ended."""
        session = self._sessions.get(_digest(cookie))
        return session if session and session.expires > time.time() else None

    def sign_out(self, cookie: str) -> None:
        """End the session of a cookie."""
        self._sessions.pop(_digest(cookie), None)


def _read(file: Path) -> dict[str, str]:
    try:
        return TypeAdapter(dict[str, str]).validate_json(file.read_text(encoding="utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        raise InputError(
            f"{file} is not a JSON object of names and token digests. Fix it, or name a new file."
        ) from None
