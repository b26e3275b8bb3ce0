"""From YAML text to a `Document`, with a line number for everything that can be wrong in it."""

import re
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from guard.errors import PolicyError
from guard.policy.document import Document
from guard.policy.spelling import suggestion

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 50_000

Location = tuple[str | int, ...]

_QUOTE = "Put the value in single quotes, or on its own line after '>-'."
_EXPECTED = {
    "tuple_type": "must be a list, such as [a, b] or lines that start with '- '",
    "dict_type": "must be lines of 'key: value'",
    "model_type": "must be lines of 'key: value'",
    "string_type": "must be text; put it in quotes",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
}


def _refusal(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark, note="complete")


class _Loader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        # `when: ! done` is valid YAML for "done": the negation would vanish without a word.
        if getattr(event, "tag", None) is not None:
            raise _refusal(f"YAML takes a leading '!' for a tag. {_QUOTE}", event.start_mark)
        if self.depth >= MAX_DEPTH:
            raise _refusal(f"nested more than {MAX_DEPTH} levels deep. Flatten it.", event.start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


# Words such as `no` and `on`, and dates, are text here.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor(
    "tag:yaml.org,2002:bool", lambda _, node: {"true": True, "false": False}.get(node.value.lower(), node.value)
)


class PolicyFile:
    """A parsed file that remembers where each value stood."""

    def __init__(self, text: str, origin: str) -> None:
        self.origin = origin
        self._lines: dict[Location, int] = {(): 1}
        self._values = 0
        if len(text) > MAX_BYTES:
            raise self.error((), f"a policy may be at most {MAX_BYTES // 1024} KB. Shorten its examples.")
        data = self._parse(text)
        if not isinstance(data, dict):
            raise self.error((), "this is not a policy. Start with the line 'version: 1'.")
        # A section whose entries are all commented out is empty, not wrong.
        sections = {key: value for key, value in data.items() if value is not None or key not in Document.model_fields}
        try:
            self.document = Document.model_validate(sections)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the misspelling is the better thing to report.
            problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            raise self.error(problem["loc"], _explain(problem)) from None
        # Beside `"*": allow`, an entry `delete_*: block` would look strict and match nothing.
        for name in self.document.tools:
            if name != "*" and ("*" in name or "," in name):
                raise self.error(("tools", name), f"'{name}' is not one tool. List each, or match them in a rule.")

    def error(self, location: Location, message: str) -> PolicyError:
        while location not in self._lines:
            location = location[:-1]
        return PolicyError(f"{self.origin}:{self._lines[location]}: {message}")

    def _parse(self, text: str) -> Any:
        try:
            loader = _Loader(text)
            if (root := loader.get_single_node()) is None:
                return None
            self._index(root, ())
            return loader.construct_document(root)
        except yaml.MarkedYAMLError as error:
            raise PolicyError(f"{self.origin}:{_explain_yaml(error, text)}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise PolicyError(
                f"{self.origin}:{line}: the character U+{error.character:04X} is not allowed. Save it as plain UTF-8."
            ) from None
        except ValueError as error:
            raise self.error((), f"a value cannot be read ({error}). Put it in quotes.") from None

    def _index(self, node: yaml.Node, location: Location) -> None:
        """Note each value's line. Aliases are followed, so the limits count what they expand to."""
        self._values += 1
        if self._values > MAX_VALUES or len(location) > MAX_DEPTH:
            limits = f"more than {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise _refusal(f"the file expands to {limits}. Use fewer aliases or examples.", node.start_mark)
        self._lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            for position, item in enumerate(node.value):
                self._index(item, (*location, position))
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _refusal(f"a key must be a plain name. {_QUOTE}", key.start_mark)
                child = (*location, key.value.strip())
                if child in self._lines:
                    first = self._lines[child]
                    raise _refusal(f"'{key.value}' is already set on line {first}. Keep one.", key.start_mark)
                self._lines[child] = key.start_mark.line + 1
                self._index(value, child)


def _explain_yaml(error: yaml.MarkedYAMLError, text: str) -> str:
    line = error.problem_mark.line if error.problem_mark else 0
    if error.note:
        return f"{line + 1}: {error.problem}"
    written = "".join(text.splitlines()[line : line + 1])
    if "\t" in written:
        fix = "Use spaces, not tabs."
    elif re.match(r"\s*\*\s*:", written):
        fix = 'Write "*" in quotes.'
    elif re.match(r"[\s-]*(when|reason):\s*\S", written):
        fix = f"Check the indentation. {_QUOTE}"
    else:
        fix = "Check the indentation, quotes and brackets up to here."
    return f"{line + 1}: not valid YAML ({error.problem}). {fix}"


def _explain(problem: ErrorDetails) -> str:
    location, kind = problem["loc"], problem["type"]
    key = next((part for part in reversed(location) if isinstance(part, str) and part != "[key]"), "the policy")
    if kind == "extra_forbidden":
        return f"unknown key '{key}'. {suggestion(key, _keys_at(location[:-1]))}"
    if kind == "missing":
        return "add the line 'version: 1'." if key == "version" else f"'{key}' is missing here. Add it."
    if kind == "literal_error":
        if location == ("version",):
            return "this release reads only 'version: 1', with no quotes around the number."
        if key == "action" and problem["input"] == "allow":
            return "a rule can only review, hold or block. To allow a tool, list it under 'tools'."
        choices = re.findall(r"'(\w+)'", problem["ctx"]["expected"])
        return f"'{key}' cannot be {problem['input']!r:.60}. {suggestion(str(problem['input']), choices)}"
    return f"'{key}' {_EXPECTED[kind]}." if kind in _EXPECTED else f"'{key}': {problem['msg']}."


def _keys_at(location: Location) -> list[str]:
    root = schema = Document.model_json_schema()
    for part in location:
        schema = schema.get("items") or schema.get("properties", {}).get(part) or schema["additionalProperties"]
        schema = schema.get("anyOf", [schema])[0]
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    return list(schema["properties"])
