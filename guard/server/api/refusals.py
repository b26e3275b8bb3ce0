"""Errors in OpenAI's shape."""

import json
from typing import Any

from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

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
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        if isinstance(error, Refusal):
            return error
        if isinstance(error, HTTPException):
            return cls(error.status_code, "unknown_url", f"{error.detail}. The base URL ends in /v1.")
        if isinstance(error, StreamCut):
            return cls(503, "store_unavailable", f"The audit store cannot be used. {error.released}")
        if isinstance(error, EndpointError):
            is_callers_fault = error.status is not None and 400 <= error.status < 500
            return cls(error.status if error.status and is_callers_fault else 502, "upstream_error", str(error))
        if isinstance(error, StoreError):
            return cls(503, "store_unavailable", "The audit store cannot be used, so nothing was released.")
        if isinstance(error, GuardError):
            status, code = next((how for kind, how in _BY_KIND.items() if isinstance(error, kind)), (500, "error"))
            return cls(status, code, str(error))
        return cls(500, "internal_error", f"The server failed with {type(error).__name__}.")

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> JSONResponse:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(self.status)
        return AsciiJson(self.body(), self.status, headers)


class AsciiJson(JSONResponse):
    """A message may quote a lone surrogate from the request, which UTF-8 cannot hold."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()
