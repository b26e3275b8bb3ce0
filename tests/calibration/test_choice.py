import pytest

from guard.evidence import Response, ToolCall
from guard.runtime.refinement.choice import Contender, choose

CALLING = Response(text="Paying.", tool_calls=(ToolCall(id="1", name="pay"),))
CUT_OFF = Response(text="It is", finish_reason="length")


def contender(name, risk, response=None, **rest):
    return Contender(name, response or Response(text=name), risk, **rest)


def test_the_first_of_the_least_risky_stands_if_it_clears_the_margin():
    original = contender("original", 0.75)
    candidates = [contender("better", 0.375), contender("best", 0.25), contender("as good", 0.25)]
    assert [choose(original, candidates, margin).answer for margin in (0.25, 0.5)] == ["best", "original"]


@pytest.mark.parametrize(
    "candidate",
    [
        contender("unscored", None),
        contender("by another detector", 0, comparable=False),
        contender("blocked", 0, released=False),
        contender("a call", 0, CALLING),
        contender("cut off", 0, CUT_OFF),
        contender("only thoughts", 0, Response(reasoning="Hm.", raw="<think>Hm.</think>")),
    ],
    ids=lambda candidate: candidate.answer,
)
def test_some_candidates_never_stand(candidate):
    assert choose(contender("original", 0.9), [candidate], 0.1).answer == "original"


def test_a_withheld_original_stays_and_a_cut_off_one_may_give_way_to_another():
    assert choose(contender("original", 0.9, released=False), [contender("new", 0)], 0.1).answer == "original"
    assert choose(contender("original", 0.9, CUT_OFF), [contender("new", 0, CUT_OFF)], 0.1).answer == "new"
