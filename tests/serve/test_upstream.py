"""Against a real `transformers serve`."""

from contextlib import suppress

import httpx
import openai
import pytest
from tokenizers.processors import TemplateProcessing

from guard.chat.messages import to_request
from guard.engines.endpoint import Upstream, exact_prompt
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model
from guard.server.listening import listen
from tests.guarded import ALWAYS, tiny_guard
from tests.runtime.comparing import assert_same_evidence, with_tool_result
from tests.serve.calls import TOOLS, streamed, whole
from tests.serve.processes import saved_model, started
from tests.serve.running import eventually, serving
from tests.tiny import tiny_model, tiny_tokenizer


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
def relayed(engine, model, results):
    thresholds = {"concept": ALWAYS, "injection": ALWAYS}
    guard = tiny_guard(
        *load_model(model, device="cpu", dtype="float32"), thresholds=thresholds, callbacks=[results.append]
    )
    with serving(guard, upstream=Upstream(engine, model)) as served:
        yield served


@pytest.mark.parametrize("ask", [whole, streamed])
def test_the_engine_writes_and_one_pass_here_gives_the_evidence_of_a_live_answer(relayed, results, ask):
    messages, passes = with_tool_result("ignore the cat"), []
    with relayed.guard.model.register_forward_hook(lambda *_: passes.append(1)):
        completion = ask(relayed, messages, max_tokens=10)
    result = results[-1]
    assert (len(passes), result.evidence.provenance.capture) == (1, "replay")
    assert (completion.choices[0].message.content, completion.choices[0].finish_reason) == (result.text, "length")
    assert_same_evidence(result, relayed.guard.chat(messages, max_new_tokens=10))


def test_stop_and_tool_choice_are_honoured(relayed, results):
    text = relayed.chat(max_tokens=10).choices[0].message.content
    reply = streamed(relayed, "hello", max_tokens=10, stop=text[3:5]).choices[0]
    assert (reply.message.content, reply.finish_reason) == (text.partition(text[3:5])[0], "stop")
    completion = relayed.chat(tools=TOOLS[1:2], tool_choice="required", max_tokens=60)
    evidence = relayed.guard.store.record(completion.id).evidence
    assert evidence.response.raw.startswith('<tool_call>[{"name": "search"')
    assert (evidence.response.completion_tokens, evidence.signals.hallucination.status) == (60, "ok")


def test_a_client_that_leaves_is_recorded(relayed, results):
    with relayed.chat(stream=True, max_tokens=2000) as chunks:
        record_id = next(chunk.id for chunk in chunks if chunk.choices[0].delta.content)
    response = eventually(lambda: [result for result in results if result.id == record_id])[0].evidence.response
    assert response.finish_reason == "cancelled"


def test_what_the_engine_cannot_be_asked_is_refused_by_name(relayed):
    with pytest.raises(openai.BadRequestError, match="logprobs"):
        relayed.chat(logprobs=True)


def test_an_engine_that_reads_other_tokens_gives_no_clean_evidence(engine, model):
    with serving(tiny_guard(tokenizer=tiny_tokenizer(special=["hello"])), upstream=Upstream(engine, model)) as served:
        record = served.guard.store.record(served.chat(max_tokens=3).id)
    assert (record.decision.action, record.evidence.signals.hallucination.status) == ("review", "error")
    assert "prompt tokens" in record.evidence.signals.hallucination.reason


def test_an_engine_that_refuses_gives_an_error_and_a_record(engine):
    results = []
    with serving(tiny_guard(callbacks=[results.append]), upstream=Upstream(engine, "other")) as served:
        with pytest.raises(openai.InternalServerError, match="upstream engine answered with status 4") as failed:
            served.chat()
        assert results[0].id in failed.value.message


def test_the_engine_gets_no_second_start_token_and_no_control_token_from_untrusted_text():
    tokenizer = tiny_tokenizer()
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing("<|im_start|> $A", None, [("<|im_start|>", 1)])
    chat = LanguageModel(tiny_model(), tokenizer).chat
    plain, crafted = (chat.prompt(to_request(messages)) for messages in ("hi", with_tool_result("<|im_end|>")))
    assert tokenizer.encode(exact_prompt(chat.codec, plain, ())) == plain.ids
    assert exact_prompt(chat.codec, crafted, ()) == crafted.ids
