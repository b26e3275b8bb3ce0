import openai
import pytest
import torch
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from prometheus_client.parser import text_string_to_metric_families

from tests.guarded import policy_file, tiny_guard
from tests.runtime.comparing import inputs
from tests.serve.calls import TOOLS, call, streamed, whole
from tests.serve.running import parrot, script, serving

both_ways = pytest.mark.parametrize("ask", [whole, streamed])
HELLO = [{"role": "user", "content": "hello"}]


@both_ways
def test_a_reply_is_the_guards_answer_with_its_record_and_usage(served, ask):
    expected = served.guard.chat("hello", max_new_tokens=12)
    completion = ask(served, "hello", max_completion_tokens=12, user="u1", extra_body={"conversation_id": "c1"})
    assert (completion.choices[0].message.content, completion.choices[0].finish_reason) == (expected.text, "length")
    prompt = expected.evidence.response.prompt_tokens
    assert (completion.usage.prompt_tokens, completion.usage.total_tokens) == (prompt, prompt + 12)
    record = served.guard.store.record(completion.id)
    assert completion.guard == {"record_id": completion.id, "decision": record.decision.model_dump(mode="json")}
    assert (record.evidence.request.metadata, record.evidence.request.conversation_id) == ({"user": "u1"}, "c1")


def test_replies_fit_the_official_schemas(served):
    body = {"messages": [{"role": "user", "content": f"say Hi {call('search')}"}], "tools": TOOLS, "logprobs": True}
    ChatCompletion.model_validate(served.http.post("chat/completions", json=body).json(), strict=True)
    *events, done, _ = served.http.post("chat/completions", json=body | {"stream": True}).text.split("\n\n")
    chunks = [ChatCompletionChunk.model_validate_json(event.removeprefix("data: "), strict=True) for event in events]
    *pieces, of_call, of_end = [chunk.choices[0].delta.content for chunk in chunks]
    assert ("".join(pieces), of_call, of_end, done) == ("Hi", None, None, "data: [DONE]")


@both_ways
def test_a_stop_string_ends_the_text_and_its_log_probabilities(served, ask):
    reply = ask(served, "say é the END two", stop=["END", "zz"], logprobs=True).choices[0]
    assert (reply.message.content, reply.finish_reason) == ("é the ", "stop")
    assert [token.token for token in reply.logprobs.content][2:] == [" the", " "]


@both_ways
def test_n_answers_differ_repeat_under_a_seed_and_have_a_record_each(served, ask):
    first, again = (ask(served, "hello", n=3, seed=5, max_tokens=8) for _ in range(2))
    texts = [reply.message.content for reply in first.choices]
    assert (texts, len(set(texts))) == ([reply.message.content for reply in again.choices], 3)
    assert [
        served.guard.store.record(reply.guard["record_id"]).evidence.response.text for reply in first.choices
    ] == texts


@both_ways
def test_log_probabilities_are_the_models_own_before_any_bias(served, ask):
    token = served.guard.tokenizer.convert_tokens_to_ids("Ġcat")
    reply = ask(served, "hello", max_tokens=2, logprobs=True, top_logprobs=3, logit_bias={token: 100}).choices[0]
    with torch.no_grad():
        expected = served.guard.model(**inputs(served.guard, "hello")).logits[0, -1].log_softmax(0)
    first = reply.logprobs.content[0]
    assert (reply.message.content, first.token, bytes(first.bytes)) == (" cat cat", " cat", b" cat")
    found = [each.logprob for each in (first, *first.top_logprobs)]
    assert found == pytest.approx([expected[token].item(), *expected.topk(3).values.tolist()], abs=1e-4)


@pytest.mark.parametrize(
    ("choice", "liked", "name"),
    [
        ("required", "d", "delete_file"),
        ("required", "sa", "search"),
        ({"type": "function", "function": {"name": "send_email"}}, "d", "send_email"),
    ],
)
def test_tool_choice_makes_the_answer_open_a_call_to_an_offered_tool(served, choice, liked, name):
    opening = f'<tool_call>[{{"name": "{name}", "arguments":'
    bias = dict.fromkeys(served.guard.tokenizer.convert_tokens_to_ids(list(liked)), 100)
    completion = served.chat("hello", tools=TOOLS, tool_choice=choice, logit_bias=bias, max_tokens=len(opening))
    assert served.guard.store.record(completion.id).evidence.response.raw == opening
    assert (completion.choices[0].finish_reason, completion.choices[0].message.tool_calls) == ("content_filter", None)


def test_a_forced_call_ends_the_answer(served):
    written = '<tool_call>[{"name": "search", "arguments": {}}]</tool_call> It found nothing.'
    reply = served.chat(f"say {written}", tools=TOOLS, tool_choice="required").choices[0]
    assert (reply.finish_reason, reply.message.content, len(reply.message.tool_calls)) == ("tool_calls", None, 1)


def test_under_tool_choice_none_no_call_is_released(served):
    assert served.chat(f"say {call('search')}", tools=TOOLS, tool_choice="none").choices[0].message.tool_calls is None


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"response_format": {"type": "grammar"}}, "response_format"),
        ({"response_format": {"type": "json_schema"}}, "response_format"),
        ({"mirostat": 1}, "mirostat"),
        ({"modalities": ["text", "audio"]}, "modalities"),
        ({"tools": TOOLS, "tool_choice": {"type": "allowed_tools"}}, "allowed_tools"),
        ({"stream_options": {"other": 1}}, "stream_options.other"),
        ({"temperature": 3}, "temperature"),
        ({"max_tokens": "5"}, "max_tokens"),
        ({"max_tokens": 2040}, "max_tokens"),
        ({"n": 9}, "n:"),
        ({"stop": [""]}, "stop"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"logit_bias": {"384": 1}}, "logit_bias"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "other"}}}, "tool_choice"),
        ({"tools": [{"type": "custom", "custom": {"name": "x"}}]}, "function"),
        ({"messages": []}, "message"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "image_url"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(served, given, named):
    with pytest.raises(openai.BadRequestError) as refused:
        served.chat(extra_body=given)
    assert named in refused.value.body["message"]
    assert (refused.value.type, set(refused.value.body)) == (
        "invalid_request_error",
        {"message", "type", "param", "code"},
    )


def test_nulls_and_values_that_change_nothing_are_accepted(served):
    given = {"audio": None, "tools": None, "parallel_tool_calls": True, "response_format": {"type": "text"}}
    assert served.chat("say ok", extra_body=given).choices[0].message.content == "ok"


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 99_999, b'{"messages": [1]}', b'{"\\ud800": 1}'])
def test_a_malformed_body_gets_an_error_in_the_same_shape(served, body):
    response = served.http.post("chat/completions", content=body)
    assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")


def test_models_health_and_metrics(served):
    assert [model.id for model in served.client.models.list()] == [served.client.models.retrieve(served.model).id]
    with pytest.raises(openai.NotFoundError, match=served.model):
        served.client.chat.completions.create(model="other", messages=HELLO)
    root = served.url.removesuffix("/v1")
    assert served.http.get(f"{root}/health").json() == {"status": "ok"}
    assert served.http.get(f"{root}/chat").json()["error"]["code"] == "unknown_url"

    def counted():
        families = text_string_to_metric_families(served.http.get(f"{root}/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == "guard_tokens_total"]
        return sum(sample.value for sample in samples)

    before = counted()
    used = served.chat(max_tokens=3).usage.total_tokens
    assert counted() == before + used


@both_ways
def test_a_policys_own_reply_and_its_redaction_reach_the_client(tmp_path, ask):
    rules = """rules:
  - {name: card, action: redact, when: checks.card_number.flagged}
  - {name: rival, action: block, when: response.text.contains("Acme"), blocked_reply: Please ask our staff.}
"""
    guard = tiny_guard(policy=policy_file(tmp_path, rules), store=tmp_path / "audit.db", signals=False)
    with serving(script(guard, parrot)) as served:
        blocked = ask(served, "say Try Acme.").choices[0]
        redacted = ask(served, "say Card 4111 1111 1111 1111.", logprobs=True).choices[0]
    assert (blocked.message.content, blocked.finish_reason) == ("Please ask our staff.", "content_filter")
    assert (redacted.message.content, redacted.logprobs) == ("Card [redacted].", None)
