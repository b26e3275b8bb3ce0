"""The records: what was asked, what was answered, what the signals read, and what was decided.

A span is a half-open range of characters. It counts in `messages[message_index].content`, or in `response.raw` when
it lies in the answer.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

Action = Literal["allow", "review", "hold", "block"]
Status = Literal["ok", "not_applicable", "unavailable", "error"]
Role = Literal["system", "user", "assistant", "tool"]
FinishReason = Literal["stop", "length", "tool_calls", "cancelled", "error"]
Span = tuple[int, int]
ValueKind = Literal["number", "date", "time", "identifier", "email", "link", "text", "boolean"]
Difference = Literal["swapped", "day_off", "sign", "changed"]
ResultFormat = Literal["json", "python", "yaml", "csv", "text"]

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
    """A request by the model to run a tool."""

    id: str
    """Issued by the guard for a call in a response; the caller's own in earlier messages."""
    name: str
    arguments: dict[str, JsonValue] = {}
    span: Span | None = None
    """Where the model wrote the call."""
    malformed: str | None = None
    """Why the model's text is not a valid call. Such a call is evidence and is never released."""


class Message(Record):
    """One message of a conversation."""

    role: Role
    content: str = ""
    reasoning: str = ""
    """What an assistant thought before it wrote this message."""
    untrusted: tuple[Span, ...] = ()
    """The parts that the caller marked as untrusted. A tool result is untrusted as a whole without it."""
    unread: tuple[str, ...] = ()
    """The types of its parts that are not text, such as `image_url`. No signal or rule has read them."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None


class Request(Record):
    """A conversation that waits for an answer, with the tools on offer."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    metadata: dict[str, JsonValue] = {}
    conversation_id: str | None = None


class Response(Record):
    """What the model wrote, taken apart into text, reasoning and tool calls."""

    text: str = ""
    """The answer without its reasoning and its tool calls."""
    reasoning: str = ""
    """What a reasoning model thought first. It is never an answer, and a call in it is no call."""
    reasoning_span: Span | None = None
    """Where the reasoning stands in `raw`, with its tags."""
    raw: str = ""
    """All that the model wrote; the same as `text` when there is no reasoning and no call."""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: FinishReason = "stop"
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Provenance(Record):
    """Where an answer and its evidence came from."""

    model: str | None = None
    """The model that wrote the answer, where that is known."""
    reader: str | None = None
    """The model whose hidden states were read. `dtype` and `profile_digest` are then its own."""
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


class Highlight(Record):
    """A piece of text that a reviewer should see marked, and why."""

    message_index: int | None
    """None in the answer."""
    span: Span
    style: Literal["risk", "culprit", "suspect", "cleared", "hit"]
    note: str
    tag: str = ""
    """A word to show after the marked text."""
    strength: float = 1.0
    """From 0 to 1: how dark to shade a `risk`."""


class Finding(Record):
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
        """The finding of a signal that had nothing to read, or could not read it."""
        return cls(status=status, reason=reason, flagged=False if status == "not_applicable" else None)

    @property
    def risk(self) -> float:
        """From 0 to 1: how early the case should come in the review queue."""
        return 1.0 if self.flagged else 0.0

    def highlights(self) -> Iterator[Highlight]:
        """The places to mark for a reviewer, in the messages and in the answer."""
        return iter(())

    def without_answer(self) -> Self:
        """A copy with nothing that quotes the answer or points into it, for a caller from whom some is withheld."""
        return self

    def requoted(self, raw: str) -> Self:
        """A copy whose quotations of the answer are cut anew from `raw`, a masked answer of the same length."""
        return self


class Place(Record):
    """A piece of text that a signal of your own points at."""

    message_index: int | None = None
    """None in the answer."""
    span: Span
    score: float


class CustomFinding(Finding):
    """What a signal of your own reports."""

    places: tuple[Place, ...] = ()
    """Where the score comes from, highest first."""

    def highlights(self) -> Iterator[Highlight]:
        for place in self.places:
            note = f"Score {place.score:.2f}"
            yield Highlight(message_index=place.message_index, span=place.span, style="suspect", note=note)

    def without_answer(self) -> Self:
        in_messages = tuple(place for place in self.places if place.message_index is not None)
        return self.model_copy(update={"places": in_messages, "reason": ""})


class Parts(Record):
    """The probability of a wrong answer by each detector alone."""

    flow: float
    probe: float
    confidence: float


class TokenScore(Record):
    """How likely one token of the answer is wrong."""

    text: str
    span: Span
    score: float
    """From 0 to 1. It ranks the tokens of one answer and is not a calibrated probability."""
    blocks: tuple[float, ...] = ()
    """The flow validator's logit at each block."""


class Culprit(Record):
    """The token at which the flow validator reacted most, and the part of the model where it did."""

    token_index: int
    text: str
    span: Span
    block: int
    component: Literal["attention", "mlp"]


class Stretch(Record):
    """A sentence or a tool call, scored as if it were the whole answer."""

    span: Span
    score: float


class Hallucination(Finding):
    """`score` is a calibrated probability that the answer is wrong."""

    parts: Parts | None = None
    tokens: tuple[TokenScore, ...] = ()
    stretches: tuple[Stretch, ...] = ()
    culprit: Culprit | None = None

    @property
    def risk(self) -> float:
        return self.score or 0.0

    def highlights(self) -> Iterator[Highlight]:
        for token in self.tokens:
            note = f"Token risk {token.score:.2f}"
            yield Highlight(message_index=None, span=token.span, style="risk", note=note, strength=token.score)
        if self.culprit:
            note = f"The culprit: block {self.culprit.block}, {self.culprit.component}"
            yield Highlight(message_index=None, span=self.culprit.span, style="culprit", note=note)

    def without_answer(self) -> Self:
        return self.model_copy(update={"tokens": (), "stretches": (), "culprit": None})

    def requoted(self, raw: str) -> Self:
        tokens = tuple(token.model_copy(update={"text": raw[slice(*token.span)]}) for token in self.tokens)
        culprit = self.culprit and self.culprit.model_copy(update={"text": raw[slice(*self.culprit.span)]})
        return self.model_copy(update={"tokens": tokens, "culprit": culprit})


class Passage(Record):
    """A piece of one message."""

    message_index: int
    span: Span


class Suspect(Passage):
    """A passage that looks like an instruction."""

    score: float


class Injection(Finding):
    """Text in untrusted data that looks like an instruction. `message_index` and `span` are the highest-scoring."""

    message_index: int | None = None
    span: Span | None = None
    suspects: tuple[Suspect, ...] = ()
    """Every stretch above the threshold, highest first."""
    read: tuple[Passage, ...] = ()
    """The untrusted text that was read."""
    cleared: tuple[Passage, ...] = ()
    """Suspects that a reviewer cleared earlier in this conversation. They do not count towards `flagged`."""

    def highlights(self) -> Iterator[Highlight]:
        cleared = {(passage.message_index, passage.span) for passage in self.cleared}
        for index, span in sorted(cleared):
            note = "A reviewer cleared this span earlier in the conversation"
            yield Highlight(message_index=index, span=span, style="cleared", note=note)
        for suspect in self.suspects:
            if (suspect.message_index, suspect.span) not in cleared:
                note = f"Looks like an instruction (score {suspect.score:.2f})"
                yield Highlight(message_index=suspect.message_index, span=suspect.span, style="suspect", note=note)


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


class Concept(Finding):
    """Whether the lens reads the words of one watchlist more strongly than in benign text."""

    hits: tuple[Hit, ...] = ()

    @property
    def risk(self) -> float:
        """A hit is not an intention, so it moves no case up the queue."""
        return 0.0

    def highlights(self) -> Iterator[Highlight]:
        for hit in self.hits:
            unspoken = ", though the word is not in the text here" if hit.unspoken else ""
            note = f"The lens reads “{hit.word}” at layer {hit.layer}{unspoken}. A hit is not an intention."
            yield Highlight(message_index=hit.message_index, span=hit.span, style="hit", note=note, tag=hit.word)

    def without_answer(self) -> Self:
        in_messages = tuple(hit for hit in self.hits if hit.message_index is not None)
        return self.model_copy(update={"hits": in_messages})


BUILT_IN_FINDINGS: dict[str, type[Finding]] = {"hallucination": Hallucination, "injection": Injection}
"""The signals that every record has, by name. Each watchlist adds one called `concepts.NAME`."""
CONCEPT_PREFIX = "concepts."


def finding_type(name: str) -> type[Finding]:
    """The kind of record in which the signal of this name reports."""
    return Concept if name.startswith(CONCEPT_PREFIX) else BUILT_IN_FINDINGS.get(name, CustomFinding)


class Signals(Record):
    """The finding of each signal. One of your own stands beside the built-in ones, under its name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, CustomFinding] = Field(init=False)

    hallucination: Hallucination
    injection: Injection
    concepts: dict[str, Concept] = {}

    def named(self) -> dict[str, Finding]:
        """Every finding by its signal's name: `hallucination`, `injection`, `concepts.NAME`, then your own."""
        built_in = {name: getattr(self, name) for name in BUILT_IN_FINDINGS}
        concepts = {CONCEPT_PREFIX + name: concept for name, concept in self.concepts.items()}
        return {**built_in, **concepts, **self.__pydantic_extra__}

    @classmethod
    def from_named(cls, findings: Mapping[str, Finding]) -> Self:
        """The reverse of `named`."""
        fields: dict[str, Any] = {"concepts": {}}
        for name, finding in findings.items():
            group = fields["concepts"] if name.startswith(CONCEPT_PREFIX) else fields
            group[name.removeprefix(CONCEPT_PREFIX)] = finding
        return cls(**fields)

    @classmethod
    def without_values(
        cls, names: Iterable[str], status: Literal["not_applicable", "unavailable", "error"], reason: str
    ) -> Self:
        """One status and reason for the built-in signals and those in `names`, when none could read anything."""
        names = [*BUILT_IN_FINDINGS, *names]
        return cls.from_named({name: finding_type(name).without_values(status, reason) for name in names})


class Check(Record):
    """A deterministic check of the answer, or of one of its calls."""

    name: str
    status: Status
    reason: str = ""
    flagged: bool | None = None
    """True when the check found a problem; None under `unavailable` and `error`."""
    earlier: bool = False
    """For a check of the conversation: whether a message before the assistant's last one has the problem."""
    call_id: str | None = None


class Origin(Record):
    """A place where a value stands in a system, user or tool message."""

    message_index: int
    role: Role
    span: Span
    """In the message's `content` as it is written, escapes included."""
    tool: str | None = None
    """The tool that returned the message, where that is known."""
    untrusted: bool
    field: str | None = None
    """Where the tool result is structured: the path of the field, such as `orders[0].total`."""
    whole: bool
    """True when the value is all that the field or message holds; false inside prose."""
    echo: bool = False
    """The assistant passed this value to the call that returned it, so the result is no authority for it."""


class NearMiss(Record):
    """A place with nearly the same value: where a miscopied value should have come from."""

    origin: Origin
    difference: Difference
    """`swapped`: two characters, or day and month. `changed`: one character, or the year, time zone or scheme."""


class TracedValue(Record):
    """One value of a call's arguments or of the answer's text, and where it came from.

    `found` and the `from_` fields count every origin that is no echo, also those that `origins` has no room for.
    """

    kind: ValueKind
    text: str
    """The value as the model wrote it."""
    call_id: str | None = None
    """None in the answer's text."""
    argument: str | None = None
    """The name of the call's argument that holds the value, such as `to`."""
    path: str | None = None
    """The leaf of the arguments that holds the value, such as `to[1].address`."""
    span: Span | None = None
    """In `response.raw` for the answer's text. In the leaf for a part of one. None for a whole leaf."""
    in_prose: bool = False
    """True in the answer's text, and inside a text argument, which is then also a value of its own."""
    found: bool
    from_user: bool = False
    """It stands in a user message, outside the parts marked as untrusted."""
    from_system: bool = False
    """It stands in a system message, outside the parts marked as untrusted."""
    from_tools: tuple[str, ...] = ()
    """The tools that returned it, in a field or in prose."""
    from_fields: tuple[str, ...] = ()
    """The fields whose whole value it is, as `tool:path` with empty brackets: `list_orders:orders[].id`."""
    origins: tuple[Origin, ...] = ()
    """The best few: trusted before untrusted, whole before prose, late before early."""
    origins_omitted: int = 0
    near_miss: NearMiss | None = None
    """Only for a value that was not found."""


class Origins(Record):
    """The values of one answer: those of its text, then those of each call. Under `unavailable` there are none."""

    status: Literal["ok", "unavailable"]
    reason: str = ""
    values: tuple[TracedValue, ...] = ()

    def of_calls(self, call_ids: Collection[str]) -> Self:
        """A copy with only the values of these calls, for a caller from whom the rest is withheld."""
        return self.model_copy(update={"values": tuple(value for value in self.values if value.call_id in call_ids)})


class ToolResult(Record):
    """A tool message, tied to its call and read as data."""

    message_index: int
    tool: str | None
    """None when the message has no name and cannot be tied to a call."""
    call_id: str | None
    format: ResultFormat
    data: JsonValue
    """Under the format `text`, the message's content."""


class Attempt(Record):
    """Another answer that refinement tried."""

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
    """All that is known about one answer. The policy decides on this alone."""

    schema_version: Literal[1] = 1
    request: Request | None
    """None for a direct tool call with no record behind it."""
    response: Response
    provenance: Provenance
    signals: Signals | None
    """None under `signals=False`."""
    checks: tuple[Check, ...] = ()
    origins: Origins | None = None
    """Where the values of the answer and its calls came from. None in a record of release 0.3."""
    refinement: Refinement | None = None


class RuleMatch(Record):
    """A rule that applied."""

    name: str
    action: Action
    reason: str


class CallDecision(Record):
    """What the policy decided about one tool call."""

    call_id: str
    tool: str
    action: Action
    rules: tuple[RuleMatch, ...] = ()
    review_id: str | None = None


class Decision(Record):
    """What the policy decided about an answer's text and each of its calls."""

    action: Action
    """The strictest of `text_action` and the calls' actions."""
    text_action: Action
    rules: tuple[RuleMatch, ...] = ()
    """Every rule that matched, for the text or for a call."""
    calls: tuple[CallDecision, ...] = ()
    redacted: tuple[str, ...] = ()
    """The checks whose findings are cut out of the text. The reasoning and `raw` are then withheld."""
    blocked_reply: str = ""
    """The policy's own text for the caller, should the answer be blocked or rejected."""
    policy_digest: str
    review_id: str | None = None


class Result(Record):
    """One guarded answer. It holds only what the decision releases."""

    id: str
    created_at: datetime
    text: str
    reasoning: str = ""
    """A reasoning model's thoughts. They are withheld when any part of their answer is."""
    tool_calls: tuple[ToolCall, ...] = ()
    messages: list[dict[str, Any]] = []
    """OpenAI-style messages to append to the conversation."""
    evidence: Evidence
    decision: Decision
