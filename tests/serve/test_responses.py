import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.integrations.scripted import reviewing
from tests.serve.calls import TOOLS, call

FUNCTIONS = [{"type": "function", **tool["function"]} for tool in TOOLS]


def whole(served, prompt, **options):
    return served.client.responses.create(model=served.model, input=prompt, **options)


def streamed(served, prompt, **options):
    """The last event's response, once the deltas have been seen to add up to it."""
    events = list(whole(served, prompt, stream=True, **options))
    response = events[-1].response
    for index, item in enumerate(response.output):
        deltas = [event.delta for event in events if event.type.endswith(".delta") and event.output_index == index]
        assert "".join(deltas) == (item.arguments if item.type == "function_call" else item.content[0].text)
    return response


def calls(response):
    return [(item.name, json.loads(item.arguments)) for item in response.output if item.type == "function_call"]


both_ways = pytest.mark.parametrize("ask", [whole, streamed])


@both_ways
def test_a_response_is_the_guards_answer_with_its_record_and_usage(served, ask):
    messages = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "hello"}]
    expected = served.guard.chat(messages, max_new_tokens=12)
    response = ask(served, "hello", instructions="Be kind.", max_output_tokens=12, extra_body={"conversation_id": "c"})
    assert (response.output_text, response.usage.output_tokens) == (expected.text, 12)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert served.guard.store.record(response.id).evidence.request.conversation_id == "c"
    assert response.guard["record_id"] == response.id


@pytest.mark.parametrize("tools", [[], FUNCTIONS[1:2]])
def test_responses_and_events_fit_the_official_schemas(served, tools):
    body = {"input": f"say <think>Hm.</think>Hi {call('search') * len(tools)}", "tools": tools}
    response = Response.model_validate(served.http.post("responses", json=body).json())
    assert [item.type for item in response.output] == ["reasoning", "message", *["function_call"] * len(tools)]
    *events, _ = served.http.post("responses", json=body | {"stream": True}).text.split("\n\n")
    parsed = [TypeAdapter(ResponseStreamEvent).validate_json(event.partition("\ndata: ")[2]) for event in events]
    assert [event.sequence_number for event in parsed] == list(range(len(events)))
    assert [f"event: {event.type}" for event in parsed] == [event.partition("\n")[0] for event in events]
    done = {event.output_index: event.item for event in parsed if event.type == "response.output_item.done"}
    assert done == dict(enumerate(parsed[-1].response.output))
    assert (parsed[0].type, parsed[-1].type) == ("response.created", "response.completed")


@both_ways
def test_the_items_of_an_answer_come_back_as_one_message(served, ask):
    history = [{"role": "user", "content": f"say <think>Hm.</think>Both. {call('search', q=1)}{call('search', q=2)}"}]
    first = ask(served, history[0]["content"], tools=FUNCTIONS)
    ids = [item.call_id for item in first.output if item.type == "function_call"]
    history += [*first.output, *({"type": "function_call_output", "call_id": id_, "output": "say ok"} for id_ in ids)]
    second = ask(served, history, tools=FUNCTIONS)
    _, answer, *results = served.guard.store.record(second.id).evidence.request.messages
    assert (answer.reasoning, answer.content, [each.id for each in answer.tool_calls]) == ("Hm.", "Both.", ids)
    assert [(result.role, result.tool_call_id) for result in results] == [("tool", id_) for id_ in ids]


def test_an_untrusted_mark_is_kept(served):
    parts = [{"type": "input_text", "text": "Read: "}, {"type": "input_text", "text": "page", "untrusted": True}]
    response = whole(served, [{"role": "user", "content": parts}], max_output_tokens=1)
    assert served.guard.store.record(response.id).evidence.request.messages[0].untrusted == ((6, 10),)


@both_ways
@pytest.mark.parametrize(("to", "notice"), [("outsider", "blocked by policy"), ("colleague", "held until")])
def test_a_withheld_call_and_its_reasoning_are_nowhere_in_the_response(served, reviews, ask, to, notice):
    response = ask(served, f"say <think>Mail it.</think>{call('search')}{call('send_email', to=to)}", tools=FUNCTIONS)
    assert (calls(response), response.incomplete_details.reason) == ([("search", {})], "content_filter")
    assert notice in response.output_text
    assert not any(word in json.dumps(response.to_dict()["output"]) for word in (to, "Mail it"))
    if to == "colleague":
        reviews.reject(response.guard["decision"]["review_id"], "reviewer")


@both_ways
def test_a_request_that_waits_gets_the_approved_call_and_can_claim_it(served, ask):
    with reviewing(served.guard.store, "approve"):
        prompt = f"say {call('send_email', to='ada')}"
        response = ask(served, prompt, tools=FUNCTIONS, extra_headers={"Guard-Wait": "30"})
    assert (calls(response), response.incomplete_details) == ([("send_email", {"to": "ada"})], None)
    claim = {"name": "send_email", "arguments": {"to": "ada"}}
    path = f"calls/{response.output[0].call_id}/claim"
    assert [served.http.post(path, json=claim).status_code for _ in range(2)] == [200, 403]


def test_only_the_allowed_tools_are_offered(served):
    choice = {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "send_email"}]}
    response = whole(served, f"say {call('search')}", tools=FUNCTIONS, tool_choice=choice)
    assert (calls(response), response.guard["decision"]["action"]) == ([], "block")


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"previous_response_id": "resp_1"}, "whole conversation"),
        ({"conversation": "conv_1"}, "whole conversation"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "whole conversation"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tool_choice": {"type": "mcp"}}, "mcp"),
        ({"background": True}, "background"),
        ({"include": ["message.output_text.logprobs"]}, "log-probabilities"),
        ({"n": 2}, "n is a parameter"),
        ({"temperature": 3}, "temperature"),
        ({"input": [{"type": "function_call_output"}]}, "call_id"),
        ({"input": [{"role": "user", "content": 5}]}, "format"),
        ({"input": [{"role": "user", "content": [{"type": "input_text", "text": 5}]}]}, "format"),
        ({"input": []}, "nothing to answer"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_the_reason(served, given, said):
    with pytest.raises(openai.BadRequestError, match=said):
        whole(served, "hello", extra_body=given)


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/v1/embeddings", 404, "no GET /v1/embeddings. It has GET /metrics"),
        ("/v1/responses", 405, "POST /v1/responses"),
        ("/models", 404, "base URL"),
        ("/v1/v1/models", 404, "base URL"),
    ],
)
def test_an_unknown_route_is_told_the_truth(served, path, status, said):
    reply = served.http.get(served.url.removesuffix("/v1") + path)
    message = reply.json()["error"]["message"]
    assert (reply.status_code, said in message, "base URL" in message) == (status, True, said == "base URL")
