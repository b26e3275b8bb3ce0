"""Everything the library raises on purpose."""

from importlib.util import find_spec
from typing import Any


class GuardError(Exception):
    """A problem that the user can fix. The message is one line that names the cause and the fix."""


class InputError(GuardError, ValueError):
    """A request, argument or data file cannot be used as given."""


class PolicyError(GuardError):
    """A policy cannot be loaded."""


class ProfileError(GuardError):
    """A profile or lens is missing, damaged or made for other weights."""


class ModelError(GuardError):
    """A model cannot be loaded, or its structure is not one that the guard can read."""


class EndpointError(ModelError):
    """A chat endpoint refused a request or failed. `status` is its HTTP status, if it sent one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class StoreError(GuardError):
    """The audit store cannot be read or written. Nothing was released, unless the message says what."""


class StreamCut(StoreError):
    """The audit store failed in the middle of a stream. `released` says what went out, all of which is in the log."""

    def __init__(self, cause: str, released: str = "") -> None:
        super().__init__(f"{cause} {released}".strip())
        self.released = released


class ReviewError(GuardError):
    """A review case does not exist, or is not in a state that allows the step."""


class Withheld(GuardError):
    """The policy did not release an answer or a call. `result` is its `Result`, without the withheld content."""

    def __init__(self, message: str, result: Any = None, review_id: str | None = None) -> None:
        super().__init__(message)
        self.result = result
        self.review_id = review_id


class Held(Withheld):
    """A person must decide first; `review_id` names the case."""


class Blocked(Withheld):
    """A rule or a reviewer refused."""


def require_extra(extra: str, *modules: str) -> None:
    """Name the install command before an optional dependency fails to import."""
    for module in modules:
        if find_spec(module) is None:
            raise GuardError(f"This needs {module}. In the depthguard checkout, run: pip install '.[{extra}]'")
