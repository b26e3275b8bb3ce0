"""Who has which case open, so that two reviewers do not work on the same one."""

import threading
import time
from collections.abc import Sequence

PRESENCE_SECONDS = 75
"""An open page reports every ten seconds, but a browser slows a background tab to once a minute."""


class Presence:
    """The cases that reviewers of this server have open. It informs people and locks nothing."""

    def __init__(self) -> None:
        self._until: dict[tuple[str, str], float] = {}
        self._lock = threading.RLock()

    def report(self, reviewer: str, case_id: str) -> None:
        """Note that a reviewer has a case open, perhaps beside others."""
        with self._lock:
            self._until[reviewer, case_id] = time.monotonic() + PRESENCE_SECONDS

    def move(self, reviewer: str, case_id: str | None) -> None:
        """Note that a reviewer has left their cases for this one, or for none."""
        with self._lock:
            self._until = {key: until for key, until in self._until.items() if key[0] != reviewer}
            if case_id:
                self.report(reviewer, case_id)

    def others(self, reviewer: str) -> dict[str, list[str]]:
        """The names of everyone else, by the case that they have open."""
        names: dict[str, list[str]] = {}
        with self._lock:
            for (name, case_id), until in self._until.items():
                if name != reviewer and until > time.monotonic():
                    names.setdefault(case_id, []).append(name)
        return names

    def take_first_free(self, reviewer: str, case_ids: Sequence[str]) -> str | None:
        """Move a reviewer to the first of these cases that nobody else has open."""
        with self._lock:
            taken = self.others(reviewer)
            free = next((case_id for case_id in case_ids if case_id not in taken), None)
            self.move(reviewer, free)
        return free
