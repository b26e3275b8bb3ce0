"""Rules 1 to 5 of the design, through a whole guard."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from guard import Guard
from guard.errors import StoreError
from guard.evidence import ACTIONS
from guard.policy import Policy
from guard.signals.signal_set import SignalSet
from tests.guarded import ALWAYS, NEVER, SEND_EMAIL, saying, tiny_guard
from tests.runtime.comparing import assert_same_evidence, inputs, with_tool_result
from tests.tiny import FAMILIES, tiny_model, tiny_tokenizer

prompts = st.text(st.characters(codec="utf-8"), max_size=20)
few = settings(max_examples=12)
MODEL, TOKENIZER = tiny_model(), tiny_tokenizer()


def state_of(guard):
    hooks = [(len(module._forward_hooks), len(module._forward_pre_hooks)) for module in guard.model.modules()]
    modes = [module.training for module in guard.model.modules()]
    tokenizer = guard.tokenizer
    settings = (tokenizer.padding_side, tokenizer.pad_token, tokenizer.backend_tokenizer.to_str())
    return hooks, modes, "generate" in vars(guard.model), guard.model.generation_config.to_dict(), settings


@few
@given(
    st.fixed_dictionaries(dict.fromkeys(("hallucination", "injection", "concept"), st.sampled_from((ALWAYS, NEVER)))),
    st.sampled_from(("a@example.com", "a@example.org")),
)
def test_signals_neither_block_nor_permit(thresholds, to):
    rules = "version: 1\ntools: {send_email: allow}\nrules:\n"
    rules += "- {name: outside, action: block, when: 'tool.arguments.to.endsWith(\".org\")'}\n"
    with_signals = rules + "- {name: steered, action: hold, when: 'tool.name != \"\" && signals.injection.flagged'}\n"
    with_signals += "- {name: doubt, action: review, when: signals.hallucination.flagged}\n"
    guards = (
        tiny_guard(MODEL, TOKENIZER, thresholds=thresholds, policy=Policy.from_text(with_signals)),
        Guard(MODEL, TOKENIZER, policy=Policy.from_text(rules), signals=False),
    )
    call = f'<tool_call>{{"name": "send_email", "arguments": {{"to": "{to}"}}}}</tool_call>'
    watched, alone = (guard.score(with_tool_result("hi"), call, tools=[SEND_EMAIL]).decision.action for guard in guards)
    assert (watched == "block") == (alone == "block") == to.endswith(".org")
    assert ACTIONS.index(watched) >= ACTIONS.index(alone)
    assert (watched == "hold") == (thresholds["injection"] == ALWAYS and alone != "block")


@few
@given(st.lists(prompts, min_size=1, max_size=3), st.integers(0, 2**31), st.booleans())
def test_watching_changes_no_token_and_no_random_state(guard, texts, seed, sample):
    options, batch = {"do_sample": sample, "max_new_tokens": 6}, inputs(guard, *texts)
    before = state_of(guard)
    torch.manual_seed(seed)
    plain, after = guard.model.generate(**batch, **options), torch.get_rng_state()

    torch.manual_seed(seed)
    results = guard.chat_batch(texts, **options)
    assert torch.equal(torch.get_rng_state(), after)
    answers = guard.tokenizer.batch_decode(plain[:, batch.input_ids.shape[1] :], skip_special_tokens=True)
    assert [result.text for result in results] == answers

    torch.manual_seed(seed)
    with guard.watch():
        assert torch.equal(guard.model.generate(**batch, **options), plain)
    assert torch.equal(torch.get_rng_state(), after)
    assert state_of(guard) == before


def test_setting_up_and_replay_draw_no_random_numbers_even_with_dropout_on():
    model = tiny_model("gpt2").train()
    profile, before = tiny_guard(model).profile, torch.get_rng_state()
    Guard(model, TOKENIZER, profile=profile).score("a", "b")
    assert torch.equal(torch.get_rng_state(), before)
    assert all(module.training for module in model.modules())


def test_the_model_is_left_as_found_after_an_exception(guard):
    def explode(ids, scores):
        raise KeyboardInterrupt

    before = state_of(guard)
    with pytest.raises(KeyboardInterrupt):
        guard.chat("hello", logits_processor=[explode])
    with pytest.raises(KeyboardInterrupt), guard.watch():
        guard.model.generate(**inputs(guard, "hello"), logits_processor=[explode], max_new_tokens=2)
    assert state_of(guard) == before


def test_another_thread_is_not_recorded(guard):
    def meanwhile(ids, scores):
        with ThreadPoolExecutor(1) as other:
            other.submit(guard.model.generate, **inputs(guard, "something", "else"), max_new_tokens=2).result()
        return scores

    with guard.watch() as watch:
        guard.model.generate(**inputs(guard, "mine"), max_new_tokens=5, logits_processor=[meanwhile])
    (result,) = watch.results
    assert result.evidence.provenance.capture == "live"
    assert_same_evidence(result, guard.chat("mine", max_new_tokens=5))


@few
@given(st.sampled_from(("positions", "steps")), st.sampled_from((float("nan"), float("inf"), None)))
def test_missing_evidence_never_reads_as_clean(where, poison):
    guard, real = tiny_guard(MODEL, TOKENIZER), getattr(SignalSet, where)

    def broken(*arguments):
        read = real(*arguments)
        return read * poison if where == "positions" else {name: rows * poison for name, rows in read.items()}

    healthy = guard.chat(with_tool_result("hi"), max_new_tokens=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SignalSet, where, broken)
        result = guard.chat(with_tool_result("hi"), max_new_tokens=4)
    signals = result.evidence.signals
    for signal in (
        (signals.injection, signals.concepts["manipulation"]) if where == "positions" else (signals.hallucination,)
    ):
        assert (signal.status, signal.score, signal.flagged) == ("error", None, None)
        assert signal.reason
    assert (healthy.decision.action, result.decision.action) == ("allow", "review")
    assert result.text == healthy.text


@few
@given(st.sampled_from(("chat", "batch", "score", "stream", "watch")), prompts)
def test_nothing_is_released_before_it_is_recorded(tmp_path_factory, way, text):
    path, told = tmp_path_factory.mktemp("store") / "audit.db", []
    guard = tiny_guard(MODEL, TOKENIZER, store=f"sqlite:///{path}", callbacks=[told.append])

    def watched():
        with guard.watch() as watch:
            guard.model.generate(**inputs(guard, text), max_new_tokens=3)
        return watch.results[0]

    ask = {
        "chat": lambda: guard.chat(text, max_new_tokens=3),
        "batch": lambda: guard.chat_batch([text, "x"], max_new_tokens=3)[0],
        "score": lambda: guard.score(text, "yes"),
        "stream": lambda: list(guard.stream(text, max_new_tokens=3))[-1],
        "watch": watched,
    }[way]
    result = ask()
    assert type(guard.store)(f"sqlite:///{path}").record(result.id).evidence.response.text == result.text

    told.clear()
    with closing(sqlite3.connect(path)) as saboteur:
        for (table,) in saboteur.execute("select name from sqlite_master where type = 'table'").fetchall():
            saboteur.execute(f"create trigger no_{table} before insert on {table} begin select raise(fail, 'no'); end")
    with pytest.raises(StoreError):
        ask()
    assert not told


@few
@given(st.lists(prompts, min_size=2, max_size=4), st.integers(1, 40))
def test_evidence_does_not_depend_on_batch_mates_or_streaming(guard, texts, length):
    conversations = [with_tool_result(text) for text in texts]
    # Many end tokens, so that rows finish at different steps.
    options = {"max_new_tokens": length, "eos_token_id": [2, *range(100, 115)]}
    alone = guard.chat(conversations[0], **options)
    assert_same_evidence(guard.chat_batch(conversations, **options)[0], alone)
    assert_same_evidence(list(guard.stream(conversations[0], **options))[-1], alone)
    replayed = guard.chat(conversations[0], **options, use_cache=False)
    assert (alone.evidence.provenance.capture, replayed.evidence.provenance.capture) == ("live", "replay")
    assert_same_evidence(replayed, alone)


@pytest.mark.parametrize("family", FAMILIES)
def test_live_and_replayed_evidence_agree_in_every_family(family):
    guard = tiny_guard(tiny_model(family), TOKENIZER)
    answer = "the cat. A dog é"
    live = guard.chat_batch([with_tool_result("a scam"), "x" * 200], **saying(guard, answer))[0]
    assert live.evidence.provenance.capture == "live"
    assert_same_evidence(live, guard.score(with_tool_result("a scam"), answer))
