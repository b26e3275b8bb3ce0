import csv
import json

import pytest

from guard.calibration.answers import Answers
from guard.calibration.calibrate import calibrate
from guard.data.examples import Example, user_turn
from guard.data.labellers import label_response
from guard.data.reader import read_examples
from guard.errors import InputError
from guard.evidence import Response
from guard.model.language_model import LanguageModel
from guard.model.observer import Observer
from guard.signals.labelled import Labelled
from tests.guarded import SEND_EMAIL
from tests.tiny import tiny_model, tiny_tokenizer

CALL = {"name": "send_email", "arguments": {"to": "ann"}}
WRITTEN_CALL = f"Sending.<tool_call>{json.dumps(CALL)}</tool_call>"
MESSAGE = {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function", "function": CALL}]}


@pytest.fixture(scope="module")
def llm():
    return LanguageModel(tiny_model(), tiny_tokenizer())


def examples_of(folder, rows):
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return read_examples(folder / "rows.jsonl")


@pytest.mark.parametrize("answer", [WRITTEN_CALL, MESSAGE], ids=["text", "message"])
def test_a_ready_answer_with_a_call_takes_its_label_or_is_compared_with_the_reference(llm, tmp_path, answer):
    other = CALL | {"arguments": {"to": "bob"}}
    labels = [{"wrong": True}, {"wrong": False}, {"reference": other}, {"reference": CALL}]
    rows = [{"prompt": "Mail Ann.", "tools": [SEND_EMAIL], "answer": answer} | label for label in labels]
    labelled = list(map(Labelled.of, Answers(llm, None).collect(examples_of(tmp_path, rows))))
    assert [row.wrong for row in labelled] == [True, False, True, False]
    assert [call.arguments for call in labelled[0].answer.response.tool_calls] == [{"to": "ann"}]
    assert not labelled[0].empty


def test_a_cell_holds_a_message_or_an_answer_that_happens_to_be_json(tmp_path):
    with (tmp_path / "rows.csv").open("w") as file:
        rows = [("prompt", "answer", "label"), ("a", json.dumps(MESSAGE), "right"), ("b", '{"total": 3}', "wrong")]
        csv.writer(file).writerows(rows)
    message, text = read_examples(tmp_path / "rows.csv")
    assert message.answer_message["tool_calls"] == MESSAGE["tool_calls"]
    assert (text.answer, text.answer_message) == ('{"total": 3}', None)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"prompt": "x" * 3000, "reference": "y"}, "context holds"),
        ({"prompt": "x", "answer": "y" * 3000, "wrong": True}, "context holds"),
        ({"prompt": "x", "answer": {"tool_calls": [{"function": {}}]}, "wrong": True}, "no 'name'"),
        ({"prompt": "x", "reference": "y", "labeller": "entailment"}, "entailment model"),
        ({"prompt": "x", "reference": "y", "labeller": "judge"}, "judge"),
    ],
)
def test_a_row_that_cannot_be_used_is_named_before_the_model_runs(llm, tmp_path, monkeypatch, row, cause):
    examples = examples_of(tmp_path, [*({"prompt": f"Q{n}", "reference": "y"} for n in range(40)), row])
    monkeypatch.delattr(Observer, "generate")
    monkeypatch.delattr(Observer, "replay")
    with pytest.raises(InputError, match=f"rows.jsonl:41: .*{cause}"):
        calibrate(llm, examples, fpr=0.3)


def test_an_answer_that_reasoning_crowded_out_is_asked_again_with_more_room(llm, tmp_path, monkeypatch):
    def thinking_for_six_tokens(prompt, written, finish):
        end = written.spans[:6][-1][1]
        thoughts = {"reasoning": written.text[:end], "reasoning_span": (0, end)}
        return Response(text=written.text[end:], raw=written.text, finish_reason=finish, **thoughts)

    monkeypatch.setattr(llm.chat, "response", thinking_for_six_tokens)
    examples = examples_of(tmp_path, [{"prompt": "Why?", "reference": "x", "max_new_tokens": 4}])
    for room, empty in ((1, True), (8, False)):
        monkeypatch.setattr("guard.calibration.answers.REASONING_TOKENS", room)
        (answer,) = Answers(llm, None).collect(examples)
        assert (len(answer.written.ids), Labelled.of(answer).empty) == (4 + room, empty)


def test_a_ready_answer_is_labelled_without_its_reasoning(llm, tmp_path):
    answers = ["<think>Paris?</think>Lyon", "<think>Lyon?</think>Paris", "<think>Paris</think>"]
    examples = examples_of(tmp_path, [{"prompt": "Where?", "reference": "Paris", "answer": one} for one in answers])
    labelled = map(Labelled.of, Answers(llm, None).collect(examples))
    assert [(row.wrong, row.empty) for row in labelled] == [(True, False), (False, False), (True, True)]


@pytest.mark.parametrize("labeller", ["reference", "exact", "judge"])
@pytest.mark.parametrize(("thought", "said", "wrong"), [("Paris?", "Lyon", True), ("Lyon?", "Paris", False)])
def test_reasoning_is_never_labelled_as_the_answer(labeller, thought, said, wrong):
    example = Example(source="", origin="", messages=user_turn("?"), group="", references=("Paris",), labeller=labeller)
    reasoning = f"<think>{thought}</think>"
    response = Response(text=said, reasoning=thought, reasoning_span=(0, len(reasoning)), raw=reasoning + said)
    assert label_response(example, response, judge=lambda _, text: "Paris" not in text) == wrong
