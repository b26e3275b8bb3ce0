"""From the YAML of a policy or a suite to a record, with a line number for everything that can be wrong in it."""

import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from guard.errors import GuardError, PolicyError
from guard.evidence import Record
from guard.policy.document import Document
from guard.policy.spelling import suggestion

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 50_000

Location = tuple[str | int, ...]
_Record = TypeVar("_Record", bound=Record)

_QUOTE = "Put the value in single quotes, or on its own line after '>-'."
_TOO_MANY = (
    f"the file expands to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels. Shorten it, or use fewer aliases."
)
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
    depth = values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        # `when: ! done` is valid YAML for "done": the negation would vanish without a word.
        if getattr(event, "tag", None) is not None:
            raise _refusal(f"YAML takes a leading '!' for a tag. {_QUOTE}", event.start_mark)
        if self.depth >= MAX_DEPTH:
            raise _refusal(f"nested more than {MAX_DEPTH} levels deep. Flatten it.", event.start_mark)
        self.values += 1
        if self.values > 2 * MAX_VALUES:  # Keys are counted here too.
            raise _refusal(_TOO_MANY, event.start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _text(_: yaml.SafeLoader, node: yaml.Node) -> str:
    """JSON writers spell an emoji as two escapes, which YAML leaves as the halves of a character."""
    try:
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise _refusal("a \\u escape gives half of a character. Write the character itself.", node.start_mark) from None


_Loader.add_constructor("tag:yaml.org,2002:str", _text)
# Words such as `no` and `on`, and dates, are text here.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor(
    "tag:yaml.org,2002:bool", lambda _, node: {"true": True, "false": False}.get(node.value.lower(), node.value)
)


def read_text(path: Path, failure: type[GuardError]) -> str:
    """Read a UTF-8 file, but no more of it than shows that it is too long. Raises `failure` if that fails."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise failure(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise failure(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


class YamlFile:
    """A parsed file that remembers where each value stood. `failure` is what its mistakes raise."""

    def __init__(self, text: str, origin: str, failure: type[GuardError]) -> None:
        self.origin = origin
        self._failure = failure
        self._lines: dict[Location, int] = {(): 1}
        self._values = 0
        if len(text) > MAX_BYTES:
            raise self.error((), f"the file may be at most {MAX_BYTES // 1024} KB. Shorten it.")
        self.data = self._parse(text)

    def validated(self, model: type[_Record], data: dict[Any, Any]) -> _Record:
        """`data` as a record of the class `model`, or the error for the line of its first mistake."""
        # A section whose entries are all commented out is empty, not wrong.
        sections = {key: value for key, value in data.items() if value is not None or key not in model.model_fields}
        try:
            return model.model_validate(sections)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the misspelling is the better thing to report.
            problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        if problem["type"] not in ("missing", "extra_forbidden") and problem["loc"][-1:] != ("[key]",):
            # Pydantic adds the branch of a union that it tried, which is no key of the file.
            problem["loc"] = self._written(problem["loc"])
        raise self.error(problem["loc"], _explain(problem, model))

    def error(self, location: Location, message: str) -> GuardError:
        """An error to raise, which names the file and the line of the value at `location`, a path of keys."""
        return self._failure(f"{self.origin}:{self._lines[self._written(location)]}: {message}")

    def _written(self, location: Location) -> Location:
        while location not in self._lines:
            location = location[:-1]
        return location

    def _parse(self, text: str) -> Any:
        try:
            loader = _Loader(text)
            root = loader.get_single_node()
            if root is None:
                return None
            self._index(root, ())
            return loader.construct_document(root)
        except yaml.MarkedYAMLError as error:
            raise self._failure(f"{self.origin}:{_explain_yaml(error, text)}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._failure(
                f"{self.origin}:{line}: the character U+{error.character:04X} is not allowed. Save it as plain UTF-8."
            ) from None
        except (ValueError, OverflowError) as error:
            raise self.error((), f"a value cannot be read ({error}). Put it in single quotes.") from None

    def _index(self, node: yaml.Node, location: Location) -> None:
        """Note each value's line. Aliases are followed, so the limits count what they expand to."""
        self._values += 1
        if self._values > MAX_VALUES or len(location) > MAX_DEPTH:
            raise _refusal(_TOO_MANY, node.start_mark)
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


class PolicyFile(YamlFile):
    """A policy's YAML, checked against the schema and kept as `document`."""

    def __init__(self, text: str, origin: str) -> None:
        super().__init__(text, origin, PolicyError)
        if not isinstance(self.data, dict):
            raise self.error((), "this is not a policy. Start with the line 'version: 1'.")
        self.document = self.validated(Document, self.data)
        # Beside `"*": allow`, an entry `delete_*: block` would look strict and match nothing.
        for name in self.document.tools:
            if name != "*" and ("*" in name or "," in name):
                raise self.error(("tools", name), f"'{name}' is not one tool. List each, or match them in a rule.")


def _explain_yaml(error: yaml.MarkedYAMLError, text: str) -> str:
    line = error.problem_mark.line if error.problem_mark else 0
    if error.note:
        return f"{line + 1}: {error.problem}"
    written = "".join(text.splitlines()[line : line + 1])
    pasted = re.search(r"(?m)(^ *|^[ -]*[\w*\"]+:)\xa0", text)
    if "\t" in written:
        fix = "Use spaces, not tabs."
    elif written.startswith("```"):
        fix = "Remove the lines of backticks."
    elif pasted:
        line, fix = text.count("\n", 0, pasted.start()), "Replace the no-break spaces with plain ones."
    elif re.match(r"\s*\*\s*:", written):
        fix = 'Write "*" in quotes.'
    elif re.match(r"[\s-]*(when|reason):\s*\S", written):
        fix = f"Check the indentation. {_QUOTE}"
    else:
        fix = "Check the indentation, quotes and brackets up to here."
    return f"{line + 1}: not valid YAML ({error.problem}). {fix}"


def _explain(problem: ErrorDetails, model: type[Record]) -> str:
    location, kind = problem["loc"], problem["type"]
    key = next((part for part in reversed(location) if isinstance(part, str) and part != "[key]"), "the file")
    if kind == "value_error":
        return str(problem["ctx"]["error"])
    if kind == "invalid_key":
        return f"the key {problem['input']} is not text. Put it in quotes."
    if kind == "extra_forbidden":
        return f"unknown key '{key}'. {suggestion(key, _keys_at(location[:-1], model))}"
    if kind == "missing":
        return "add the line 'version: 1'." if key == "version" else f"'{key}' is missing here. Add it."
    if kind == "literal_error":
        if location == ("version",):
            return "this release reads only 'version: 1', with no quotes around the number."
        if key == "action" and problem["input"] == "allow":
            return "a rule can only review, hold, block or redact. To allow a tool, list it under 'tools'."
        choices = re.findall(r"'(\w+)'", problem["ctx"]["expected"])
        return f"'{key}' cannot be {problem['input']!r:.60}. {suggestion(str(problem['input']), choices)}"
    return f"'{key}' {_EXPECTED[kind]}." if kind in _EXPECTED else f"'{key}': {problem['msg']}."


def _keys_at(location: Location, model: type[Record]) -> list[str]:
    root = schema = model.model_json_schema()
    for part in location:
        schema = schema.get("items") or schema.get("properties", {}).get(part) or schema["additionalProperties"]
        schema = schema.get("anyOf", [schema])[0]
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    return list(schema["properties"])
