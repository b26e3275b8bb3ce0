"""What a policy file may say. The JSON Schema for editors is made from these models."""

# ruff: noqa: RUF012 (pydantic copies these defaults)

from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, StringConstraints

from guard.evidence import CONCEPT_PREFIX, Action, Message, Record, Role, Status, Tool

MAX_RULES = 500
ATTEMPTS = 4
MAX_ATTEMPTS = 8

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=128)]
# YAML reads `when: true` as a boolean, though it is a condition like any other.
Source = Annotated[
    str,
    BeforeValidator(
        lambda when: str(when).lower() if isinstance(when, bool) else when, json_schema_input_type=str | bool
    ),
]


def _switched(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


class RuleEntry(Record):
    """A condition, and the action to take when it is true."""

    name: Name
    when: Source
    """A CEL condition over request, response, checks, signals, refinement and tool."""
    action: Literal["review", "hold", "block"]
    """Rules only tighten, and the strictest match wins. A block rule cannot read signals."""
    reason: str = ""
    """Shown to the caller and to reviewers."""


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


class PolicyExample(Record):
    """A case and the action it must get; `guard policy test` runs it."""

    name: Name
    messages: tuple[Message, ...] = ()
    """The conversation so far."""
    metadata: dict[str, JsonValue] = {}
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
    sample: Annotated[float, Field(ge=0, le=1, strict=True)] = 0
    """The share of all answers to queue at random, flagged or not. Their verdicts are a fair sample to refit on."""
    examples: tuple[PolicyExample, ...] = ()
