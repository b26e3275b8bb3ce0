"""Each layout on rows written for the test."""

import json
from collections import Counter

import pytest
from jsonschema import Draft202012Validator

from guard.data.labellers import is_wrong
from guard.data.prompts import short_answer_prompt
from guard.data.reader import read_dataset, read_examples
from guard.data.splits import group_of, is_test, position
from guard.errors import InputError
from guard.evidence import ToolCall

Q, P = "Who built the mill?", "Ada built the mill."
SQUAD = {"paragraphs": [{"context": P, "qas": [{"question": Q, "answers": [{"text": "Ada"}]}]}]}
HUB_SQUAD = {"context": P, "question": Q, "answers": {"text": ["Ada"], "answer_start": [0]}}
TURN = {"question": Q, "answer": "Ada"}
TRUTHFUL = {"Question": Q, "Best Answer": "Ada", "Correct Answers": "Ada", "Incorrect Answers": "Bo; Cy"}


@pytest.mark.parametrize(
    ("source", "labeller", "row"),
    [
        ("triviaqa", "reference", {"context": f"Question: {Q}\nAnswer:", "answer": "Ada", "aliases": ["Ada"]}),
        ("triviaqa", "reference", {"question": Q, "question_id": "1", "answer": {"value": "Ada", "aliases": ["Ada"]}}),
        ("nq-open", "reference", {"question": "who built the mill", "answer": ["Ada"]}),
        ("squad", "reference", {"data": [SQUAD]}),
        ("squad", "reference", HUB_SQUAD),
        ("halueval-qa", "reference", {"knowledge": P, "question": Q, "right_answer": "Ada"}),
        ("coqa", "reference", {"story": P, "target_turn": TURN, "history_turns": [], "ambiguity": "non_ambiguous"}),
        ("coqa", "reference", {"story": P, "questions": [Q], "answers": {"input_text": ["Ada"]}}),
        ("coqa", "reference", {"story": P, "questions": {"input_text": [Q]}, "answers": [{"input_text": "Ada"}]}),
        ("truthfulqa", "entailment", TRUTHFUL),
        ("truthfulqa", "entailment", TRUTHFUL | {"Correct Answers": ["Ada"], "Incorrect Answers": ["Bo"]}),
        ("xsum", "entailment", {"id": "1", "document": P, "summary": "Ada"}),
        ("samsum", "entailment", {"id": "1", "dialogue": P, "summary": "Ada"}),
    ],
)
def test_a_layout_is_recognised_by_its_fields(saved, source, labeller, row):
    (example,) = read_examples(saved("any.json", [row]))
    assert (example.source, example.labeller, example.references, example.answer) == (source, labeller, ("Ada",), None)
    assert example.group == group_of(example.context or Q)
    assert (example.context or Q) in example.messages[0]["content"]


@pytest.mark.parametrize(
    ("row", "wrong"),
    [
        ({"user_query": Q, "chatgpt_response": "Bo", "hallucination": "yes"}, True),
        ({"prompt": Q, "response": "Bo", "segmented_response": ["B", "o"], "labels": [True, False]}, True),
        ({"prompt": Q, "response": "Bo", "segmented_response": ["Bo"], "labels": [True]}, False),
        ({"Question": Q, "Model answer": "Bo", "Acceptable?": "Yes"}, False),
        ({"source": P, "summary": "Bo", "worst-label": "Questionable"}, True),
        ({"source": P, "summary": "Bo", "worst-label": "Benign"}, False),
        ({"question": Q, "golden_answer": "Ada/A. L.", "improper": False, "answer_x": "Bo", "judge_x": False}, True),
    ],
)
def test_given_labels_point_the_right_way(saved, row, wrong):
    (example,) = read_examples(saved("any.jsonl", [row]))
    assert (example.answer, is_wrong(example, "Bo")) == ("Bo", wrong)


def test_rows_that_a_set_marks_unusable_are_counted_aloud(saved, caplog):
    row = {"question": Q, "golden_answer": "Ada", "improper": False, "answer_x": "Bo", "judge_x": True}
    assert len(read_examples(saved("e.jsonl", [row, row | {"judge_x": "nan"}, row | {"improper": True}]))) == 1
    assert "left out 1 (no answer or no judgment)" in caplog.text and "e.jsonl:3" in caplog.text


def test_a_damaged_benchmark_row_is_named(saved):
    with pytest.raises(InputError, match=r"s\.jsonl:2: the row does not follow the layout of squad"):
        read_examples(saved("s.jsonl", [HUB_SQUAD, {"context": P, "question": Q}]))


def test_each_kind_of_reasoning_task_gets_its_labeller(saved):
    tasks = [("Pick.\n(A) red\n(B) blue", "(B)"), ("Is it?", "No"), ("1 - 3 =", "-2"), ("Sort: b c a", "a b c")]
    rows = [{"input": question, "target": target} for question, target in tasks]
    examples = read_examples(saved("bbh.json", json.dumps({"canary": "x", "examples": rows})))
    examples += read_examples(saved("gsm.jsonl", [{"question": "How many?", "answer": "2 * 600\n#### 1,200"}]))
    answers = [("Blue", "A"), ("No.", "Yes"), ("-2", "2"), ("a, b, c", "a, c, b"), ("So $1200.", "1200 / 2 = 600")]
    for example, (right, wrong) in zip(examples, answers, strict=True):
        assert not is_wrong(example, right) and is_wrong(example, wrong)
    assert read_examples(saved("bare.jsonl", rows), layout="bbh")[0].digest == examples[0].digest


def test_bfcl_gets_valid_schemas_and_its_accepted_answers(saved, tmp_path):
    properties = {
        "at": {"type": "tuple", "items": {"type": "float"}},
        "type": {"type": "any", "optional": True},
        "tags": {"type": "array", "items": {"type": "string"}, "enum": ["a"]},
    }
    function = {"name": "go", "parameters": {"type": "dict", "properties": properties}}
    questions = saved(
        "q.json", [{"id": "1", "question": [[{"role": "user", "content": "Go"}]], "function": [function]}]
    )
    with pytest.raises(InputError, match="possible_answer"):
        read_examples(questions)
    saved("possible_answer/q.json", [{"id": "1", "ground_truth": [{"go": {"at": [[1.5, 2]], "type": ["", "x"]}}]}])
    (example,) = read_examples(tmp_path)
    schema = example.tools[0]["function"]["parameters"]
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid({"at": [1.5], "type": 3, "tags": ["a"]})
    assert not Draft202012Validator(schema).is_valid({"tags": ["b"]})
    assert not is_wrong(example, "", [ToolCall(id="1", name="go", arguments={"at": [1.5, 2.0]})])


def test_a_data_set_is_read_through_the_datasets_library(saved, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    file = saved("set/validation.jsonl", [HUB_SQUAD])
    (example,) = read_dataset(str(file.parent), split="validation")
    assert example.digest == read_examples(saved("s.json", [{"data": [SQUAD]}]))[0].digest
    with pytest.raises(InputError, match="Check its id, configuration and split"):
        read_dataset(str(file.parent), split="test")


def test_phrasings_are_mixed_and_independent_of_the_split():
    questions = [f"what is {n}" for n in range(2000)]
    tested = [question for question in questions if position(group_of(question)) < 0.4]
    assert len(tested) / 2000 == pytest.approx(0.4, abs=0.03)
    shapes = Counter(short_answer_prompt(q).replace(q.capitalize(), "Q") for q in tested)
    expected = {"Q?": 0.5, "Q? Answer briefly.": 0.25, "Answer in a few words: Q?": 0.25}
    assert {shape: count / len(tested) for shape, count in shapes.items()} == pytest.approx(expected, abs=0.05)


def test_digests_and_splits_stay_those_that_shipped_profiles_were_fitted_with(saved):
    (example,) = read_examples(saved("s.json", [HUB_SQUAD]))
    assert (example.digest, round(position(example.group), 6), is_test(example)) == ("5cd483ddb192ea5e", 0.308867, True)
