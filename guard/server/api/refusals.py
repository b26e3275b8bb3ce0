"""Errors in OpenAI's shape."""

import json
from typing import Any

from fastapi.responses import JSONResponse

from guard.engines.endpoint import EndpointRefusal
from guard.errors import (
    Blocked,
    EndpointError,
    GuardError,
    Held,
    InputError,
    ModelError,
    PolicyError,
    ReviewError,
    StoreError,
    StreamCut,
)
from guard.runtime.scheduler import Busy, Stopping

_BY_KIND: dict[type[Exception], tuple[int, str]] = {
    InputError: (400, "invalid_request"),
    Blocked: (403, "call_refused"),
    ReviewError: (404, "not_found"),
    Held: (423, "call_held"),
    Busy: (429, "queue_full"),
    ModelError: (500, "generation_failed"),
    PolicyError: (503, "policy_out_of_date"),
    Stopping: (503, "shutting_down"),
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Refusal(Exception):
    """An error for the client, with its HTTP status, a `code` for programs, and the parameter at fault."""

    def __init__(
        self, status: int, code: str, message: str, param: str | None = None, retry_after: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
        self._retry_after = retry_after or ("1" if status == 429 else None)

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        """What a client is told of an error. Another library's message could quote an answer, and is left out."""
        if isinstance(error, Refusal):
            return error
        if isinstance(error, StreamCut):
            return cls(503, "store_unavailable", f"The audit store cannot be used. {error.released}")
        if isinstance(error, EndpointError):
            is_callers_fault = error.status is not None and 400 <= error.status < 500
            status = error.status if error.status and is_callers_fault else 502
            retry_after = error.retry_after if isinstance(error, EndpointRefusal) else None
            return cls(status, "upstream_error", str(error), retry_after=retry_after)
        if isinstance(error, StoreError):
            return cls(503, "store_unavailable", "The audit store cannot be used, so nothing was released.")
        if isinstance(error, GuardError):
            status, code = next((how for kind, how in _BY_KIND.items() if isinstance(error, kind)), (500, "error"))
            return cls(status, code, str(error))
        return cls(500, "internal_error", f"The server failed with {type(error).__name__}.")

    def body(self) -> dict[str, Any]:
        """The error as JSON data."""
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> JSONResponse:
        """The error as an HTTP response."""
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else {}
        if self._retry_after:
            headers["Retry-After"] = self._retry_after
        return AsciiJson(self.body(), self.status, headers)


class AsciiJson(JSONResponse):
    """A JSON response in ASCII. A message may quote a lone surrogate from the request, which UTF-8 cannot hold."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()
