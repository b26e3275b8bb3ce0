"""Constrained decoding. A model with random weights writes no JSON unless it is made to."""

import json
from enum import Enum
from functools import cache

import openai
import pytest
import torch
from langchain_core.exceptions import OutputParserException
from pydantic import BaseModel, ConfigDict

from evaluations.chat_templates import tokenizer_of
from guard.engines.constraints import Constraint
from guard.engines.local import with_reasoning_effort
from guard.evidence import Message, ToolCall
from guard.integrations.langchain import ChatGuard
from guard.model.language_model import LanguageModel
from guard.runtime.queries import to_query
from tests.chat.families import ONE_OF_EACH_FORMAT
from tests.guarded import tiny_guard
from tests.integrations.scripted import calling
from tests.serve.calls import TOOLS, call, streamed, whole
from tests.tiny import tiny_model

both_ways = pytest.mark.parametrize("ask", [whole, streamed])
WITH_JSON_ARGUMENTS = ["smollm2", "smollm3", "qwen3", "llama3_1", "mistral_nemo", "mistral_medium_3_5", "gptoss"]


class Colour(Enum):
    RED = "red"
    GREEN = "grün"


class Lamp(BaseModel):
    model_config = ConfigDict(extra="forbid")

    colour: Colour
    lit: bool


LAMP = {"colour": "red", "lit": True}
FORMAT = {"type": "json_schema", "json_schema": {"name": "Lamp", "schema": Lamp.model_json_schema(), "strict": True}}
SEARCH = {"type": "function", "function": {"name": "search", "parameters": Lamp.model_json_schema(), "strict": True}}


@both_ways
def test_every_answer_fits_the_schema(served, ask):
    for choice in ask(served, "hello", response_format=FORMAT, n=4, seed=0).choices:
        Lamp.model_validate_json(choice.message.content)
        assert choice.finish_reason == "stop"


def test_json_object_allows_any_object_and_nothing_around_it(served):
    reply = served.chat('say {"a": [1, "b"]} Anything else?', response_format={"type": "json_object"}).choices[0]
    assert (reply.message.content, reply.finish_reason) == ('{"a": [1, "b"]}', "stop")


@pytest.mark.parametrize(
    ("more", "keys"),
    [
        ({}, ["a"]),
        ({"additionalProperties": True}, ["a", "b"]),
        ({"required": ["a", "b"]}, ["a", "b"]),
        ({"allOf": [{"properties": {"b": {"const": 2}}}]}, ["a", "b"]),
    ],
)
def test_keys_that_a_schema_does_not_list_are_written_only_if_it_asks(served, more, keys):
    described = {"name": "x", "schema": {"type": "object", "properties": {"a": {"const": 1}}, **more}}
    reply = served.chat('say {"a": 1, "b": 2}', response_format={"type": "json_schema", "json_schema": described})
    assert list(json.loads(reply.choices[0].message.content)) == keys


@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"prompt_lookup_num_tokens": 3}])
def test_chat_takes_a_pydantic_class_as_the_format(served, options):
    prompts = ['{"colour": "blue"}', "hello"][: 1 if "prompt_lookup_num_tokens" in options else 2]
    for result in served.guard.chat_batch(prompts, response_format=Lamp, **options):
        Lamp.model_validate_json(result.text)


def test_a_keyword_that_cannot_be_held_is_refused_if_strict(served):
    schema = {"type": "array", "uniqueItems": True, "maxItems": 0}
    described = {"name": "x", "schema": schema}
    with pytest.raises(openai.BadRequestError, match="uniqueItems"):
        served.chat(response_format={"type": "json_schema", "json_schema": described | {"strict": True}})
    reply = served.chat(response_format={"type": "json_schema", "json_schema": described})
    assert reply.choices[0].message.content == "[]"


def test_a_strict_tool_gets_valid_arguments_where_another_is_blocked(served):
    loose = {"type": "function", "function": SEARCH["function"] | {"strict": False}}
    prompt = "say " + calling(("search", {"colour": "red", "lit": 1234}))
    assert served.chat(prompt, tools=[loose]).guard["decision"]["action"] == "block"
    for_true = {served.guard.tokenizer.convert_tokens_to_ids("t"): 1}
    (made,) = served.chat(prompt, tools=[SEARCH], logit_bias=for_true).choices[0].message.tool_calls
    assert json.loads(made.function.arguments) == LAMP


@pytest.mark.parametrize(
    "written", [call("search") + call("delete_file"), calling(("search", {}), ("delete_file", {}))]
)
def test_without_parallel_calls_the_answer_ends_with_its_first(served, written):
    completion = served.chat(f"say {written}", tools=TOOLS, parallel_tool_calls=False, logprobs=True)
    reply = completion.choices[0]
    assert (reply.finish_reason, [made.function.name for made in reply.message.tool_calls]) == (
        "tool_calls",
        ["search"],
    )
    assert (reply.logprobs.content, len(completion.guard["decision"]["calls"])) == ([], 1)


def test_langchains_structured_output_needs_no_line_in_the_policy():
    guard = tiny_guard(signals=False)
    assert isinstance(ChatGuard(guard).with_structured_output(Lamp).invoke("hello"), Lamp)
    both = ChatGuard(guard).with_structured_output(Lamp.model_json_schema(), include_raw=True).invoke("hello")
    assert (both["parsed"].keys(), both["parsing_error"]) == (LAMP.keys(), None)
    with pytest.raises(OutputParserException, match="cut off"):
        ChatGuard(guard, max_tokens=5).with_structured_output(Lamp.model_json_schema()).invoke("hello")


@cache
def family(name):
    tokenizer = tokenizer_of(name)
    return LanguageModel(tiny_model(vocab_size=len(tokenizer), max_position_embeddings=16384), tokenizer)


def written(name, wanted, spoil=lambda text: text, **options):
    """The response of a model that wants to write the message `wanted`, spoilt, and else a `t` for `true`."""
    llm, query = family(name), to_query("hello", ["tool"], **options)
    prompt = llm.chat.prompt(query.request, template_options=query.template_options)
    tokens = [*llm.chat.codec.ids(spoil(llm.chat.write_answer(prompt, wanted))), llm.end_token]
    constraint, answer = Constraint(llm, prompt, query, [llm.end_token]), []
    for token in tokens:
        scores = torch.zeros(len(llm.tokenizer))
        scores[llm.chat.codec.ids("t")], scores[token] = 1, 2
        answer.append(int(constraint(torch.tensor(answer, dtype=torch.long), scores).argmax()))
    assert answer[-1] == llm.end_token
    return llm.chat.response(prompt, llm.written(prompt, answer, True), "stop")


def spoilt(text):
    return text.replace("true", "1234")


@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
@pytest.mark.parametrize("thought", ["", "A {lamp}."])
def test_json_comes_after_any_reasoning_in_each_family(name, thought):
    wanted = Message(role="assistant", reasoning=thought, content=json.dumps(LAMP))
    response = written(name, wanted, spoilt, response_format=FORMAT, tools=[SEARCH])
    assert (response.reasoning, json.loads(response.text)) == (thought, LAMP)


@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
@pytest.mark.parametrize("options", [{}, {"response_format": FORMAT}, {"tool_choice": "required"}])
def test_each_family_can_call_and_json_arguments_are_held_to_a_strict_schema(name, options):
    thought = "" if "tool_choice" in options else "A {lamp}."
    wanted = Message(role="assistant", reasoning=thought, tool_calls=(ToolCall(id="", name="search", arguments=LAMP),))
    response = written(name, wanted, spoilt if name in WITH_JSON_ARGUMENTS else str, tools=[SEARCH], **options)
    assert (response.reasoning, [made.arguments for made in response.tool_calls]) == (thought, [LAMP])


def test_a_call_that_is_only_thought_of_is_left_alone():
    thought = spoilt(call("search", **LAMP))
    assert written("qwen3", Message(role="assistant", reasoning=thought), tools=[SEARCH]).reasoning == thought


@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
def test_no_template_refuses_a_level_of_reasoning_effort(name):
    llm, prompts = family(name), {}
    for effort in ("none", "minimal", "low", "medium", "high", "xhigh"):
        query = with_reasoning_effort(llm, to_query("hello", [], reasoning_effort=effort))
        prompts[effort] = llm.chat.prompt(query.request, template_options=query.template_options).text
    if name in ("smollm3", "qwen3", "gptoss", "mistral_medium_3_5"):
        assert prompts["none"] != prompts["high"]
