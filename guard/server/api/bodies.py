"""What clients send. A parameter that is not a field here is refused by name."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from guard.engines.engine import Query
from guard.runtime.queries import to_query
from guard.server.api.refusals import Refusal

MAX_CHOICES = 8
MAX_WAIT_SECONDS = 3600

# Each is accepted at the one value that says what this server does anyway.
_FIXED: dict[str, Any] = {
    "modalities": ["text"],
    "parallel_tool_calls": True,
    "response_format": {"type": "text"},
    "service_tier": "auto",
    "store": True,
}

_NOT_FOR_THE_ENGINE = {"messages", "model", "n", "stream", "stream_options", "max_tokens", "max_completion_tokens"}
_NOT_FOR_THE_ENGINE |= {"metadata", "user", "safety_identifier"}

Penalty = Annotated[float, Field(ge=-2, le=2)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Stop = Annotated[str, Field(min_length=1, max_length=256)]


class ClientBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class StreamOptions(ClientBody):
    include_usage: bool | None = None
    include_obfuscation: Literal[False] | None = None


class FunctionName(ClientBody):
    name: str


class NamedTool(ClientBody):
    type: Literal["function"]
    function: FunctionName


class ChatBody(ClientBody):
    messages: list[dict[str, Any]]
    model: str | None = None
    tools: list[dict[str, Any]] = []
    tool_choice: Literal["auto", "none", "required"] | NamedTool = "auto"
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    n: Annotated[int, Field(ge=1, le=MAX_CHOICES)] = 1
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Share | None = None
    top_k: Annotated[int, Field(ge=0)] | None = None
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

    def queries(self, untrusted_roles: Collection[str]) -> list[Query]:
        """One for each of the `n` answers."""
        if self.top_logprobs and not self.logprobs:
            raise Refusal(400, "invalid_value", "top_logprobs needs logprobs to be true.", "top_logprobs")
        if any(tool.get("type", "function") != "function" for tool in self.tools):
            raise Refusal(400, "unsupported_value", "Only tools of type function are supported.", "tools")
        options = self.model_dump(exclude=_NOT_FOR_THE_ENGINE, exclude_unset=True)
        query = to_query(
            self.messages,
            untrusted_roles,
            max_new_tokens=self.max_completion_tokens or self.max_tokens,
            metadata=self.metadata | self.model_dump(include={"user", "safety_identifier"}, exclude_none=True),
            **options,
        )
        seeds = [{} if self.seed is None else {"seed": self.seed + index} for index in range(self.n)]
        return [replace(query, options={**query.options, **seed}, one_of_several=self.n > 1) for seed in seeds]


class ClaimBody(ClientBody):
    name: str | None = None
    arguments: dict[str, JsonValue] | None = None


class OutcomeBody(ClientBody):
    succeeded: bool


AnyBody = TypeVar("AnyBody", bound=ClientBody)


async def read(request: Request, kind: type[AnyBody], limit: int) -> AnyBody:
    """A null parameter counts as an absent one."""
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
    given = {name: value for name, value in data.items() if value is not None and value != _FIXED.get(name)}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise _explained(error) from None


def wait_seconds(given: str | None, name: str) -> float:
    try:
        seconds = float(given or 0)
    except ValueError:
        seconds = -1
    if not 0 <= seconds <= MAX_WAIT_SECONDS:
        raise Refusal(400, "invalid_value", f"{name} must be a number of seconds from 0 to {MAX_WAIT_SECONDS}.", name)
    return seconds


def _explained(error: ValidationError) -> Refusal:
    problem = error.errors()[0]
    name = str(problem["loc"][0])[:100] if problem["loc"] else "body"
    if name in _FIXED:
        return Refusal(400, "unsupported_value", f"{name} is supported only as {json.dumps(_FIXED[name])}.", name)
    if problem["type"] == "extra_forbidden":
        path = ".".join(map(str, problem["loc"]))[:100]
        return Refusal(400, "unsupported_parameter", f"{path} is not supported here. Leave it out.", path)
    return Refusal(400, "invalid_value", f"{name}: {problem['msg']}.", name)
