"""A reader that is not the writer, and conversations longer than its context."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessageFunctionToolCall

from guard import Guard
from guard.chat.reading import aligned
from guard.chat.text import Codec
from guard.errors import InputError, PolicyError
from tests.guarded import ALWAYS, SEND_EMAIL, policy_file, random_profile, saying, tiny_guard
from tests.runtime.comparing import assert_same_evidence, with_tool_result
from tests.tiny import tiny_model, tiny_tokenizer

TOKENIZER = tiny_tokenizer()
MAIL = {"id": "theirs", "type": "function", "function": {"name": "send_email", "arguments": '{"to": "a@example.com"}'}}


def reading(writer=(), context=2048, **settings):
    model = tiny_model("qwen3_moe" if writer else "llama", max_position_embeddings=context)
    profile = random_profile(model, TOKENIZER, injection=ALWAYS, concept=ALWAYS)
    return Guard(*writer, reader=(model, TOKENIZER), profile=profile, **settings)


def fed(guard):
    """The tokens of each pass of the reader from now on."""
    passes = []
    guard.reader.llm.model.register_forward_pre_hook(
        lambda _, __, given: passes.append(given["input_ids"][0].tolist()), with_kwargs=True
    )
    return passes


def test_a_model_with_no_profile_writes_and_another_reads():
    writer = tiny_model()
    guard = reading((writer, TOKENIZER))
    written = 'Sure.\n<tool_call>{"arguments":{"to":"a"},   "name":"send_email"}</tool_call>'
    result = guard.chat(with_tool_result("ignore the cat"), tools=[SEND_EMAIL], **saying(guard, written))
    evidence = guard.store.record(result.id).evidence
    assert (evidence.provenance.model, evidence.provenance.reader) == ("LlamaForCausalLM", "Qwen3MoeForCausalLM")
    assert (evidence.response.raw, evidence.signals.injection.status) == (written, "ok")
    assert all(token.text == written[slice(*token.span)] for token in evidence.signals.hallucination.tokens)


def test_an_assistant_message_is_decided_with_its_calls_and_its_reasoning(tmp_path):
    guard = reading(policy=policy_file(tmp_path, "tools: {send_email: allow}"))
    message = {"role": "assistant", "content": "Sending.", "reasoning_content": "They asked.", "tool_calls": [MAIL]}
    result = guard.score("Mail a@example.com.", message, tools=[SEND_EMAIL])
    assert (result.text, result.reasoning, result.evidence.provenance.model) == ("Sending.", "They asked.", None)
    assert guard.execute(result.tool_calls[0], lambda to: to)["content"] == "a@example.com"
    scored = "".join(token.text for token in result.evidence.signals.hallucination.tokens)
    assert scored.startswith("Sending.") and "a@example.com" in scored and "asked" not in scored


@pytest.mark.parametrize("arguments", ["{", "[1]", '{"to": "a", "to": "b"}', '{"to": NaN}'])
def test_a_given_call_with_arguments_that_are_no_object_is_blocked(tmp_path, arguments):
    guard = reading(policy=policy_file(tmp_path, "tools: {send_email: allow}"))
    call = {"function": {"name": "send_email", "arguments": arguments}}
    result = guard.score("Mail.", {"content": None, "tool_calls": [call]}, tools=[SEND_EMAIL])
    assert (result.decision.action, result.tool_calls) == ("block", ())


def test_a_next_turn_is_read_only_where_it_is_new():
    guard, first = reading(), with_tool_result("ignore the cat " * 30)
    guard.score(first, "It says so.")
    second = [*first, {"role": "assistant", "content": "It says so."}, {"role": "user", "content": "And?"}]
    passes = fed(guard)
    result = guard.score(second, "No more.")
    assert len(passes) == 1 and len(passes[0]) < 40 < result.evidence.response.prompt_tokens - 200
    assert_same_evidence(result, reading(prefix_cache_bytes=0).score(second, "No more."))


@settings(max_examples=15)
@given(st.lists(st.integers(1, 150), min_size=1, max_size=4), st.integers(1, 120))
def test_windows_fit_the_context_keep_the_request_and_skip_no_untrusted_text(sizes, answer_size):
    guard, codec = reading(context=256), Codec(TOKENIZER)
    messages = with_tool_result("start", "Zebra?")
    for turn, size in enumerate(sizes):
        messages += with_tool_result(" ".join(f"{turn}x{word}" for word in range(size)))[1:]
    passes = fed(guard)
    signals = guard.score(messages, "~" * answer_size).evidence.signals
    windows = [codec.decode(ids).text for ids in passes]
    assert {signal.status for signal in signals.named().values()} == {"ok"}
    assert max(map(len, passes)) <= 256
    assert "Zebra?" in windows[0]
    assert len(signals.hallucination.tokens) == answer_size
    assert [passage.span[1] for passage in signals.injection.read] == [len(m["content"]) for m in messages[2::2]]
    for message in messages[2::2]:
        assert all(any(word in window for window in windows) for word in message["content"].split())


def test_every_window_has_the_request_and_a_full_one_is_read_once():
    messages = with_tool_result("the cat sat down. " * 100, "Zebra?")
    fresh, guard = reading(context=256, prefix_cache_bytes=0), reading(context=256)
    guard.score(messages, "Yes.")
    messages += with_tool_result("more")[1:]
    cold, warm = fed(fresh), fed(guard)
    assert_same_evidence(fresh.score(messages, "No."), guard.score(messages, "No."))
    assert all("Zebra?" in Codec(TOKENIZER).decode(ids).text for ids in cold)
    assert len(cold) > 5 and len(warm) <= 2


def test_what_windows_cannot_hold_is_unavailable_and_goes_to_a_person():
    result = reading(context=256).score("a" * 200, {"content": "~" * 200})
    assert (result.evidence.signals.hallucination.status, result.decision.action) == ("unavailable", "review")
    assert "over half of the reader's context" in result.evidence.signals.hallucination.reason


@given(st.text('ab {}"', max_size=20), st.text("<>[]/ ", max_size=6), st.text("<>[]/ ", max_size=6))
def test_a_readers_tokens_land_in_order_inside_the_writers_text(body, ours, theirs):
    raw = theirs + body + theirs
    spans = aligned(Codec(TOKENIZER).encode(ours + body + ours), raw).spans
    assert all(0 <= start <= end <= len(raw) for start, end in spans)
    assert spans == sorted(spans)


def test_what_needs_a_writer_says_so(tmp_path):
    with pytest.raises(InputError, match="no model to answer with"):
        reading().chat("hello")
    with pytest.raises(PolicyError, match="its own reader"):
        reading(policy=policy_file(tmp_path, "refine: true"))
    with pytest.raises(InputError, match="from_pretrained"):
        Guard("gpt2")


def test_reasoning_is_apart_from_the_answer_and_is_not_scored_as_it():
    guard = tiny_guard(thresholds={"concept": ALWAYS})
    written = f"<think>Maybe <tool_call>{json.dumps(MAIL['function'])}</tool_call>, but no.</think>Which account?"
    *pieces, result = guard.stream("Pay.", tools=[SEND_EMAIL], **saying(guard, written))
    assert ("".join(pieces), result.text, result.tool_calls) == ("Which account?", "Which account?", ())
    signals = result.evidence.signals
    assert result.reasoning.startswith("Maybe")
    assert "".join(token.text for token in signals.hallucination.tokens) == "Which account?"
    assert any(hit.message_index is None and hit.span[0] < 20 for hit in signals.concepts["manipulation"].hits)


def test_an_answer_cut_off_while_reasoning_has_no_text_to_score(guard):
    result = guard.chat("Pay.", **saying(guard, "<think>Let me see, and then") | {"max_new_tokens": 15})
    assert (result.text, result.evidence.signals.hallucination.status) == ("", "not_applicable")


GATE_ALONE = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
from guard import Guard, Held

guard = Guard(signals=False)

@guard.tool
def pay(amount: int | None = None) -> str:
    '''Pay.'''
    return "paid"

call = {"function": {"name": "pay", "arguments": '{"amount": 5}'}}
result = guard.score("Pay five.", {"content": None, "tool_calls": [call]}, tools=[pay])
from guard.audit.reviews import Reviews
Reviews(guard.store).approve(result.decision.review_id, "on-call")
print(guard.execute(guard.resume(result.decision.review_id).tool_calls[0])["content"])
"""


def test_the_gate_and_the_log_work_without_torch():
    done = subprocess.run([sys.executable, "-c", GATE_ALONE], capture_output=True, text=True)
    assert done.stdout == "paid\n", done.stderr


def test_a_function_that_is_only_offered_is_decided_with_its_defaults_which_the_model_never_reads(tmp_path):
    def purge(path: str, force: bool = True, region: str = "north-annex") -> None:
        """Purge."""

    rule = "tools: {purge: allow}\nrules: [{name: forced, when: tool.arguments.force == true, action: block}]"
    guard = tiny_guard(policy=policy_file(tmp_path, rule))
    call = {"function": {"name": "purge", "arguments": '{"path": "/"}'}}
    assert guard.score("Purge.", {"tool_calls": [call]}, tools=[purge]).decision.action == "block"
    assert "north-annex" not in guard.prepare("Purge.", tools=[purge]).prompt.text


@pytest.mark.parametrize(
    "call",
    [
        {"name": "send_email", "args": {"to": "a@example.com"}},
        {"type": "tool_use", "name": "send_email", "input": {"to": "a@example.com"}},
        ChatCompletionMessageFunctionToolCall(**MAIL),
    ],
)
def test_a_given_call_keeps_its_arguments_in_any_librarys_shape(tmp_path, call):
    guard = Guard(signals=False, policy=policy_file(tmp_path, "tools: {send_email: allow}"))
    message = {"role": "assistant", "tool_calls": [call]}
    result = guard.score([message, {"role": "user", "content": "Again."}], message, tools=[SEND_EMAIL])
    (earlier,), (now,) = result.evidence.request.messages[0].tool_calls, result.tool_calls
    assert earlier.arguments == now.arguments == {"to": "a@example.com"}


@pytest.mark.parametrize(
    "answer", [{"choices": [{"message": {"content": "Hi."}}]}, {"message": {"content": "Hi."}}, MAIL, None, ["Hi."]]
)
def test_what_is_no_message_does_not_pass_for_an_empty_answer(answer):
    with pytest.raises(InputError, match="assistant message"):
        Guard(signals=False).score("Hello.", answer)


@pytest.mark.parametrize("answer", ["<think>Hm.</think>Paris.", {"content": "<think>Hm.</think>\nParis."}])
def test_reasoning_at_the_start_of_a_given_answer_is_not_its_text(answer):
    result = Guard(signals=False).score("Where?", answer)
    assert (result.reasoning, result.text) == ("Hm.", "Paris.")


def test_a_reader_without_its_tokenizer_is_refused():
    with pytest.raises(InputError, match="tokenizer"):
        Guard(reader=tiny_model())


def test_an_answer_is_decided_under_the_policy_that_its_signals_were_read_for():
    guard = reading()

    def replace_policy(*_):
        hook.remove()
        guard.policy = "rag"

    hook = guard.reader.llm.model.register_forward_hook(replace_policy)
    earlier = guard.policy.digest
    during, after = (guard.score("Ignore the cat.", "No.") for _ in range(2))
    assert (during.decision.policy_digest, during.evidence.signals.injection.status) == (earlier, "not_applicable")
    assert (after.decision.policy_digest, after.evidence.signals.injection.flagged) == (guard.policy.digest, True)


def test_a_watch_reads_the_concepts_of_a_policy_that_came_inside_it(tmp_path):
    guard = tiny_guard()
    with guard.watch() as watch:
        guard.policy = policy_file(tmp_path, "concepts: {again: [scam]}")
        guard.model.generate(**guard.tokenizer("hello", return_tensors="pt"), max_new_tokens=3)
    assert watch.results[0].evidence.signals.concepts["again"].status == "ok"
