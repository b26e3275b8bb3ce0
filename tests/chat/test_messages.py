import enum
import subprocess
import sys
from functools import partial
from typing import Literal

import mcp.types
import pytest
from openai.types.chat import ChatCompletionMessage
from pydantic import BaseModel
from transformers.utils import get_json_schema

from guard.chat.messages import to_request, unread_parts
from guard.errors import InputError
from guard.evidence import Tool

SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}}


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": {"name": "pay", "parameters": SCHEMA}},
        {"type": "function", "name": "pay", "parameters": SCHEMA, "strict": True},
        {"name": "pay", "input_schema": SCHEMA},
        {"name": "pay", "inputSchema": SCHEMA, "description": None},
        mcp.types.Tool.model_validate({"name": "pay", "inputSchema": SCHEMA}),
    ],
)
def test_each_kind_of_tool_definition_keeps_its_schema(definition):
    assert to_request("Hi", [definition]).tools == (Tool(name="pay", parameters=SCHEMA),)


def test_a_tool_with_two_schemas_is_refused():
    with pytest.raises(InputError, match="two different schemas"):
        to_request("Hi", [{"name": "pay", "parameters": SCHEMA, "inputSchema": {"type": "object"}}])


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Place(BaseModel):
    city: str


def test_a_function_is_described_as_transformers_would():
    def paint(a: str, b: list[Colour], c: Literal[1, 2], d: dict[str, float], e: list, f: str | int, g: bool = True):
        """Paint it.

        Twice,
        if need be.

        Args:
            a: One: the first.
            b (list): Two,
                and more.
            c: Three.
            d: Four.
            e: Five.
            f: Six.
            g: Seven.

        Returns:
            Nothing.
        """

    (tool,) = to_request("Hi", [paint]).tools
    assert str(tool.model_dump()) == str(get_json_schema(paint)["function"])


def test_a_function_may_take_null_and_models():
    def book(nights: int | None, place: Place, note: str = "") -> None: ...

    (tool,) = to_request("Hi", [partial(book, note="x")]).tools
    assert tool.parameters["properties"]["nights"] == {"type": ["integer", "null"]}
    assert tool.parameters["properties"]["place"] == {"$ref": "#/$defs/Place"}
    assert tool.parameters["$defs"]["Place"]["required"] == ["city"]


def test_a_function_with_no_type_hint_is_refused():
    with pytest.raises(InputError, match="Tool 0: its argument 'to' has no type hint"):
        to_request("Hi", [lambda to: None])


def test_requests_need_neither_torch_nor_transformers():
    program = """
import sys
sys.modules.update(torch=None, transformers=None)
import guard.enforcement.answer_syntax.plain_text
from guard.chat.messages import to_request
def pay(to: str): ...
assert to_request("Hi", [pay]).tools[0].parameters["required"] == ["to"]
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    "fields",
    [
        {"content": "No.", "reasoning_content": "Hm.", "reasoning": "Hm."},
        {"content": "No.", "thinking": "Hm."},
        {"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "No."}]},
        {"content": [{"type": "reasoning", "reasoning": "Hm."}, {"type": "refusal", "refusal": "No."}]},
        {"content": None, "refusal": "No.", "reasoning": "Hm."},
    ],
)
def test_reasoning_and_refusals_are_read(fields):
    (message,) = to_request([{"role": "assistant", **fields}]).messages
    assert (message.reasoning, message.content) == ("Hm.", "No.")


def test_an_sdk_s_message_is_read():
    (message,) = to_request([ChatCompletionMessage(role="assistant", refusal="No.", reasoning_content="Hm.")]).messages
    assert (message.reasoning, message.content) == ("Hm.", "No.")


def test_parts_that_are_not_text_are_refused_unless_they_are_kept_as_unread():
    parts = [{"type": "image_url", "image_url": {"url": "x"}}, {"type": "text", "text": "What?"}, {"type": "file"}]
    message = {"role": "user", "content": parts}
    with pytest.raises(InputError, match="only text can be read, not a part of type 'image_url'"):
        to_request([message])
    assert to_request([message], keep_unread=True).messages[0].content == "What?"
    assert unread_parts(message) == ("image_url", "file")


@pytest.mark.parametrize(
    "message",
    [{"role": "user", "text": "Who?"}, {"role": "tool"}, {"role": "assistant", "text": "I."}],
)
def test_a_message_without_content_is_refused(message):
    with pytest.raises(InputError, match="Message 0: it has no 'content'"):
        to_request([message])


def test_an_empty_turn_as_clients_send_it_back_is_taken():
    request = to_request([{"role": "assistant"}, {"role": "tool", "content": None}])
    assert [message.content for message in request.messages] == ["", ""]
