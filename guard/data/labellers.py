"""Whether an answer is wrong, by the method that its example names."""

from collections.abc import Sequence

from guard.data.examples import Example
from guard.data.matching import states_reference
from guard.evidence import ToolCall


def is_wrong(example: Example, text: str, tool_calls: Sequence[ToolCall] = ()) -> bool:
    """Label one answer to `example`."""
    return not states_reference(text, example.references, example.question)
