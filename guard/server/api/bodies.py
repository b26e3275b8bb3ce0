"""What clients send. A parameter that is not a field here passes through to an endpoint, or is refused by name."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from guard.engines.engine import Query
from guard.runtime.queries import require_guardable, to_query
from guard.server.api.refusals import Refusal

MAX_CHOICES = 8
MAX_WAIT_SECONDS = 3600

_FOR_THE_SERVER = (
    "messages",
    "model",
    "n",
    "stream",
    "stream_options",
    "max_tokens",
    "metadata",
    "modalities",
)
_FOR_THE_QUERY = (
    "chat_template_kwargs",
    "conversation_id",
    "enable_thinking",
    "parallel_tool_calls",
    "response_format",
    "stop",
    "tool_choice",
    "tools",
)
_TRANSLATED = ("max_completion_tokens", "safety_identifier", "user")
"""An endpoint gets these as they are, and a local model in another form."""
_HINTS = ("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "service_tier", "store")
"""These are about a provider's caches, queues and storage. They change no answer, and the audit log keeps every one."""

Penalty = Annotated[float, Field(ge=-2, le=2)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Stop = Annotated[str, Field(min_length=1, max_length=256)]


class ClientBody(BaseModel):
    """JSON from a client, with no conversion of types and no unknown field."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class StreamOptions(ClientBody):
    """The `stream_options` of a request. An endpoint's own have no effect, since its chunks are not passed on."""

    model_config = ConfigDict(extra="allow")

    include_usage: bool | None = None
    include_obfuscation: Literal[False] | None = None


class ChatBody(ClientBody):
    """A request to `/v1/chat/completions`."""

    model_config = ConfigDict(extra="allow")

    messages: list[dict[str, Any]]
    model: str | None = None
    tools: list[dict[str, Any]] = []
    tool_choice: Literal["auto", "none", "required"] | dict[str, Any] = "auto"
    parallel_tool_calls: bool = True
    response_format: dict[str, Any] | None = None
    reasoning_effort: str | None = None
    modalities: list[Literal["text"]] = []
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    n: Annotated[int, Field(ge=1, le=MAX_CHOICES)] = 1
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Share | None = None
    top_k: Annotated[int, Field(ge=-1)] | None = None
    min_p: Share | None = None
    repetition_penalty: Annotated[float, Field(ge=0.1, le=10)] | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    logit_bias: dict[Annotated[str, Field(pattern=r"^[0-9]{1,9}$")], Annotated[float, Field(ge=-100, le=100)]] = {}
    seed: int | None = None
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 0
    metadata: dict[str, Any] = {}
    user: str | None = None
    safety_identifier: str | None = None
    conversation_id: str | None = None
    chat_template_kwargs: dict[str, Any] = {}
    enable_thinking: bool | None = None

    def queries(self, untrusted_roles: Collection[str], *, for_endpoint: bool) -> list[Query]:
        """One query for each of the `n` answers.

        Args:
            untrusted_roles: Those of the policy.
            for_endpoint: Pass on images and unknown parameters. For a local model they are refused.
        """
        if self.top_logprobs and not self.logprobs:
            raise Refusal(400, "invalid_value", "top_logprobs needs logprobs to be true.", "top_logprobs")
        if any(tool.get("type", "function") != "function" for tool in self.tools):
            raise Refusal(400, "unsupported_value", "Only tools of type function are supported.", "tools")
        options = self.model_dump(exclude={*_FOR_THE_SERVER, *_FOR_THE_QUERY}, exclude_unset=True)
        require_guardable(options)
        limit = self.max_tokens
        if not for_endpoint:
            options = self._for_local_model(options)
            limit = self.max_completion_tokens or limit
        elif self.max_completion_tokens:
            # OpenAI's reasoning models take the limit under this name alone.
            limit = None
        query = to_query(
            self.messages,
            untrusted_roles,
            keep_unread=for_endpoint,
            max_new_tokens=limit,
            metadata=self.metadata | self.model_dump(include={"user", "safety_identifier"}, exclude_none=True),
            **{name: getattr(self, name) for name in _FOR_THE_QUERY},
        )
        seeds = [{} if self.seed is None else {"seed": self.seed + index} for index in range(self.n)]
        return [replace(query, options=options | seed, one_of_several=self.n > 1) for seed in seeds]

    def _for_local_model(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options of the local engine. One that a local model can neither honour nor do without is refused."""
        for name in self.model_extra or ():
            if name not in _HINTS:
                raise unsupported(name)
        for name in self.stream_options.model_extra or ():
            raise unsupported(f"stream_options.{name}")
        sampling = {name: value for name, value in options.items() if name not in (*_HINTS, *_TRANSLATED)}
        if self.top_k == -1:
            sampling["top_k"] = 0
        return sampling


class ClaimBody(ClientBody):
    """The call that a client is about to run, which must be the one that was decided."""

    name: str | None = None
    arguments: dict[str, JsonValue] | None = None


class OutcomeBody(ClientBody):
    """How a claimed call ended."""

    succeeded: bool


AnyBody = TypeVar("AnyBody", bound=BaseModel)


async def read(request: Request, kind: type[AnyBody], limit: int) -> AnyBody:
    """Parse a request's body of at most `limit` bytes. A null parameter counts as an absent one."""
    raw = bytearray()
    too_large = Refusal(413, "body_too_large", f"The body is over this server's limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for piece in request.stream():
        raw += piece
        if len(raw) > limit:
            raise too_large
    try:
        data = json.loads(raw or "{}")
    except (ValueError, RecursionError) as error:
        raise Refusal(400, "invalid_json", f"The body is not JSON: {error}.") from None
    if not isinstance(data, dict):
        raise Refusal(400, "invalid_json", "The body must be a JSON object.")
    return validated(kind, {name: value for name, value in data.items() if value is not None})


def validated(kind: type[AnyBody], given: dict[str, Any]) -> AnyBody:
    """Check a request's parameters. The first mistake is refused by its name."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise _explained(error) from None


def wait_seconds(given: str | None, name: str) -> float:
    """How long a client will wait for a reviewer, from the header or query parameter called `name`."""
    try:
        seconds = float(given or 0)
    except ValueError:
        seconds = -1
    if not 0 <= seconds <= MAX_WAIT_SECONDS:
        raise Refusal(400, "invalid_value", f"{name} must be a number of seconds from 0 to {MAX_WAIT_SECONDS}.", name)
    return seconds


def unsupported(name: str) -> Refusal:
    """The refusal of a parameter that this server does not have."""
    return Refusal(400, "unsupported_parameter", f"{name:.100} is not supported here. Leave it out.", name[:100])


def _explained(error: ValidationError) -> Refusal:
    problem = error.errors()[0]
    name = str(problem["loc"][0])[:100] if problem["loc"] else "body"
    if problem["type"] == "extra_forbidden":
        return unsupported(".".join(map(str, problem["loc"])))
    return Refusal(400, "invalid_value", f"{name}: {problem['msg']}.", name)
