"""Readers for the inside of a tool call. `guard.enforcement.answer_syntax.formats` says which family uses which.

A reader starts just after the mark that opens a call, moves the cursor past what it reads, and returns each call's
name and arguments. It raises `ValueError` when the text has no single reading.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from guard.enforcement.answer_syntax.literals import STRICT_JSON, Cursor, typed_value, unique_keys

Schemas = Mapping[str, Any]
"""The JSON Schema of each offered tool's arguments, by the tool's name."""
NamedArguments = tuple[Any, Any]
CallReader = Callable[[Cursor, Schemas], list[NamedArguments]]

NAME = r"[\w.:/-]+"
"""A tool's name, in the formats that do not quote it."""

_ARGUMENT_KEYS = ("arguments", "parameters", "args")


def json_calls(cursor: Cursor, _schemas: Schemas) -> list[NamedArguments]:
    """Read `{"name": ..., "arguments": ...}`: one, a list, or several in a row, as in Llama's `{...}; {...}`."""
    first = cursor.json()
    calls = first if isinstance(first, list) else [first]
    while cursor.take(r'[;,]?\s*(?=\{\s*"(?:name|type)"\s*:\s*"[^"]*"\s*,\s*"(?:name|arguments|parameters)")'):
        calls.append(cursor.json())
    cursor.take(";")
    if not calls:
        raise ValueError("the list of calls is empty")
    return [_named_arguments(call) for call in calls]


def _named_arguments(call: Any) -> NamedArguments:
    if not isinstance(call, dict):
        raise ValueError("expected an object with a name and arguments")
    keys = [key for key in call if key not in ("name", "id", "type")]
    if len(keys) > 1 or not set(keys) <= set(_ARGUMENT_KEYS):
        raise ValueError("a call has keys other than its name and arguments")
    return call.get("name"), call[keys[0]] if keys else {}


def python_calls(cursor: Cursor, _schemas: Schemas) -> list[NamedArguments]:
    """Read `name(key=value)`: a list in brackets, or one on each line."""

    def argument() -> tuple[str, Any]:
        key = cursor.expect(r"([^\s=,()'\"]+)\s*=", "an argument with a name")[1]
        return key, cursor.literal()

    def call() -> NamedArguments:
        name = cursor.expect(rf"({NAME})\(", "a tool's name")[1]
        return name, unique_keys(cursor.items(argument, r"\)"))

    if cursor.take(r"\["):
        return cursor.items(call, r"\]")
    calls = [call()]
    while cursor.peek(rf"{NAME}\("):
        calls.append(call())
    return calls


@dataclass(frozen=True)
class Headed:
    """Reads calls that give the tool's name in a header, and then the arguments as one object."""

    header: str
    """A regular expression with the group `name`."""
    footer: str = ""
    arguments: Callable[[Cursor], Any] = Cursor.json
    repeats: bool = False
    """Whether one pair of marks may hold several calls."""

    def __call__(self, cursor: Cursor, _schemas: Schemas) -> list[NamedArguments]:
        calls: list[NamedArguments] = []
        while not calls or (self.repeats and cursor.peek(self.header)):
            name = cursor.expect(self.header, "a tool's name")["name"]
            calls.append((name, self.arguments(cursor)))
            if self.footer:
                cursor.expect(self.footer, "the end of the call")
        return calls


@dataclass(frozen=True)
class Markup:
    """Reads calls that put each argument between tags, with no quotes and no escapes."""

    header: str
    """A regular expression with the group `name`."""
    key: str
    """A regular expression for all before a value, with the group `key`. A group `string` says whether it is text."""
    value_closer: str
    footer: str
    """A regular expression for the end of a call."""
    padding: str = ""
    """A regular expression for what the format puts before `value_closer`, which is no part of the value."""
    cdata: bool = False
    repeats: bool = False
    """Whether one pair of marks may hold several calls."""

    def __call__(self, cursor: Cursor, schemas: Schemas) -> list[NamedArguments]:
        calls: list[NamedArguments] = []
        while not calls or (self.repeats and cursor.peek(self.header)):
            name = cursor.expect(self.header, "a tool's name")["name"]
            arguments = []
            while not cursor.take(self.footer):
                arguments.append(self._argument(cursor, schemas.get(name, {})))
            calls.append((name, unique_keys(arguments)))
        self._require_no_loose_end(cursor)
        return calls

    def _argument(self, cursor: Cursor, schema: Any) -> tuple[str, Any]:
        opened = cursor.expect(self.key, "an argument or the end of the call")
        text = self._value(cursor, schema)
        is_text = opened.groupdict().get("string")
        if is_text is None:
            return opened["key"], typed_value(text, opened["key"], schema)
        return opened["key"], text if is_text == "true" else STRICT_JSON.decode(text)

    def _value(self, cursor: Cursor, schema: Any) -> str:
        """A value ends at the first closing tag that another argument or the end of the call follows."""
        ending = rf"{self.padding}{re.escape(self.value_closer)}(?=\s*(?:{self.key}|{self.footer}))"
        wrapped = cursor.take(rf"<!\[CDATA\[(.*?)\]\]>{ending}") if self.cdata else None
        if wrapped:
            return wrapped[1]
        end = re.compile(ending).search(cursor.text, cursor.at)
        if not end:
            raise ValueError("an argument is not closed")
        text = cursor.text[cursor.at : end.start()]
        known = schema.get("properties")
        if isinstance(known, dict) and any(inner["key"] in known for inner in re.finditer(self.key, text)):
            raise ValueError("an argument opens inside another")
        cursor.at = end.end()
        return text

    def _require_no_loose_end(self, cursor: Cursor) -> None:
        """A closing tag that nothing opened shows that a value held the marks which seemed to end the call."""
        closer = cursor.text.find(self.value_closer, cursor.at)
        if closer >= 0 and not re.compile(self.key).search(cursor.text, cursor.at, closer):
            raise ValueError("an argument holds the marks that end a call")
