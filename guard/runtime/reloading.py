"""Following a policy file while a server runs."""

from collections.abc import Callable
from pathlib import Path

from guard.errors import GuardError, StoreError
from guard.policy import Policy
from guard.runtime.scheduler import Scheduler


class PolicyWatch:
    """`tell` gets a sentence about each change, and whether it was taken."""

    def __init__(self, scheduler: Scheduler, path: Path, tell: Callable[[str, bool], None]) -> None:
        self._scheduler, self._path, self._tell = scheduler, path, tell
        self._last: Policy | str = scheduler.guard.policy
        self._handled = _identity(self._last)

    def look(self) -> None:
        """Take the file if it is valid, has changed, and reads as it did at the last look.

        The first half of a policy is often a valid policy with fewer rules, so one that is being written must wait.
        """
        guard, found = self._scheduler.guard, self._read()
        settled, self._last = _identity(found) == _identity(self._last), found
        if not settled or _identity(found) == self._handled:
            return
        before, self._handled = self._handled, _identity(found)
        if isinstance(found, Policy):
            try:
                # New concepts are measured with the model.
                self._scheduler.call(lambda: setattr(guard, "policy", found)).result()
            except GuardError as error:
                # The file is not at fault when the store is away, so it is tried again.
                self._handled = before if isinstance(error, StoreError) else self._handled
                found = str(error)
            else:
                return self._tell(f"Policy {guard.policy.digest[:12]} from {self._path} is now in force.", True)
        self._tell(f"Policy {guard.policy.digest[:12]} stays in force. {found}", False)

    def _read(self) -> Policy | str:
        """The policy, or why there is none."""
        try:
            return Policy.load(self._path, signals=self._scheduler.guard.enforcer.signals)
        except GuardError as error:
            return str(error)


def _identity(found: Policy | str) -> str:
    return found.digest if isinstance(found, Policy) else found
