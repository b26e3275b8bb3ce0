"""Against a real llama.cpp server. `.ci/llama-cpp pytest tests/gateway` installs one."""

import openai
import pytest

from guard import Guard
from tests.gateway.llama_cpp import PROGRAM, llama_server, write_gguf
from tests.guarded import policy_file, random_profile
from tests.serve.calls import streamed, whole
from tests.serve.running import eventually, serving
from tests.tiny import tiny_model, tiny_tokenizer

pytestmark = pytest.mark.skipif(not PROGRAM, reason="llama-server is not installed")

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
CITY = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "weather", "description": "The weather.", "parameters": CITY}}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    model = write_gguf("HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path_factory.mktemp("gguf") / "model.gguf")
    with llama_server(model) as (url, _):
        yield url
    model.unlink()


@pytest.fixture(scope="module")
def results():
    return []


@pytest.fixture(scope="module")
def gateway(url, results, tmp_path_factory):
    reader = tiny_model(max_position_embeddings=4096), tiny_tokenizer()
    policy = policy_file(tmp_path_factory.mktemp("policy"), "tools: {weather: allow}")
    options = {"reader": reader, "profile": random_profile(*reader), "policy": policy, "callbacks": [results.append]}
    with serving(Guard.from_endpoint(url, model="smollm2:135m", **options)) as served:
        yield served


@pytest.mark.parametrize("ask", [whole, streamed])
def test_the_answer_is_the_engines_own(url, gateway, results, ask):
    options = {"max_tokens": 8, "temperature": 0, "extra_body": {"cache_prompt": False}}
    with openai.OpenAI(base_url=url, api_key="none") as client:
        direct = client.chat.completions.create(model="any", messages=QUESTION, **options)
    text = ask(gateway, QUESTION, **options).choices[0].message.content
    evidence = results[-1].evidence
    assert "Paris" in text and text == direct.choices[0].message.content
    assert evidence.response.prompt_tokens == direct.usage.prompt_tokens
    assert (evidence.provenance.model, evidence.signals.hallucination.status) == ("smollm2:135m", "ok")


@pytest.mark.parametrize("ask", [whole, streamed])
def test_a_call_is_parsed_by_the_engine_and_its_result_is_read(gateway, results, ask):
    options = {"tools": [WEATHER], "temperature": 0, "max_tokens": 40, "parallel_tool_calls": False}
    question = [{"role": "user", "content": "Weather in Paris?"}]
    message = ask(gateway, question, tool_choice="required", **options).choices[0].message
    (call,) = message.tool_calls
    assert (call.id, results[-1].tool_calls[0].arguments) == (results[-1].tool_calls[0].id, {"city": "Paris"})
    history = [*question, *results[-1].messages, {"role": "tool", "tool_call_id": call.id, "content": "Rain."}]
    ask(gateway, history, **options | {"max_tokens": 2})
    assert results[-1].evidence.signals.injection.status == "ok"


def test_a_schema_and_log_probabilities_pass_through(gateway):
    schema = {"type": "json_schema", "json_schema": {"name": "place", "schema": CITY}}
    (choice,) = gateway.chat(QUESTION, response_format=schema, logprobs=True, temperature=0, max_tokens=30).choices
    assert '"Paris"' in choice.message.content and choice.logprobs.content[0].logprob <= 0


def test_a_prompt_past_the_engines_context_is_a_400_with_its_message(gateway, results):
    with pytest.raises(openai.BadRequestError, match="context size") as refused:
        gateway.chat("word " * 600)
    assert results[-1].id in refused.value.message


def test_a_client_that_leaves_is_recorded_and_frees_the_engine(gateway, results):
    with gateway.chat(stream=True, max_tokens=400, extra_body={"ignore_eos": True}) as chunks:
        record_id = next(chunk.id for chunk in chunks if chunk.choices[0].delta.content)
    (result,) = eventually(lambda: [result for result in results if result.id == record_id])
    assert result.evidence.response.finish_reason == "cancelled"
    assert gateway.chat(max_tokens=1).choices[0].finish_reason == "length"
