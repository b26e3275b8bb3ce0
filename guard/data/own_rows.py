"""Users' own rows: a request, and either references or a ready answer with its label."""

import ast
import json
import re
from decimal import Decimal
from typing import Any, get_args

from guard.data.examples import Example, user_turn
from guard.data.function_calls import accepted_call
from guard.data.labellers import require_labellable
from guard.data.prompts import with_context
from guard.data.rows import FileRow
from guard.data.splits import group_of
from guard.enforcement.bounds import MAX_CALL_NESTING, require_bounded
from guard.evidence import Role

_LABELS = dict.fromkeys(("wrong", "incorrect", "hallucinated", "hallucination", "unfaithful", "fail"), True)
_LABELS |= dict.fromkeys(("right", "correct", "faithful", "factual", "pass"), False)
_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True) | dict.fromkeys(("false", "no", "n", "0", "0.0"), False)
_YES_MEANS_WRONG = {"wrong": True, "is_wrong": True, "hallucinated": True, "correct": False, "is_correct": False}
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""

COLUMNS = ("prompt", "question", "messages", "reference", "references", "answer", "label", "context", *_YES_MEANS_WRONG)


def own_example(row: FileRow, source: str) -> Example:
    """The example in one of a user's rows. `source` names the file that it came from."""
    context = _context(row)
    messages, question = _request(row, context)
    references, calls = _references(row)
    answer, answer_message = _ready_answer(row)
    wrong = _label(row)
    if wrong is not None and answer is None:
        raise row.error("the row has a label and no `answer`. Add the answer that was labelled, or remove the label.")
    choices = tuple(row.as_text("choices", choice) for choice in _several(row, "choices"))
    usual = "given" if wrong is not None else "tool_call" if calls else "choice" if choices else "reference"
    example = Example(
        source=source,
        origin=row.origin,
        messages=messages,
        group=group_of(row.text("split_group") if row.has("split_group") else context or question),
        tools=tuple(_objects(row, "tools")),
        references=references,
        choices=choices,
        calls=calls,
        answer=answer,
        answer_message=answer_message,
        wrong=wrong,
        question=question,
        context=context,
        labeller=row.text("labeller").lower() if row.has("labeller") else usual,
        max_new_tokens=_token_limit(row),
    )
    require_labellable(example)
    return example


def _context(row: FileRow) -> str | None:
    if not row.has("context"):
        return None
    value = row.fields["context"]
    return "\n\n".join(row.as_text("context", passage) for passage in (value if isinstance(value, list) else [value]))


def _ready_answer(row: FileRow) -> tuple[str | None, dict[str, Any] | None]:
    """Its text, and the whole assistant message where the row gives one."""
    if not row.has("answer"):
        return None, None
    value = row.fields["answer"]
    if row.from_table and value.lstrip().startswith("{"):
        value = _parsed(value)
    if not (isinstance(value, dict) and (value.get("role") == "assistant" or "tool_calls" in value)):
        return row.text("answer"), None
    message = {key: item for key, item in _as_json(row, "answer", value).items() if item is not None}
    message["role"] = "assistant"
    return _content(row, message), message


def _request(row: FileRow, context: str | None) -> tuple[tuple[dict[str, Any], ...], str]:
    """The messages, with the context in place, and the question alone."""
    if not row.has("messages"):
        question = row.text("question" if "question" in row.fields and "prompt" not in row.fields else "prompt")
        return user_turn(question if context and context in question else with_context(question, context)), question
    if row.has("prompt"):
        raise row.error("the row has both `prompt` and `messages`. Keep one.")
    messages = [{key: value for key, value in m.items() if value is not None} for m in _objects(row, "messages")]
    if any(message.get("role") not in (*get_args(Role), "developer") for message in messages):
        raise row.error(f"each of `messages` needs a `role`: {', '.join(get_args(Role))}.")
    texts = [_content(row, message) for message in messages]
    asked = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if not asked or messages[-1]["role"] == "assistant":
        raise row.error("`messages` must hold a user's turn and end before the answer. Put a ready one in `answer`.")
    last = messages[asked[-1]]
    if context and not any(context in text for text in texts):
        if isinstance(last["content"], list):
            last["content"] = [{"type": "text", "text": f"{context}\n\n"}, *last["content"]]
        else:
            last["content"] = with_context(last["content"], context)
    return tuple(messages), texts[asked[-1]]


def _content(row: FileRow, message: dict[str, Any]) -> str:
    content = message.get("content", "" if message["role"] == "assistant" else None)
    parts = content if isinstance(content, list) else [{"text": content}]
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in parts):
        raise row.error("each of `messages` needs a `content` that is text, or a list of text parts.")
    return "".join(str(part["text"]) for part in parts)


def _objects(row: FileRow, name: str) -> list[dict[str, Any]]:
    """A list of objects, which a table holds as JSON in a cell, or as pandas prints it."""
    if not row.has(name):
        return []
    value = _parsed(row.fields[name]) if isinstance(row.fields[name], str) else row.fields[name]
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise row.error(f"`{name}` must be a JSON list of objects in OpenAI's format.")
    return list(_as_json(row, name, value))


def _as_json(row: FileRow, name: str, value: object) -> Any:
    """Fractions become floats, and what only Parquet has, such as a date, becomes text."""
    require_bounded(value, f"{row.origin}: `{name}`", MAX_CALL_NESTING)
    return json.loads(json.dumps(value, default=lambda item: float(item) if isinstance(item, Decimal) else str(item)))


def _parsed(cell: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        try:
            return json.loads(json.dumps(parse(cell.strip())))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _several(row: FileRow, name: str) -> list[Any]:
    """One value or a list. A cell is a list only if it is quoted strings in brackets, so "[1, 2]" stays an answer."""
    if not row.has(name):
        return []
    value = row.fields[name]
    # NumPy prints a list without commas, which Python would read as one joined string.
    if row.from_table and re.fullmatch(rf"\[(?:\s*(?:{_QUOTED}),?)*\s*\]", value.strip()):
        value = [_parsed(item) or item[1:-1] for item in re.findall(_QUOTED, value)]
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None and str(item).strip()]


def _references(row: FileRow) -> tuple[tuple[str, ...], tuple[dict[str, Any], ...]]:
    """Right answers as text, and as tool calls."""
    names = [name for name in row.fields if re.fullmatch(r"references?_?\d*", name)]
    found = [item for name in names for item in _several(row, name)]
    if row.has("tools") and len(found) == 1 and isinstance(found[0], str):
        parsed = _parsed(found[0])
        if isinstance(parsed, dict) or (isinstance(parsed, list) and parsed and isinstance(parsed[0], dict)):
            found = parsed if isinstance(parsed, list) else [parsed]
    if not (row.has("tools") and any(isinstance(item, dict) for item in found)):
        return tuple(dict.fromkeys(row.as_text("reference", item) for item in found)), ()
    calls = []
    for item in found:
        call = item.get("function", item) if isinstance(item, dict) else None
        arguments = call.get("arguments", {}) if isinstance(call, dict) and "name" in call else None
        arguments = _parsed(arguments) if isinstance(arguments, str) else arguments
        if call is None or not isinstance(arguments, dict):
            raise row.error('a reference call must look like {"name": "search", "arguments": {"query": "..."}}.')
        calls.append(accepted_call(call["name"], _as_json(row, "reference", arguments)))
    return (), tuple(calls)


def _label(row: FileRow) -> bool | None:
    verdicts = set()
    if row.has("label"):
        label = row.text("label")
        if label.lower() in _TRUTH:
            raise row.error(
                f"the label {label!r} could mean right or wrong. "
                "Rename the column to `wrong` or `correct`, whichever it says, or write right and wrong in it."
            )
        if label.lower() not in _LABELS:
            raise row.error(f"the label {label[:40]!r} is not one of {', '.join(_LABELS)}.")
        verdicts.add(_LABELS[label.lower()])
    for name in filter(row.has, _YES_MEANS_WRONG):
        value = row.text(name)
        if value.lower() not in _TRUTH:
            raise row.error(f"`{name}` must be true or false, yes or no, or 1 or 0, and is {value[:40]!r}.")
        verdicts.add(_TRUTH[value.lower()] == _YES_MEANS_WRONG[name])
    if len(verdicts) > 1:
        raise row.error("the row's label columns disagree. Keep one.")
    return verdicts.pop() if verdicts else None


def _token_limit(row: FileRow) -> int:
    if not row.has("max_new_tokens"):
        return Example.max_new_tokens
    limit = re.fullmatch(r"([1-9]\d{0,6})(?:\.0)?", row.text("max_new_tokens"))
    if limit:
        return int(limit[1])
    raise row.error(f"`max_new_tokens` must be a whole number above 0, and is {row.text('max_new_tokens')[:40]!r}.")
