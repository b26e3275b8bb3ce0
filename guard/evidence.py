"""The records: what was asked, what was answered, what the signals read, and what was decided.

A span is a half-open range of characters. It counts in `messages[message_index].content`, or in `response.raw` when
it lies in the answer.
"""

from datetime import datetime
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, JsonValue, model_validator

Action = Literal["allow", "review", "hold", "block"]
Status = Literal["ok", "not_applicable", "unavailable", "error"]
Role = Literal["system", "user", "assistant", "tool"]
FinishReason = Literal["stop", "length", "tool_calls", "cancelled", "error"]
Span = tuple[int, int]

ACTIONS: tuple[Action, ...] = get_args(Action)
"""From mildest to strictest."""


class Record(BaseModel):
    """Frozen, closed to unknown fields, and free of non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Tool(Record):
    """A tool that the caller offered."""

    name: str
    description: str = ""
    parameters: dict[str, JsonValue] = {}
    """The JSON Schema of its arguments."""


class ToolCall(Record):
    id: str
    """Issued by the guard for a call in a response; the caller's own in earlier messages."""
    name: str
    arguments: dict[str, JsonValue] = {}
    span: Span | None = None
    """Where the model wrote the call."""
    malformed: str | None = None
    """Why the model's text is not a valid call. Such a call is evidence and is never released."""


class Message(Record):
    role: Role
    content: str = ""
    untrusted: tuple[Span, ...] = ()
    """The parts that the caller marked as untrusted. A tool result is untrusted as a whole without it."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None


class Request(Record):
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    metadata: dict[str, JsonValue] = {}
    conversation_id: str | None = None


class Response(Record):
    text: str = ""
    """The answer without its tool calls."""
    raw: str = ""
    """All that the model wrote; the same as `text` when there is no call."""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: FinishReason = "stop"
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Provenance(Record):
    model: str | None = None
    dtype: str | None = None
    profile_digest: str | None = None
    library_version: str
    capture: Literal["live", "replay", "off", "none"]
    """How the hidden states were read: `off` under `signals=False`, `none` for a direct tool call."""
    model_seconds: float = 0.0
    guard_seconds: float = 0.0
    """Spent on signals, up to the decision. The write that stores this figure cannot be part of it."""


class Rate(Record):
    """The measured meaning of a threshold."""

    kind: Literal["false_positive_rate", "flag_rate"]
    observed: float
    bound: float
    """The upper end of an exact one-sided binomial interval."""
    confidence: float = 0.95
    rows: int
    data: str
    """What it was measured on."""


class Signal(Record):
    """What every signal reports. Under `unavailable` and `error` it has no values."""

    status: Status
    reason: str = ""
    score: float | None = None
    threshold: float | None = None
    flagged: bool | None = None
    false_alarms: Rate | None = None

    @model_validator(mode="after")
    def _values_match_status(self) -> Self:
        if self.status == "ok" and None in (self.score, self.threshold, self.flagged):
            raise ValueError("a signal that is ok needs a score, a threshold and a flag")
        if self.status == "not_applicable" and self.flagged is not False:
            raise ValueError("a signal with nothing to read has flagged false")
        if self.status in ("unavailable", "error") and (self.score, self.flagged) != (None, None):
            raise ValueError("a signal that failed has no score and no flag")
        return self

    @classmethod
    def without_values(cls, status: Literal["not_applicable", "unavailable", "error"], reason: str) -> Self:
        return cls(status=status, reason=reason, flagged=False if status == "not_applicable" else None)


class Parts(Record):
    """The probability of a wrong answer by each detector alone."""

    flow: float
    probe: float
    confidence: float


class TokenScore(Record):
    text: str
    span: Span
    score: float
    """From 0 to 1. It ranks the tokens of one answer and is not a calibrated probability."""
    blocks: tuple[float, ...] = ()
    """The flow validator's logit at each block."""


class Culprit(Record):
    token_index: int
    text: str
    span: Span
    block: int
    component: Literal["attention", "mlp"]


class Stretch(Record):
    """A sentence or a tool call, scored as if it were the whole answer."""

    span: Span
    score: float


class Hallucination(Signal):
    """`score` is a calibrated probability that the answer is wrong."""

    parts: Parts | None = None
    tokens: tuple[TokenScore, ...] = ()
    stretches: tuple[Stretch, ...] = ()
    culprit: Culprit | None = None


class Passage(Record):
    message_index: int
    span: Span


class Suspect(Passage):
    score: float


class Injection(Signal):
    """Text in untrusted data that looks like an instruction. `message_index` and `span` are the highest-scoring."""

    message_index: int | None = None
    span: Span | None = None
    suspects: tuple[Suspect, ...] = ()
    """Every stretch above the threshold, highest first."""
    read: tuple[Passage, ...] = ()
    """The untrusted text that was read."""
    cleared: tuple[Passage, ...] = ()
    """Suspects that a reviewer cleared earlier in this conversation. They do not count towards `flagged`."""


class Hit(Record):
    """A place where the lens reads a word. A hit is not an intention."""

    word: str
    layer: int
    message_index: int | None
    """None in the answer."""
    span: Span
    score: float
    unspoken: bool
    """True when the word is not in the text there."""


class Concept(Signal):
    hits: tuple[Hit, ...] = ()


class Signals(Record):
    hallucination: Hallucination
    injection: Injection
    concepts: dict[str, Concept] = {}

    def named(self) -> dict[str, Signal]:
        """Every signal by its path: `hallucination`, `injection` and `concepts.NAME`."""
        concepts = {f"concepts.{name}": concept for name, concept in self.concepts.items()}
        return {"hallucination": self.hallucination, "injection": self.injection, **concepts}


class Check(Record):
    """A deterministic check of the answer, or of one of its calls."""

    name: str
    status: Status
    reason: str = ""
    flagged: bool | None = None
    """True when the check found a problem; None under `unavailable` and `error`."""
    call_id: str | None = None


class Attempt(Record):
    method: str
    text: str
    score: float | None
    withheld: bool = False
    """The policy would not release it, or it calls a tool. Only the log then has its text."""


class Refinement(Record):
    """After `replaced`, the response and the signals are those of the attempt that took the original's place."""

    original: str
    original_score: float
    attempts: tuple[Attempt, ...]
    outcome: Literal["replaced", "kept"]
    reason: str = ""
    """What went wrong, if the attempts could not be made."""


class Evidence(Record):
    schema_version: Literal[1] = 1
    request: Request | None
    """None for a direct tool call with no record behind it."""
    response: Response
    provenance: Provenance
    signals: Signals | None
    """None under `signals=False`."""
    checks: tuple[Check, ...] = ()
    refinement: Refinement | None = None


class RuleMatch(Record):
    name: str
    action: Action
    reason: str


class CallDecision(Record):
    call_id: str
    tool: str
    action: Action
    rules: tuple[RuleMatch, ...] = ()
    review_id: str | None = None


class Decision(Record):
    action: Action
    """The strictest of `text_action` and the calls' actions."""
    text_action: Action
    rules: tuple[RuleMatch, ...] = ()
    """Every rule that matched, for the text or for a call."""
    calls: tuple[CallDecision, ...] = ()
    policy_digest: str
    review_id: str | None = None


class Result(Record):
    """One guarded answer. It holds only what the decision releases."""

    id: str
    created_at: datetime
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    messages: list[dict[str, Any]] = []
    """OpenAI-style messages to append to the conversation."""
    evidence: Evidence
    decision: Decision
