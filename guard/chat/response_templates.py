"""Formats that a tokenizer describes itself, in the `response_template` that transformers defines.

They serve a model whose format is not in `answer_syntax.formats`. Those come first, since the parser of
transformers lets a repeated key pass and ends a call at a closing tag inside a string.
"""

import json
from collections.abc import Iterator
from typing import Any

import regex

from guard.enforcement.answer_syntax.call_readers import NamedArguments, Schemas
from guard.enforcement.answer_syntax.formats import CallFormat, ReasoningFormat
from guard.enforcement.answer_syntax.literals import Cursor


def described_reasoning(tokenizer: Any) -> Iterator[ReasoningFormat]:
    """The format of reasoning that the tokenizer describes, if it gives plain tags for it."""
    for name in ("reasoning_content", "reasoning", "thinking"):
        field = _fields(tokenizer).get(name, {})
        opener = field.get("open")
        closer = field.get("close")
        if isinstance(opener, str) and isinstance(closer, str):
            yield ReasoningFormat("its response template", opener.strip(), closer.strip())


def described_calls(tokenizer: Any) -> Iterator[CallFormat]:
    """The format of calls that the tokenizer describes, if any. transformers reads them."""
    field = _fields(tokenizer).get("tool_calls", {})
    opening = _anchor(field, "open")
    if not opening:
        return
    closing = regex.compile(_anchor(field, "close") or r"\Z", regex.DOTALL)

    def read(cursor: Cursor, schemas: Schemas) -> list[NamedArguments]:
        closed = closing.search(cursor.text, cursor.at)
        end = closed.end() if closed else len(cursor.text)
        tools = [{"type": "function", "function": {"name": name, "parameters": schemas[name]}} for name in schemas]
        try:
            found = tokenizer.parse_response(cursor.text[cursor.at : end], prefix="", tools=tools)["tool_calls"]
            functions = [call.get("function", call) for call in (found if isinstance(found, list) else [found])]
        except Exception:  # The parser's errors vary with the template, and quote the answer.
            raise ValueError("it does not fit the model's response template") from None
        cursor.at = end
        return [(function.get("name"), function.get("arguments", {})) for function in functions]

    described = json.dumps(field, ensure_ascii=False).replace("\\", "")
    marks = tuple(token for token in tokenizer.get_added_vocab() if token in described)
    yield CallFormat("its response template", "", read, pattern=opening, marks=marks)


def _fields(tokenizer: Any) -> dict[str, Any]:
    described = getattr(tokenizer, "response_template", None) or {}
    return dict(described.get("fields", {}))


def _anchor(field: dict[str, Any], side: str) -> str:
    """A field's `open` or `close` as a regular expression."""
    literals = field.get(side) or []
    if isinstance(literals, str):
        literals = [literals]
    return field.get(f"{side}_pattern") or "|".join(map(regex.escape, literals))
