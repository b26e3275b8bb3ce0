"""Answers from elsewhere, for a model whose prompt opens a block of reasoning."""

import pytest

from evaluations.chat_templates import tokenizer_of
from tests.guarded import tiny_guard
from tests.runtime.test_reader import fed


@pytest.mark.parametrize(
    ("answer", "reasoning"), [("Paris.", ""), ("Hm.</think>Paris.", "Hm."), ("<think>Hm.</think>Paris.", "Hm.")]
)
def test_a_given_answer_is_not_taken_for_the_reasoning_that_a_prompt_opens(answer, reasoning):
    guard = tiny_guard(tokenizer=tokenizer_of("qwen3_5_think"))
    result = guard.score("Where?", answer)
    assert (result.reasoning, result.text) == (reasoning, "Paris.")
    assert "".join(token.text for token in result.evidence.signals.hallucination.tokens) == "Paris."


def test_a_reader_whose_prompt_opens_reasoning_closes_it_before_anothers_answer():
    tokenizer = tokenizer_of("qwen3_5_think")
    guard = tiny_guard(tokenizer=tokenizer)
    passes = fed(guard)
    guard.score("Where?", {"content": "Paris."})
    assert tokenizer.decode(passes[0]).endswith("</think>\n\nParis.")
