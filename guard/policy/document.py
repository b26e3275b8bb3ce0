"""What a policy file may say. The JSON Schema for editors is made from these models."""

# ruff: noqa: RUF012 (pydantic copies these defaults)

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, StringConstraints

from guard.evidence import CONCEPT_PREFIX, Action, Message, Record, Role, Status, Tool

MAX_RULES = 500
ATTEMPTS = 4
MAX_ATTEMPTS = 8
MAX_LIMITS = 100
CONVERSATION = "request.conversation_id"

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LONGEST = timedelta(days=36_500)

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=128)]
# YAML reads `when: true` as a boolean, though it is a condition like any other.
Source = Annotated[
    str,
    BeforeValidator(
        lambda when: str(when).lower() if isinstance(when, bool) else when, json_schema_input_type=str | bool
    ),
]


def duration(text: str) -> timedelta:
    """The length of time that text such as `90s`, `1h30m` or `7d` names. Raises `ValueError` for other text."""
    amounts = re.findall(r"([0-9.]+)(.)", text) if re.fullmatch(r"([0-9]{1,9}(\.[0-9]+)?[smhdw]){1,5}", text) else []
    seconds = sum(float(number) * timedelta(**{_UNITS[unit]: 1}).total_seconds() for number, unit in amounts)
    if not 0.001 <= seconds <= _LONGEST.total_seconds():
        raise ValueError(f"{text!r:.40} is no length of time up to 100 years. Write it as 90s, 1h30m, 7d or 2w.")
    return timedelta(seconds=seconds)


def _checked_duration(value: object) -> str:
    duration(str(value))
    return str(value)


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _amount(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0:
        raise ValueError("'at_most' must be a number that is not negative, with no quotes and no currency.")
    return value


Duration = Annotated[str, BeforeValidator(_checked_duration)]


def _switched(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


class RuleEntry(Record):
    """A condition, and the action to take when it is true."""

    name: Name
    when: Source
    """A CEL condition over request, response, checks, signals, refinement and tool."""
    action: Literal["review", "hold", "block", "redact"]
    """Rules only tighten, and the strictest match wins. `redact` cuts what the rule's checks found out of the text."""
    reason: str = ""
    """Shown to the calling program and to reviewers."""
    blocked_reply: str = ""
    """The text in the place of an answer that this rule blocks."""


class TotalEntry(Record):
    """A limit on a sum."""

    of: Source
    """A CEL expression for one call's amount, such as tool.arguments.amount."""
    at_most: Annotated[int | float, BeforeValidator(_amount)]


class LimitEntry(Record):
    """How many calls, or how much in total, may go through."""

    name: Name
    tool: Annotated[
        tuple[Name, ...], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=str | list[str])
    ]
    """The tool whose calls count, a list of tools that count together, or "*" for all."""
    per: Source = CONVERSATION
    """A CEL expression for the key that has a count of its own, such as request.metadata.customer."""
    within: Duration | None = None
    """How long a call counts, such as 1h or 7d. Default: for good."""
    calls: Annotated[int, Field(ge=0, strict=True)] | None = None
    total: TotalEntry | None = None
    action: Literal["review", "hold", "block"] = "hold"
    """For a call that would pass the limit."""
    reason: str = ""
    """Shown to the calling program and to reviewers."""


class SupposedCheck(Record):
    """What an example supposes that a check found."""

    status: Status = "ok"
    flagged: bool = False


class SupposedFinding(SupposedCheck):
    """What an example supposes that a signal read."""

    score: float | None = None
    """Default: 1 when flagged, otherwise 0. The threshold is 0.5."""


class SupposedSignals(Record):
    """What an example supposes of each signal. One of your own stands beside the built-in ones, under its name."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, SupposedFinding] = Field(init=False)

    concepts: dict[str, SupposedFinding] = {}

    def named(self) -> dict[str, SupposedFinding]:
        """Each by its signal's name, such as `injection` or `concepts.fraud`."""
        concepts = {CONCEPT_PREFIX + name: finding for name, finding in self.concepts.items()}
        return {**self.__pydantic_extra__, **concepts}


class ExampleCall(Record):
    """A tool call that the model makes in an example."""

    name: str
    arguments: dict[str, JsonValue] = {}


class EarlierCall(ExampleCall):
    """A call that was released before an example, and counts against limits."""

    ago: Duration | None = None
    """Default: just now."""
    metadata: dict[str, JsonValue] | None = None
    """Default: the example's, like `conversation_id`."""
    conversation_id: str | None = None


class PolicyExample(Record):
    """A case and the action it must get; `guard policy test` runs it."""

    name: Name
    messages: tuple[Message, ...] = ()
    """The conversation so far."""
    metadata: dict[str, JsonValue] = {}
    conversation_id: str | None = None
    """Default: "example" if the policy has limits, and otherwise none."""
    earlier: tuple[EarlierCall, ...] = ()
    tools: tuple[Tool, ...] | None = None
    """The tools on offer. Default: those that are called, with any arguments."""
    answer: str = ""
    reasoning: str = ""
    """What a reasoning model thought before it answered."""
    calls: tuple[ExampleCall, ...] = ()
    signals: SupposedSignals = SupposedSignals()
    """A signal that is left out is not flagged."""
    checks: dict[str, SupposedCheck] = {}
    """The outcomes of verifiers, which pass when left out, or of built-in checks, which are run when left out."""
    expect: Action
    rules: tuple[str, ...] | None = None
    """When given, exactly these rules must match."""
    text: str | None = None
    """When given, the caller must get exactly this text."""


class Refine(Record):
    """Try other answers in the place of a risky one."""

    method: Literal["branch", "clamp"] = "branch"
    attempts: Annotated[int, Field(ge=1, le=MAX_ATTEMPTS, strict=True)] = ATTEMPTS
    """The most candidates for one answer. They are written in one batch."""
    above: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    """Refine answers whose hallucination score is above this. Default: those that are flagged."""


class Document(Record):
    """A depthguard policy."""

    version: Literal[1]
    concepts: dict[Name, Annotated[tuple[Name, ...], Field(min_length=1)]] = {}
    """Watchlists for the lens, by name. A rule reads one as signals.concepts.NAME."""
    untrusted: tuple[Role, ...] = ("tool",)
    """Roles whose whole text is read for injected instructions. Tool results always are."""
    tools: dict[Name, Action] = {}
    """The mildest action for each tool. One that is not listed is held, unless "*" says otherwise."""
    refine: Annotated[Refine | None, BeforeValidator(_switched, json_schema_input_type=Refine | bool | None)] = None
    """Off when absent. `true` turns it on with the defaults."""
    rules: Annotated[tuple[RuleEntry, ...], Field(max_length=MAX_RULES)] = ()
    limits: Annotated[tuple[LimitEntry, ...], Field(max_length=MAX_LIMITS)] = ()
    blocked_reply: str = ""
    """The text in the place of a blocked or rejected answer, unless the rule has its own."""
    sample: Annotated[float, Field(ge=0, le=1, strict=True)] = 0
    """The share of all answers to queue at random, flagged or not. Their verdicts are a fair sample to refit on."""
    examples: tuple[PolicyExample, ...] = ()
