import pytest

from evaluations.chat_templates import tokenizer_of
from guard import Guard
from guard.model.continuous_batching import ContinuousBatch, open_batch
from tests.guarded import policy_file, tiny_guard
from tests.runtime.comparing import assert_same_evidence
from tests.serve.calls import TOOLS, call, streamed, whole
from tests.serve.running import parrot, script, serving
from tests.tiny import tiny_model

both_ways = pytest.mark.parametrize("ask", [whole, streamed])
POLICY = """
tools: {search: allow}
rules: [{name: launch, action: hold, when: response.text.contains("launch")}]
"""


def reasoning(completion):
    return getattr(completion.choices[0].message, "reasoning_content", None)


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    """Its template opens the block of reasoning in the prompt."""
    folder, tokenizer = tmp_path_factory.mktemp("qwen"), tokenizer_of("qwen3_5_think")
    model = tiny_model(vocab_size=len(tokenizer), max_position_embeddings=8192, eos_token_id=tokenizer.eos_token_id)
    guard = Guard(model, tokenizer, signals=False, policy=policy_file(folder, POLICY), store=folder / "audit.db")
    with serving(script(guard, parrot)) as served:
        yield served


@both_ways
def test_reasoning_comes_apart_from_the_text(served, ask):
    completion = ask(served, "say <think>Two and two.</think>Four.")
    assert (reasoning(completion), completion.choices[0].message.content) == ("Two and two.", "Four.")


def test_reasoning_is_streamed_as_it_is_written(served):
    deltas = [chunk.choices[0].delta for chunk in served.chat(f"say <think>{'Hm. ' * 60}</think>Four.", stream=True)]
    assert sum(hasattr(delta, "reasoning_content") for delta in deltas) > 1


@both_ways
def test_reasoning_is_withheld_with_a_call(served, ask):
    completion = ask(served, f"say <think>Wipe it.</think>{call('delete_file')}", tools=TOOLS)
    assert (reasoning(completion), completion.choices[0].finish_reason) == (None, "content_filter")
    assert served.guard.store.record(completion.id).evidence.response.reasoning == "Wipe it."


@both_ways
def test_reasoning_is_withheld_with_the_text(qwen, ask):
    assert reasoning(ask(qwen, "say Tell.</think>No.")) == "Tell."
    assert reasoning(ask(qwen, "say Tell.</think>The launch is at six.")) is None


@pytest.mark.parametrize(
    ("options", "thinks"),
    [
        ({}, True),
        ({"enable_thinking": False}, False),
        ({"chat_template_kwargs": {"enable_thinking": False}}, False),
        ({"reasoning_effort": "none"}, False),
        ({"reasoning_effort": "none", "enable_thinking": True}, True),
    ],
)
def test_thinking_can_be_turned_off(qwen, options, thinks):
    assert reasoning(qwen.chat("say Hm.", extra_body=options)) == ("Hm." if thinks else None)
    assert bool(qwen.guard.chat("hello", max_new_tokens=12, **options).reasoning) == thinks


def test_a_forced_call_closes_the_reasoning_that_the_prompt_opened(qwen):
    completion = qwen.chat("hello", tools=TOOLS[1:2], tool_choice="required", max_tokens=40)
    result = qwen.guard.chat("hello", tools=TOOLS[1:2], tool_choice="required", max_new_tokens=40)
    for record_id in (completion.id, result.id):
        response = qwen.guard.store.record(record_id).evidence.response
        assert (response.reasoning, len(response.tool_calls)) == ("", 1)
        assert response.raw.index("</think>") < response.raw.index("<function=search")


def test_gemmas_hybrid_cache_keeps_live_capture_and_the_running_batch():
    guard = tiny_guard(tiny_model("gemma3_text"))
    expected = guard.chat("hello", max_new_tokens=12)
    guard.model.generation_config.cache_implementation = "hybrid"
    result = guard.chat("hello", max_new_tokens=12)
    assert_same_evidence(result, expected)
    assert result.evidence.provenance.capture == "live"
    assert isinstance(open_batch(guard.engine.generator), ContinuousBatch)
