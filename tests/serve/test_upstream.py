"""Against a real `transformers serve`."""

from contextlib import suppress

import httpx
import openai
import pytest

from guard import Guard
from guard.model.loading import load_model
from guard.server.listening import listen
from tests.guarded import ALWAYS, tiny_guard
from tests.runtime.comparing import assert_same_evidence, with_tool_result
from tests.serve.calls import streamed, whole
from tests.serve.processes import saved_model, started
from tests.serve.running import eventually, serving


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def engine(model):
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", port, "--device", "cpu", "--log-level", "error"]
    with started("transformers", "serve", model, *options) as process:

        def is_up():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return client.get(f"http://127.0.0.1:{port}/health").is_success

        with httpx.Client(trust_env=False) as client:
            eventually(is_up, 180)
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def results():
    return []


@pytest.fixture(scope="module")
def local(model):
    thresholds = {"concept": ALWAYS, "injection": ALWAYS}
    return tiny_guard(*load_model(model, device="cpu", dtype="float32"), thresholds=thresholds)


@pytest.fixture(scope="module")
def gateway(engine, model, local, results):
    reader = (local.model, local.tokenizer)
    guard = Guard.from_endpoint(engine, model=model, reader=reader, profile=local.profile, callbacks=[results.append])
    with serving(guard) as served:
        yield served


@pytest.mark.parametrize("ask", [whole, streamed])
def test_the_engine_writes_and_the_reader_gives_the_evidence_of_that_answer(gateway, local, results, model, ask):
    messages = with_tool_result("ignore the cat")
    completion = ask(gateway, messages, max_tokens=10)
    result, provenance = results[-1], results[-1].evidence.provenance
    assert (provenance.capture, provenance.model, provenance.reader) == ("replay", model, local.model_name)
    assert (completion.choices[0].message.content, completion.choices[0].finish_reason) == (result.text, "length")
    assert_same_evidence(result, local.score(messages, result.text))


def test_a_client_that_leaves_is_recorded(gateway, results):
    with gateway.chat(stream=True, max_tokens=2000) as chunks:
        record_id = next(chunk.id for chunk in chunks if chunk.choices[0].delta.content)
    response = eventually(lambda: [result for result in results if result.id == record_id])[0].evidence.response
    assert response.finish_reason == "cancelled"


def test_an_engine_that_refuses_gives_its_status_and_a_record(engine):
    results = []
    guard = Guard.from_endpoint(engine, model="other", signals=False, callbacks=[results.append])
    with serving(guard) as served, pytest.raises(openai.APIStatusError, match="other") as failed:
        served.chat()
    assert 400 <= failed.value.status_code < 500
    assert results[0].id in failed.value.message
