"""A call in its two forms: as its author wrote it, and with the defaults that its function will get.

Rules, reviewers and the log have the second. The caller gets the first back, because a tool may tell a value that was
left out from one that was passed, as an update of only the given fields does.
"""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any

from pydantic import Field

from guard.enforcement.arguments import Arguments, json_defaults
from guard.enforcement.parameter_types import with_model_defaults
from guard.enforcement.schemas import with_schema_defaults
from guard.evidence import Evidence, Tool, ToolCall

Position = list[int]
"""The way to a value, as its place in each object or list. Keys would not do, since the log may mask them."""


class FunctionTool(Tool):
    """A tool that was offered as a Python function."""

    defaults: Arguments = Field(exclude=True)
    """They stay out of the schema, which the model reads: one may be a key."""


def with_defaults(evidence: Evidence, functions: Mapping[str, Callable[..., Any]]) -> Evidence:
    """`evidence` with the defaults of each call filled in: its function's where that is known, then its schema's."""
    tools = {tool.name: tool for tool in evidence.request.tools} if evidence.request else {}
    filled = {}
    for call in evidence.response.tool_calls:
        if call.malformed is None:
            tool = tools.get(call.name)
            offered_with = tool.defaults if isinstance(tool, FunctionTool) else {}
            defaults = json_defaults(functions[call.name]) if call.name in functions else offered_with
            arguments = call.arguments | {key: value for key, value in defaults.items() if key not in call.arguments}
            arguments = with_model_defaults(functions.get(call.name), arguments)
            filled[call.id] = with_schema_defaults(tool.parameters if tool else {}, arguments)
    return with_arguments(evidence, filled)


def with_arguments(evidence: Evidence, arguments: Mapping[str, Arguments]) -> Evidence:
    """`evidence` with other arguments for the calls of these ids."""
    if not arguments:
        return evidence

    def changed(call: ToolCall) -> ToolCall:
        return call.model_copy(update={"arguments": arguments[call.id]}) if call.id in arguments else call

    response = evidence.response.model_copy(update={"tool_calls": tuple(map(changed, evidence.response.tool_calls))})
    return evidence.model_copy(update={"response": response})


def added_positions(written: Any, filled: Any) -> Iterator[Position]:
    """Where `filled` has a value that `written` lacks."""
    if not isinstance(filled, dict | list) or type(written) is not type(filled):
        return
    for place, key in enumerate(_keys(filled)):
        if isinstance(filled, dict) and key not in written:
            yield [place]
        else:
            yield from ([place, *rest] for rest in added_positions(written[key], filled[key]))


def without_defaults(filled: Arguments, positions: list[Position]) -> Arguments:
    """The reverse of filling in: the arguments as they were written."""
    written = deepcopy(filled)
    for *way, place in sorted(positions, reverse=True):
        parent: Any = written
        for step in way:
            parent = parent[_keys(parent)[step]]
        del parent[_keys(parent)[place]]
    return written


def with_recorded_defaults(given: Arguments, filled: Arguments, positions: list[Position]) -> Arguments:
    """`given` with the recorded default wherever it still leaves one out. Frameworks fill in some and not others."""
    complete = deepcopy(given)
    for *way, place in positions:
        source: Any = filled
        target: Any = complete
        try:
            for step in way:
                key = _keys(source)[step]
                source, target = source[key], target[key]
            key = _keys(source)[place]
            target.setdefault(key, source[key])
        except (LookupError, TypeError, AttributeError):
            return given
    return complete


def _keys(container: Any) -> Any:
    return list(container) if isinstance(container, dict) else range(len(container))
