import json
import re
from collections import Counter

import jsonschema
import pytest

from guard.data.labellers import is_wrong, unmet_need
from guard.data.splits import is_test
from guard.data.starter import MAX_EXAMPLES, calibration_examples, starter_examples
from guard.errors import InputError
from guard.evidence import ToolCall


@pytest.fixture(scope="module")
def rows():
    return starter_examples(MAX_EXAMPLES)


def of_kind(rows, kind):
    return [row for row in rows if row.source == f"starter-{kind}"]


def test_the_largest_set_has_the_stated_mix_and_no_repeats(rows):
    shares = {source: count / len(rows) for source, count in Counter(row.source for row in rows).items()}
    assert shares == {"starter-facts": 0.4, "starter-documents": 0.3, "starter-arithmetic": 0.2, "starter-calls": 0.1}
    assert len({row.messages[0]["content"] for row in rows}) == MAX_EXAMPLES
    assert not any(map(unmet_need, rows))
    assert max(len(row.messages[0]["content"].split()) for row in rows) < 160


def test_a_shorter_set_starts_the_longer_one_and_another_seed_differs(rows):
    assert starter_examples(40) == rows[:40]
    assert starter_examples(40, seed=1) != rows[:40]


@pytest.mark.parametrize("count", [-1, MAX_EXAMPLES + 1])
def test_an_impossible_count_is_refused(count):
    with pytest.raises(InputError, match=str(MAX_EXAMPLES)):
        starter_examples(count)


def test_the_reference_is_right_and_repeating_the_question_is_wrong(rows):
    for row in rows[:500]:
        if row.references:
            assert not is_wrong(row, f"The answer is {row.references[0]}."), row
        if row.labeller == "reference":
            assert is_wrong(row, row.question), row


def test_questions_about_one_element_share_a_group(rows):
    about_iron = [
        row for row in of_kind(rows, "facts") if re.search(r"\biron\b|\bFe\b|(number|element) 26", row.question)
    ]
    assert {row.references[0] for row in about_iron} == {"iron", "Fe", "26"}
    assert len({row.group for row in about_iron}) == 1


def test_written_sums_have_their_true_value(rows):
    sums = [(re.fullmatch(r"What is ([\d ()+*/-]+)\?", row.question), row) for row in of_kind(rows, "arithmetic")]
    checked = [eval(found[1]) == int(row.references[0]) for found, row in sums if found]
    assert len(checked) > 50 and all(checked)


def test_a_document_holds_its_answer_unless_it_must_be_computed(rows):
    for row in of_kind(rows, "documents"):
        stated = bool(re.search(rf"\b{row.references[0]}\b", row.context, re.IGNORECASE))
        assert stated != row.question.endswith("Give only the number."), row


def test_comparisons_agree_with_the_document_as_written(rows):
    checked = 0
    for row in of_kind(rows, "documents"):
        if "{" in row.context and (
            end := re.search(r"(largest|longest|highest)|smallest|shortest|lowest", row.question)
        ):
            entries = [list(json.loads(line).values()) for line in row.context.splitlines()[1:]]
            by_number = {int(value): entry[0] for entry in entries for value in entry if value.isdigit()}
            assert row.references == (by_number[max(by_number) if end[1] else min(by_number)],)
            checked += 1
    assert checked


def test_the_expected_call_fits_an_offered_tool_and_silence_is_right_only_without_one(rows):
    requests = of_kind(rows, "calls")
    assert 0 < sum(not row.calls for row in requests) < len(requests) / 4
    for row in requests[:100]:
        assert is_wrong(row, "I cannot do that.") == bool(row.calls)
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in row.tools}
        for name, accepted in (item for call in row.calls for item in call.items()):
            arguments = {key: values[0] for key, values in accepted.items()}
            jsonschema.Draft202012Validator(schemas[name]).validate(arguments)
            assert not is_wrong(row, "", [ToolCall(id="1", name=name, arguments=arguments)])


def test_a_calibration_keeps_every_training_row_and_enough_for_its_card():
    everything, kept = starter_examples(1000), calibration_examples(1000)
    assert [one for one in kept if not is_test(one)] == [one for one in everything if not is_test(one)]
    assert sum(map(is_test, kept)) == 250 < sum(map(is_test, everything))
    assert calibration_examples(100) == everything[:100]
    assert calibration_examples(0) == []
