"""How models write tool calls, and reading them back."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from guard.chat.messages import plain_json, tool_specs
from guard.evidence import Span, Tool, ToolCall
from guard.strings import new_id

_PYTHON_WORDS = {"true": "true", "false": "false", "none": "null"}


def new_call(name: Any, arguments: Any, span: Span) -> ToolCall:
    if isinstance(arguments, str):
        arguments = _strict_json(arguments)
    if not isinstance(name, str) or not name or not isinstance(arguments, dict):
        raise ValueError("a call needs a name and an object of arguments")
    return ToolCall(id=new_id("call"), name=plain_json(name), arguments=plain_json(arguments, "an argument"), span=span)


def malformed_call(reason: str, span: Span) -> ToolCall:
    return ToolCall(id=new_id("call"), name="", span=span, malformed=reason)


def _strict_json(text: str) -> Any:
    """JSON with one reading only: what a rule sees must be what the tool gets."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return dict(pairs)

    def finite(number: str) -> float:
        if float(number) - float(number) != 0:
            raise ValueError("a number is not finite")
        return float(number)

    return json.loads(text, object_pairs_hook=unique, parse_constant=finite, parse_float=finite)


def _json_calls(body: str, _tools: Sequence[Tool]) -> list[tuple[Any, Any]]:
    """One `{"name", "arguments"}` object, or a list of them. Llama says `parameters`."""
    data = _strict_json(body)
    calls = data if isinstance(data, list) else [data]
    if not calls or not all(isinstance(call, dict) for call in calls):
        raise ValueError("expected an object with a name and arguments")
    if any(call.keys() - {"name", "arguments", "parameters", "id", "type"} for call in calls):
        raise ValueError("a call has keys other than its name and arguments")
    return [(call.get("name"), call.get("arguments", call.get("parameters", {}))) for call in calls]


def _tagged_calls(body: str, tools: Sequence[Tool]) -> list[tuple[Any, Any]]:
    """JSON, or the `<function=NAME><parameter=KEY>` markup of Qwen3.5, whose values take their type from the schema."""
    function = re.fullmatch(r"<function=([^>\n]+)>(.*)</function>", body, re.DOTALL)
    if not function:
        return _json_calls(body, tools)
    schema = next((tool.parameters for tool in tools if tool.name == function[1]), {})
    properties = schema.get("properties")
    *parameters, rest = function[2].split("</parameter>")
    arguments: dict[str, Any] = {}
    for written in parameters:
        if not (found := re.fullmatch(r"\s*<parameter=([^>\n]+)>\n?(.*?)\n?", written, re.DOTALL)):
            raise ValueError("there is text between its parameters")
        key, value = found.groups()
        if key in arguments:
            raise ValueError("a key is repeated")
        kinds = _types(properties.get(key) if isinstance(properties, dict) else None, schema)
        is_text = "string" in kinds or not kinds
        arguments[key] = value if is_text else _strict_json(_PYTHON_WORDS.get(value.strip().lower(), value))
    if rest.strip():
        raise ValueError("a parameter is not closed")
    return [(function[1], arguments)]


def _types(schema: Any, root: Any) -> list[Any]:
    """The types that a schema allows, also as pydantic writes an optional value or a nested model."""
    if not isinstance(schema, dict):
        return []
    if kinds := schema.get("type"):
        return kinds if isinstance(kinds, list) else [kinds]
    options = [root.get("$defs", {}).get(str(schema.get("$ref")).removeprefix("#/$defs/"))]
    options += [option for key in ("anyOf", "oneOf") if isinstance(schema.get(key), list) for option in schema[key]]
    return [kind for option in options for kind in _types(option, root)]


def _mistral_calls(body: str, tools: Sequence[Tool]) -> list[tuple[Any, Any]]:
    """A JSON list, or `NAME[ARGS]{...}` in later models."""
    call = re.fullmatch(r"([\w.-]+)(?:\[CALL_ID\]\w+)?\[ARGS\](.*)", body, re.DOTALL)
    return [(call[1], call[2])] if call else _json_calls(body, tools)


@dataclass(frozen=True)
class Syntax:
    """A way of writing calls."""

    opener: str
    pattern: str
    """Matches each call in an answer, finished or not, with its inside as the group `body`."""
    read: Callable[[str, Sequence[Tool]], list[tuple[Any, Any]]]
    markers: tuple[str, ...] = ()
    """Parts of the syntax that a tokenizer may hold as special tokens."""
    bare_json: bool = False
    """Whether an answer that starts with a brace may be a call, without the opener."""

    def parse(self, raw: str, tools: Sequence[Tool], _prompt: str) -> tuple[str, tuple[ToolCall, ...]]:
        """The text around the calls in `raw`, and the calls."""
        pattern = self.pattern
        if self.bare_json and tools:
            pattern = rf'(?:{re.escape(self.opener)}|\A\s*(?=\{{.*"(?:parameters|arguments)"))(?P<body>.*)'
        calls: list[ToolCall] = []
        for match in re.finditer(pattern, raw, re.DOTALL):
            try:
                calls += [new_call(*call, match.span()) for call in self.read(match["body"].strip(), tools)]
            except (ValueError, RecursionError, AttributeError) as error:
                calls.append(malformed_call(getattr(error, "msg", str(error)), match.span()))
        return (re.sub(pattern, "", raw, flags=re.DOTALL).rstrip() if calls else raw), tuple(calls)

    def certain_text(self, raw: str, tools: Sequence[Tool]) -> int:
        """How much of an unfinished answer is text whatever follows, and so can be streamed."""
        if self.bare_json and tools and raw.lstrip()[:1] in ("", "{"):
            return 0
        return len(raw[: before_marker(raw, (self.opener,))].rstrip())


def before_marker(text: str, markers: Sequence[str]) -> int:
    """The length of `text` before any of `markers`, or before an ending that may grow into one."""
    cuts = [text.find(marker) for marker in markers if marker in text]
    cuts += [len(text) - n for marker in markers for n in range(1, len(marker)) if text.endswith(marker[:n])]
    return min(cuts, default=len(text))


TAGGED = Syntax(
    "<tool_call>", r"<tool_call>(?P<body>.*?)(?:</tool_call>|\Z)", _tagged_calls, ("<tool_call>", "</tool_call>")
)
MISTRAL = Syntax(
    "[TOOL_CALLS]",
    r"\[TOOL_CALLS\](?P<body>.*?)(?=\[TOOL_CALLS\]|\Z)",
    _mistral_calls,
    ("[TOOL_CALLS]", "[ARGS]", "[CALL_ID]"),
)
LLAMA = Syntax("<|python_tag|>", r"<\|python_tag\|>(?P<body>.*)", _json_calls, ("<|python_tag|>",), bare_json=True)


class TokenizerSyntax:
    """The syntax that a tokenizer describes in its own `response_template`."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        fields = tokenizer.response_template["fields"]
        opener = fields["tool_calls"].get("open") or []
        self._openers: list[str] = [opener] if isinstance(opener, str) else opener
        self._pattern = fields["tool_calls"].get("open_pattern")
        described = json.dumps(fields["tool_calls"]).replace("\\", "")
        self.markers = tuple(token for token in tokenizer.get_added_vocab() if token in described)

    def _first_call(self, raw: str) -> int | None:
        found = re.search(self._pattern or "|".join(map(re.escape, self._openers)), raw, re.DOTALL)
        return found.start() if found else None

    def parse(self, raw: str, tools: Sequence[Tool], prompt: str) -> tuple[str, tuple[ToolCall, ...]]:
        start = self._first_call(raw)
        if start is None:
            return raw, ()
        span = (start, len(raw))
        try:
            found = self._tokenizer.parse_response(raw, prefix=prompt, tools=tool_specs(tools))["tool_calls"]
            functions = [call.get("function", call) for call in (found if isinstance(found, list) else [found])]
            calls = tuple(new_call(call["name"], call.get("arguments", {}), span) for call in functions)
        except Exception:  # The parser's errors vary with the template, and quote the answer.
            calls = ()
        return raw[:start].rstrip(), calls or (malformed_call("it does not fit the model's response template", span),)

    def certain_text(self, raw: str, tools: Sequence[Tool]) -> int:
        if not self._openers:
            # There is no telling which text may grow into a pattern.
            return 0
        return len(raw[: before_marker(raw, self._openers)].rstrip())
