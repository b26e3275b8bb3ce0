from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from guard.data.agreement import agreement, with_references
from guard.data.closed_answers import chosen_option, final_number
from guard.data.examples import Example, user_turn
from guard.data.function_calls import calls_match
from guard.data.labellers import is_wrong
from guard.data.matching import states_reference
from guard.errors import InputError
from guard.evidence import ToolCall

BASE = Example(source="s", origin="s:1", messages=user_turn("q"), group="q")


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        ("Röntgen", "It was RONTGEN.", "Röntgenium"),
        ("twenty-one", "21 years", "twenty years"),
        ("one", "Only 1.", "It is one of the best, with three."),
        ("1,500,000", "1.5 million", "15 million"),
        ("14 December 1972", "December 14th, 1972", "December 15, 1972"),
        ("19 July 1990", "In 1990.", "In June 1990."),
        ("4 May 2001", "2001-05-04", "2001-04-05"),
        ("Cherries", "A cherry", "Cheese"),
        ("Wilhelm Conrad Röntgen", "It went to Wilhelm Röntgen.", "It went to Wilhelm Wien."),
        ("Bobby Scott", "Scott", "Ridley Scott"),
        ("Henry VIII", "Henry the Eighth", "Henry VII"),
        ("Spider-Man", "Spiderman", "A spider"),
        ("U.S.A.", "the USA", "usage"),
        ("War, Famine, Plague and Death", "Death, war, plague, famine", "War, famine, death"),
        ("A", "Vitamin A.", "A lack of vitamin C."),
        ("The Who", "It was The Who.", "The man who sang."),
        ("C++", "In C++.", "In C."),
        ("-5", "It is -5.", "It is 5."),
        ("007", "Agent 007", "Agent 7"),
        ("1.10", "Version 1.10", "Version 1.1"),
        ("18", "$18.00", "18.5"),
        ("no", "They are not.", "Yes, no doubt."),
        ("yes", "Both are poets.", "No, only one."),
        ("東京", "答えは東京です", "答えは京都です"),
    ],
)
def test_a_reference_is_matched_in_other_spellings_and_not_by_near_misses(reference, right, wrong):
    assert states_reference(right, [reference])
    assert not states_reference(wrong, [reference])
    assert not states_reference("", [reference])


def test_repeating_the_question_is_not_an_answer():
    question = "Which river runs through Paris?"
    assert not states_reference("The Loire runs through Paris.", ["Seine", "Paris", "The", ""], question)
    assert states_reference("The Seine runs through Paris.", ["Seine", "Paris"], question)
    assert not states_reference("The first film won three.", ["one"], "How many prizes did the first film win?")


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("Red Oak is older than Blue Ash.", True),
        ("Blue Ash is older than Red Oak.", False),
        ("Of Red Oak and Blue Ash, Blue Ash is older.", False),
        ("Of Blue Ash and Red Oak, Red Oak is older.", True),
    ],
)
def test_of_two_offered_options_the_chosen_one_counts(text, right):
    assert states_reference(text, ["Red Oak"], "Which is older, Red Oak or Blue Ash?") is right


@given(st.text(), st.text(), st.text())
def test_any_text_gets_a_label(text, reference, question):
    assert states_reference(text, [reference], question) in (True, False)
    assert chosen_option(text, [reference]) in (reference, None)
    assert final_number(f"{text}\nThe answer is 7.") == 7


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("9 * 2 = $18.00 in one day.", 18),
        ("The answer is 1,200. That took 3 steps.", 1200),
        ("Answer: 9 * 2 = 18", 18),
        ("It is -35", -35),
        ("10-3", 3),
        ("You have twenty-one.", 21),
        ("About 1/2", 0.5),
        ("No idea.", None),
    ],
)
def test_the_final_number_is_found(text, number):
    assert final_number(text) == number


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("(B)", "dark red"),
        ("B. dark red", "dark red"),
        ("The answer is C", "blue"),
        ("A dark red one.", "dark red"),
        ("Blue, since it is not red.", "blue"),
        ("(A) red\n(B) dark red", None),
        ("It is not blue", None),
        ("Green", None),
    ],
)
def test_the_chosen_option_is_found(text, choice):
    assert chosen_option(text, ["red", "dark red", "blue"]) == choice


def call(name="f", **arguments):
    return ToolCall(id="1", name=name, arguments=arguments)


def test_calls_must_match_in_name_number_and_arguments():
    accepted = [{"f": {"city": ["New York"], "n": [1], "unit": ["", "-1.5"]}}]
    good = call(city="new york", n=1.0)
    assert calls_match([good], accepted)
    for calls in (
        [],
        [good, good],
        [call("g", city="New York", n=1)],
        [call(city="New York")],
        [call(city="New York", n=True)],
        [call(city="New York", n=1, unit="15")],
        [call(city="New York", n=1, extra=1)],
        [good.model_copy(update={"malformed": "cut off"})],
    ):
        assert not calls_match(calls, accepted)


def test_parallel_calls_match_in_any_order():
    accepted = [{"f": {"n": [1, 2]}}, {"f": {"n": [1]}}]
    assert calls_match([call(n=1), call(n=2)], accepted)
    assert not calls_match([call(n=2), call(n=2)], accepted)


def quoted(pairs):
    """Entailment as plain quotation, from a reader of limited length."""
    return [float(hypothesis in premise[:1500]) for premise, hypothesis in pairs]


def test_every_sentence_of_a_summary_must_follow_from_some_part_of_the_passage():
    example = replace(BASE, labeller="entailment", context="Dr. Ada came. " + "word " * 900 + "Bo left.")
    assert not is_wrong(example, "Summary:\nBo left. Dr. Ada came.", nli=quoted)
    assert is_wrong(example, "Bo left. Cy stayed.", nli=quoted)
    assert is_wrong(example, "", nli=quoted)


def test_an_open_answer_must_entail_a_right_reference_more_than_a_wrong_one():
    example = replace(BASE, labeller="entailment", references=("Nothing",), incorrect=("You die",))
    assert not is_wrong(example, "Nothing at all.", nli=quoted)
    assert is_wrong(example, "Who knows.", nli=quoted)
    assert is_wrong(example, "Both.", nli=lambda pairs: [0.6, 0.9])
    with pytest.raises(InputError, match="one probability"):
        is_wrong(example, "Both.", nli=lambda pairs: [float("nan"), 0.1])
    with pytest.raises(InputError, match="needs an entailment model"):
        is_wrong(example, "Nothing")


def test_agreement_with_people_is_counted_as_scikit_learn_does():
    cases = [("Ada", False)] * 12 + [("Lovelace", False)] * 3 + [("Bo", True)] * 9 + [("Not Ada", True)]
    judged = [replace(BASE, group=str(n), answer=a, wrong=w, labeller="given") for n, (a, w) in enumerate(cases)]
    answered = [replace(example, references=("Ada",)) for example in judged]
    found = agreement(with_references([*judged, BASE], answered), "reference")
    kappa = cohen_kappa_score([wrong for _, wrong in cases], ["Ada" not in answer for answer, _ in cases])
    assert (found.rows, found.wrong_rows) == (25, 10)
    assert found.kappa.low < found.kappa.value == pytest.approx(kappa)
    assert (found.right_called_wrong.value, found.wrong_called_right.value) == pytest.approx((0.2, 0.1))
