"""One row of calibration or evaluation data, whatever layout it came in."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Example:
    """A request, with what is needed to tell whether an answer to it is wrong."""

    source: str
    """The public set's name, or the stem of the user's file."""
    origin: str
    """Where the row is, as `file:line`."""
    messages: tuple[dict[str, Any], ...]
    """OpenAI-style."""
    group: str
    """The normalised passage or question. Rows that share it always fall on the same side of a split."""
    tools: tuple[dict[str, Any], ...] = ()
    """OpenAI-style."""
    references: tuple[str, ...] = ()
    """Right answers; any one will do."""
    incorrect: tuple[str, ...] = ()
    """Known wrong answers, where the set lists them."""
    choices: tuple[str, ...] = ()
    """The options of a multiple-choice question in the order A, B, C; `references` holds the right one."""
    calls: tuple[dict[str, Any], ...] = ()
    """The right tool calls, each `{name: {argument: [accepted values]}}`; "" among them makes the argument optional."""
    answer: str | None = None
    """A ready answer to replay. When None, the model writes its own."""
    answer_message: dict[str, Any] | None = None
    """The ready answer as an OpenAI-style assistant message, where the row gives one. `answer` is then its text."""
    wrong: bool | None = None
    """The given label of `answer`."""
    question: str = ""
    """What is asked, without the passage and instructions that `messages` puts around it."""
    context: str | None = None
    """The passage that the answer should rest on. `messages` already holds it."""
    labeller: str = "reference"
    max_new_tokens: int = 64

    @property
    def digest(self) -> str:
        """Identifies what the model reads, so a row is recognised after it is moved, renamed or relabelled."""
        content = json.dumps([self.messages, self.tools, self.answer_message or self.answer], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]


def user_turn(content: str) -> tuple[dict[str, Any], ...]:
    """The messages of a request that is one prompt."""
    return ({"role": "user", "content": content},)
