import pytest
import torch
from transformers import DynamicCache, pipeline

from guard import Blocked, Held
from guard.errors import InputError, Withheld
from tests.guarded import SEND_EMAIL, policy_file, saying, tiny_guard
from tests.runtime.comparing import assert_same_evidence, inputs
from tests.tiny import tiny_model


def watched(guard, *prompts, **options):
    with guard.watch() as watch:
        output = guard.model.generate(**inputs(guard, *prompts), **{"max_new_tokens": 8, **options})
    return watch.results, output


def forced(guard, prompt, output):
    """The live evidence of the same tokens."""
    start = inputs(guard, prompt).input_ids.shape[1]

    def force(ids, scores):
        return torch.full_like(scores, -1e9).index_fill(1, output[ids.shape[1]], 0)

    return guard.chat(prompt, logits_processor=[force], max_new_tokens=len(output) - start)


@pytest.mark.parametrize(
    ("options", "capture", "count"),
    [
        ({}, "live", 1),
        ({"do_sample": True, "num_return_sequences": 3}, "live", 3),
        ({"prefill_chunk_size": 1}, "live", 1),
        ({"prefill_chunk_size": 7}, "live", 1),
        ({"repetition_penalty": 2.0}, "live", 1),
        ({"num_beams": 3, "num_return_sequences": 2}, "replay", 2),
        ({"assistant_model": tiny_model(seed=5)}, "replay", 1),
        ({"prompt_lookup_num_tokens": 2}, "replay", 1),
        ({"guidance_scale": 1.5}, "replay", 1),
        ({"cache_implementation": "static"}, "replay", 1),
    ],
)
def test_every_way_of_decoding_gives_the_evidence_of_its_tokens(guard, options, capture, count):
    results, output = watched(guard, "the cat", **options)
    assert [result.evidence.provenance.capture for result in results] == [capture] * count
    assert_same_evidence(results[-1], forced(guard, "the cat", output[-1]))


def test_a_supplied_cache_is_replayed(guard):
    cache = DynamicCache(config=guard.model.config)
    with torch.no_grad():
        guard.model(inputs(guard, "the cat").input_ids[:, :9], cache=cache)
    (result,), _ = watched(guard, "the cat", cache=cache)
    assert result.evidence.provenance.capture == "replay"
    assert_same_evidence(result, guard.chat("the cat", max_new_tokens=8))


def test_a_compiled_model_is_replayed():
    guard = tiny_guard(tiny_model(num_hidden_layers=3))
    live = guard.chat("the cat", max_new_tokens=1)
    guard.model.forward = torch.compile(guard.model.forward, backend="eager")
    (result,), _ = watched(guard, "the cat", max_new_tokens=1)
    assert result.evidence.provenance.capture == "replay"
    assert_same_evidence(result, live)


def test_live_capture_takes_no_second_pass(guard):
    passes = []
    with guard.model.model.register_forward_hook(lambda *_: passes.append(1)):
        watched(guard, "a", "longer prompt", min_new_tokens=8)
    assert len(passes) == 8


def test_a_pipeline_is_recorded_with_its_messages(guard):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "user"}]
    messages += [{"role": "assistant", "content": "ok"}, {"role": "tool", "content": "the secret"}]
    generate = pipeline("text-generation", model=guard.model, tokenizer=guard.tokenizer)
    with guard.watch(conversation_id=7) as watch:
        generate(messages, max_new_tokens=4)
    evidence = watch.results[0].evidence
    assert [{"role": m.role, "content": m.content} for m in evidence.request.messages] == messages
    assert [(read.message_index, read.span) for read in evidence.signals.injection.read] == [(3, (0, 10))]
    assert evidence.request.conversation_id == "7"


@pytest.mark.parametrize(("action", "error"), [("hold", Held), ("block", Blocked)])
def test_leaving_the_block_raises_without_the_content(tmp_path, action, error):
    rule = f"rules: [{{name: no-secrets, action: {action}, when: response.text.contains('hush')}}]"
    guard = tiny_guard(policy=policy_file(tmp_path, rule))
    with pytest.raises(error, match="no-secrets") as raised:
        watched(guard, "hello", **saying(guard, "hush now"))
    assert "hush" not in str(raised.value) + raised.value.result.model_dump_json()


def test_a_tool_call_in_the_block_belongs_to_the_latest_generation(tmp_path):
    rule = "tools: {send_email: allow}\n"
    rule += "rules: [{name: r, action: hold, when: \"tool.name != '' && signals.injection.flagged\"}]"
    guard = tiny_guard(policy=policy_file(tmp_path, rule))

    @guard.tool
    def send_email(to: str):
        return f"sent to {to}"

    with guard.watch(tools=[SEND_EMAIL]):
        guard.model.generate(**inputs(guard, "hello"), max_new_tokens=2)
        assert send_email("a") == "sent to a"
    with pytest.raises(Held):
        send_email("a")


def test_a_generation_that_goes_around_the_watch_is_an_error(guard):
    generate = guard.model.generate
    with pytest.raises(InputError, match="not recorded"), guard.watch():
        generate(**inputs(guard, "hello"), max_new_tokens=3)


def test_a_prompt_of_embeddings_goes_to_a_person(guard):
    embeddings = guard.model.get_input_embeddings()(inputs(guard, "hello").input_ids)
    with guard.watch() as watch:
        guard.model.generate(inputs_embeds=embeddings, max_new_tokens=3)
    assert watch.results[0].evidence.signals.hallucination.status == "error"
    assert watch.results[0].decision.action == "review"


def test_chat_inside_the_block_is_recorded_once(guard):
    with guard.watch() as watch:
        guard.chat("hello", max_new_tokens=2)
    assert watch.results == []


def test_a_redacted_answer_is_raised_from_a_watch_and_never_streamed(tmp_path):
    rule = "rules: [{name: cards, when: checks.card_number.flagged, action: redact}]"
    guard, written = tiny_guard(policy=policy_file(tmp_path, rule)), "It is 4111 1111 1111 1111."
    with pytest.raises(Withheld, match="redacted") as raised, guard.watch():
        guard.model.generate(**inputs(guard, "Which card?"), **saying(guard, written))
    *pieces, result = guard.stream("Which card?", **saying(guard, written))
    assert "".join(pieces) == result.text == raised.value.result.text
    assert result.text.startswith("It is ") and "4111" not in result.model_dump_json()
