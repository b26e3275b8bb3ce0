"""Following a policy file while a server runs."""

from collections.abc import Callable
from pathlib import Path

from guard.errors import GuardError, StoreError
from guard.policy import Policy
from guard.runtime.scheduler import Scheduler


class PolicyWatch:
    """Follows a server's policy file. `tell` gets a sentence about each change, and whether it was taken."""

    def __init__(self, scheduler: Scheduler, path: Path, tell: Callable[[str, bool], None]) -> None:
        self._scheduler, self._path, self._tell = scheduler, path, tell
        self._last: object = None
        self._handled: object = None

    def look(self) -> None:
        """Take the file if it has changed, is valid, and has stood still since the last look.

        The first half of a policy is often a valid policy with fewer rules, so one that is being written must wait.
        """
        guard, before, self._last = self._scheduler.guard, self._last, self._content()
        if self._last != before or self._last == self._handled:
            return
        try:
            policy = Policy.load(self._path, signals=guard.enforcer.signals)
            if self._content() != self._last:
                return
            if policy.digest != guard.policy.digest:
                # New concepts are measured with the model.
                self._scheduler.model_thread.call(lambda: setattr(guard, "policy", policy))
                self._tell(f"Policy {policy.digest[:12]} from {self._path} is now in force.", True)
        except Exception as error:  # Whatever is wrong with this version, the next must still be looked at.
            cause = error if isinstance(error, GuardError) else f"Loading failed with {type(error).__name__}."
            self._tell(f"Policy {guard.policy.digest[:12]} stays in force. {cause}", False)
            if isinstance(error, StoreError):
                # The file is not at fault, so it is tried again.
                return
        self._handled = self._last

    def _content(self) -> bytes | str:
        try:
            return self._path.read_bytes()
        except OSError as error:
            return str(error)
