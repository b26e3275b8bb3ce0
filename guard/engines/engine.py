"""What every engine takes and gives. Nothing here needs torch."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from guard.evidence import Request, Response

if TYPE_CHECKING:
    from guard.chat.prompt import Prompt
    from guard.chat.text import Text
    from guard.engines.local import LocalTask
    from guard.model.language_model import LanguageModel
    from guard.model.observer import Observation
    from guard.model.prefixes import Prefix


@dataclass(frozen=True)
class Query:
    """A caller's request for one answer, with its options."""

    request: Request
    messages: Sequence[Any]
    """As the caller gave them, for an engine that applies a template of its own."""
    tools: Sequence[Any]
    untrusted_roles: Collection[str]
    max_new_tokens: int | None = None
    stop: tuple[str, ...] = ()
    must_call: tuple[str, ...] = ()
    """Where there are any, the answer must call one of these tools."""
    template_options: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    """The engine's own, such as the temperature."""
    one_of_several: bool = False
    """Whether the same is asked more than once, for answers that differ."""
    response_format: Mapping[str, Any] | None = None
    """In the shape of OpenAI's chat completions, of type `json_object` or `json_schema`. None for free text."""
    parallel_tool_calls: bool = True
    """False asks for one call at most."""


class Listener:
    """The caller's end of an answer that is being written. This one can only cancel it; a stream also hears it."""

    wants_text = False

    def __init__(self) -> None:
        self.cancelled = False
        self._lock = Lock()
        self._on_cancel: list[Callable[[], object]] = []

    def hear(self, reasoning: str, text: str) -> None:
        """Called, if it `wants_text`, with all of the answer that is certain so far."""

    def cancel(self) -> None:
        """End the answer as soon as possible."""
        with self._lock:
            self.cancelled, callbacks, self._on_cancel = True, self._on_cancel, []
        for callback in callbacks:
            callback()

    def on_cancel(self, callback: Callable[[], object]) -> None:
        """Have `callback` called once when the answer is cancelled, or now if it already is."""
        with self._lock:
            if not self.cancelled:
                return self._on_cancel.append(callback)
        callback()


@dataclass(frozen=True, eq=False)
class Task:
    """A query that an engine has checked and is ready to answer."""

    query: Query
    listener: Listener | None


@dataclass(frozen=True)
class TokenChoice:
    """A token's text and log-probability, with the likeliest tokens at its place."""

    text: str
    logprob: float
    leaders: Sequence["TokenChoice"] = ()


@dataclass(frozen=True)
class Tokens:
    """An answer as a local model has it."""

    llm: "LanguageModel"
    prompt: "Prompt"
    text: "Text"
    seen: "Observation | None" = None
    """What hooks read while the model wrote it."""
    task: "LocalTask | None" = None
    """Set where refinement may write it again."""
    cache: "Prefix | None" = None


@dataclass(frozen=True)
class Answer:
    """What an engine wrote, or what a caller gave as written."""

    request: Request
    response: Response
    model: str | None = None
    seconds: float = 0.0
    error: Exception | None = None
    """What cut it short. `response` then has the text up to there."""
    tokens: Tokens | None = None
    logprobs: Sequence[TokenChoice] | None = None
    """Of the text, where they were asked for."""
    usage: Mapping[str, Any] | None = None
    """An endpoint's own count of tokens."""


Meanwhile = Callable[[Query], object]
"""Work on a query that an engine lets the caller do while another process writes the answer."""
Prepared = TypeVar("Prepared", bound=Task)


class Engine(Protocol[Prepared]):
    """Writes answers: `GenerateEngine`, `ContinuousEngine` or `EndpointEngine`."""

    @property
    def name(self) -> str:
        """The model that writes."""

    def prepare(self, query: Query, listener: Listener | None = None) -> Prepared:
        """Check a query, raising `InputError` for one that this engine cannot answer."""

    def write(self, tasks: Sequence[Prepared], meanwhile: Meanwhile | None = None) -> list[Answer]:
        """An answer to each task; they all have the same options. A failure is returned as the answer's `error`."""
