"""Examples in one model's tokens."""

import json

import pytest

from evaluations.chat_templates import tokenizer_of
from guard.data.reader import read_examples
from guard.model.language_model import LanguageModel
from guard.signals.labelled import Question
from tests.tiny import tiny_model


@pytest.mark.parametrize("answer", ["Paris.", "Hm.</think>Paris.", "<think>Hm.</think>Paris."])
def test_a_ready_answer_is_not_taken_for_the_reasoning_that_a_prompt_opens(tmp_path, answer):
    path = tmp_path / "rows.jsonl"
    path.write_text(json.dumps({"prompt": "Where?", "answer": answer, "wrong": False}))
    llm = LanguageModel(tiny_model(), tokenizer_of("qwen3_5_think"))
    question = Question.of(llm, read_examples(path)[0])
    assert llm.chat.response(question.prompt, question.ready, "stop").text == "Paris."
