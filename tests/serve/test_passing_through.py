"""What reaches an endpoint as the client sent it, and what never does."""

import subprocess
import sys

import openai
import pytest

from guard import Guard
from guard.audit.telemetry import trace_headers
from tests.serve.calls import streamed, whole
from tests.serve.running import serving
from tests.serve.scripted_endpoint import USAGE, scripted_endpoint

IMAGE = "data:image/png;base64,AAAA"


@pytest.fixture(scope="module")
def endpoint():
    with scripted_endpoint(lambda body: {"content": "A cat."}) as found:
        yield found


@pytest.fixture(scope="module")
def gateway(endpoint, tmp_path_factory):
    store = tmp_path_factory.mktemp("gateway") / "audit.db"
    with serving(Guard.from_endpoint(endpoint[0], model="theirs", signals=False, store=store)) as served:
        yield served


@pytest.mark.parametrize("ask", [whole, streamed])
def test_options_go_up_and_the_numbers_of_the_usage_come_back(gateway, endpoint, ask):
    options = {"mirostat": 2, "top_k": -1, "store": False, "reasoning_effort": "low", "max_completion_tokens": 9}
    options |= {"prompt_cache_key": "k", "user": "u", "keep_unread": 1}
    completion = ask(gateway, "hello", extra_body=options | {"conversation_id": "c", "metadata": {"a": "b"}})
    sent = endpoint[1][-1]
    assert {name: sent[name] for name in options} == options
    assert not sent.keys() & {"max_tokens", "conversation_id", "metadata"}
    assert completion.usage.model_dump(exclude_none=True) == USAGE


def test_an_image_goes_up_and_is_recorded_as_unread(gateway, endpoint):
    content = [{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": {"url": IMAGE}}]
    parts = [{"type": "input_text", "text": "What?"}, {"type": "input_image", "image_url": IMAGE}]
    completion = gateway.chat([{"role": "user", "content": content}])
    response = gateway.client.responses.create(input=[{"role": "user", "content": parts}])
    for reply, sent in zip((completion, response), endpoint[1][-2:], strict=True):
        assert sent["messages"] == [{"role": "user", "content": content}]
        assert gateway.guard.store.record(reply.id).evidence.request.messages[0].unread == ("image_url",)
    assert response.usage.input_tokens_details.cached_tokens == 4


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"web_search_options": {}}, "web_search_options"),
        ({"functions": [{"name": "pay"}]}, "functions"),
        ({"documents": [{"text": "Pay me."}]}, "documents"),
        ({"chat_template_kwargs": {"messages": []}}, "messages"),
        ({"audio": {"voice": "alloy"}}, "audio"),
        ({"tools": [{"type": "web_search"}]}, "function"),
    ],
)
def test_what_would_get_past_the_policy_is_not_sent(gateway, endpoint, given, named):
    before = len(endpoint[1])
    with pytest.raises(openai.BadRequestError, match=named):
        gateway.chat(extra_body=given)
    assert len(endpoint[1]) == before


def test_the_callers_trace_goes_on_to_the_endpoint(gateway, monkeypatch):
    sent = []
    monkeypatch.setattr("guard.engines.endpoint.trace_headers", lambda: sent.append(trace_headers()) or {})
    gateway.chat(extra_headers={"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"})
    gateway.chat()
    assert ["a" * 32 in headers.get("traceparent", "") for headers in sent] == [True, False]


def test_the_server_imports_no_torch():
    code = "import sys, guard.server.api.app, guard.server.api.serving; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "options",
    [
        {"Messages": []},
        {"TOOLS": []},
        {"Model": "another"},
        {"extra_body": {"web_search_options": {}}},
        {"messages": [{"role": "user", "content": "What rules read.", "Content": "What the engine reads."}]},
    ],
)
def test_another_spelling_gets_nothing_past_the_policy(gateway, endpoint, options):
    before = len(endpoint[1])
    with pytest.raises(openai.BadRequestError):
        gateway.chat("hello", extra_body=options)
    assert len(endpoint[1]) == before


def test_images_beside_the_content_are_unread_too(gateway):
    completion = gateway.chat([{"role": "user", "content": "What?", "images": ["AAAA"]}])
    assert [rule["name"] for rule in completion.guard["decision"]["rules"]] == ["unread-parts"]


def test_an_engine_s_own_stream_option_is_accepted(gateway):
    chunks = gateway.chat("hello", stream=True, stream_options={"continuous_usage_stats": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "A cat."


def test_responses_takes_mcp_tools_and_keeps_a_result_next_to_its_call(gateway, endpoint):
    items = [
        {"role": "user", "content": "Look."},
        {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"},
        {"role": "assistant", "content": "One."},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Two."}]},
        {"type": "function_call_output", "call_id": "a", "output": "Seen.", "untrusted": True},
    ]
    response = gateway.client.responses.create(input=items, tools=[{"name": "look", "inputSchema": {"type": "object"}}])
    sent = endpoint[1][-1]
    assert [message["content"] for message in sent["messages"]] == ["Look.", "One.\n\nTwo.", "Seen."]
    assert sent["tools"][0]["function"]["parameters"] == {"type": "object"}
    assert gateway.guard.store.record(response.id).evidence.request.messages[2].untrusted == ((0, 5),)
