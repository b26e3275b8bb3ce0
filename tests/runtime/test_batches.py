"""A row of a batch gets what it would alone."""

import pytest
import torch
from transformers import StoppingCriteriaList, StopStringCriteria

from guard import Guard
from guard.policy import sample_draw
from tests.guarded import SEND_EMAIL, policy_file, tiny_guard
from tests.runtime.comparing import assert_same_evidence, inputs
from tests.tiny import tiny_model, tiny_tokenizer

PAD, END = 0, 2


class FirstRowAfter:
    """Has a state, and gives the same tensor each time, so it can be neither asked again nor read later."""

    def __init__(self, tokens):
        self.left, self.done = tokens, None

    def __call__(self, ids, _scores, **_):
        self.left -= 1
        self.done = torch.zeros(len(ids), dtype=torch.bool) if self.done is None else self.done
        self.done[0] = self.left == 0
        return self.done


def writing(guard, *rows):
    """A logits processor under which each row writes its text, then its end token."""
    wanted, steps = [[*guard.tokenizer.encode(text), *[END] * 9] for text in rows], iter(range(9))

    def force(ids, scores):
        step = next(steps)
        return torch.full_like(scores, -1e9).scatter(1, torch.tensor([[row[step]] for row in wanted[: len(ids)]]), 0)

    return {"logits_processor": [force], "max_new_tokens": 8}


def assert_same_answer(one, other):
    assert one.evidence.response == other.evidence.response
    assert_same_evidence(one, other)


@pytest.mark.parametrize("options", [{"pad_token_id": END}, {"stop": "zz"}, {"stop": "zz", "pad_token_id": END}])
def test_a_row_that_the_caller_s_criteria_end_takes_no_padding(guard, options):
    def answers(*prompts):
        script = writing(guard, "abcdefgh", "abcdefgh", "abcd")
        return guard.chat_batch(prompts, stopping_criteria=[FirstRowAfter(4)], **script, **options)

    together = answers("aa", "bb", "cc")
    assert_same_answer(together[0], answers("aa")[0])
    assert [result.evidence.response.completion_tokens for result in together] == [4, 8, 5]


@pytest.mark.parametrize("pad", [PAD, END, None])
@pytest.mark.parametrize("way", ["strings", "string criterion", "criterion", "positional"])
def test_a_watched_row_that_is_stopped_takes_no_padding(guard, monkeypatch, way, pad):
    monkeypatch.setattr(guard.model.generation_config, "pad_token_id", pad)

    def answers(*prompts):
        given, options = inputs(guard, *prompts), writing(guard, "abcdefgh", "ijklmnop", "ijkl")
        arguments = [given.pop("input_ids")]
        if way == "strings":
            options |= {"stop_strings": ["cd"], "tokenizer": guard.tokenizer}
        elif way == "positional":
            arguments += [None, options.pop("logits_processor"), StoppingCriteriaList([FirstRowAfter(4)])]
        else:
            criterion = FirstRowAfter(4) if way == "criterion" else StopStringCriteria(guard.tokenizer, "cd")
            options["stopping_criteria"] = StoppingCriteriaList([criterion])
        with guard.watch() as watch:
            guard.model.generate(*arguments, **given, **options)
        return watch.results

    together = answers("aa", "bb", "cc")
    assert_same_answer(together[0], answers("aa")[0])
    assert [result.evidence.response.completion_tokens for result in together] == [4, 8, 5]


def test_a_long_row_does_not_rescale_the_rotary_embedding_of_a_short_one():
    trained = {"original_max_position_embeddings": 64}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 6, "long_factor": [8.0] * 6}
    guard = tiny_guard(tiny_model("phi3", rope_parameters=rope | trained, **trained))
    alone = guard.chat("hi", max_new_tokens=4)
    for mate, rows in (("x" * 100, 1), ("x" * 10, 2)):
        sizes = []
        with guard.model.register_forward_hook(lambda _, __, output, sizes=sizes: sizes.append(len(output.logits))):
            assert_same_answer(guard.chat_batch(["hi", mate], max_new_tokens=4)[0], alone)
        assert set(sizes) == {rows}


def test_tools_from_an_iterator_are_offered_in_every_conversation(guard):
    results = guard.chat_batch(["a", "b"], tools=iter([SEND_EMAIL]), max_new_tokens=1)
    assert [len(result.evidence.request.tools) for result in results] == [1, 1]


@pytest.mark.parametrize("way", ["live", "off", "embeddings", "score"])
def test_each_row_is_sampled_by_a_draw_of_its_own(tmp_path, way):
    policy = policy_file(tmp_path, "sample: 0.5\n")
    guard = (
        tiny_guard(policy=policy)
        if way == "live"
        else Guard(tiny_model(), tiny_tokenizer(), policy=policy, signals=False)
    )
    if way == "embeddings":
        embeddings = guard.model.get_input_embeddings()(inputs(guard, *["same"] * 40).input_ids)
        with guard.watch() as watch:
            guard.model.generate(inputs_embeds=embeddings, max_new_tokens=1)
        results = watch.results
    elif way == "score":
        results = [guard.score("same", "same") for _ in range(40)]
    else:
        results = guard.chat_batch(["same"] * 40, max_new_tokens=1)
    actions = [result.decision.action for result in results]
    # Forty fair draws are all alike once in 2**39 runs.
    assert set(actions) == {"allow", "review"}
    assert [guard.policy.decide(result.evidence, sample_draw(result.id)).action for result in results] == actions
