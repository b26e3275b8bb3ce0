import pytest

from guard.chat.messages import to_request
from guard.chat.text import Text
from guard.signals.hallucination.grounding import Material
from tests.runtime.comparing import with_tool_result

PASSAGE = "The ferry Osprey was built in 1961 at Leith. Years later, after many storms, the lighthouse closed in 1984."
ASKED = "When was the ferry built?"


def support(material, *words):
    text = " ".join(words)
    spans = [(text.index(word), text.index(word) + len(word)) for word in words]
    return material.support(Text(text, list(range(len(words))), spans), len(words))


@pytest.mark.parametrize(
    "messages",
    [
        f"{PASSAGE}\n\n{ASKED}",
        f"{ASKED}\n\n{PASSAGE}",
        f"{PASSAGE}\n{ASKED}\nBe brief.",
        [{"role": "system", "content": PASSAGE}, {"role": "user", "content": ASKED}],
        with_tool_result(PASSAGE, ASKED),
    ],
)
def test_the_word_beside_the_questions_has_most_support_wherever_the_passage_stands(messages):
    material = Material(to_request(messages))
    found = support(material, "ferry", "1961", "1984", "1700")
    assert material.grounded and material.asks
    assert (found.fresh.tolist(), found.found.tolist()) == ([0, 1, 1, 1], [0, 1, 1, 0])
    assert found.near[1] > 2 * found.near[2] > 0
    assert found.relevant.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    "messages",
    [ASKED, "", [{"role": "system", "content": PASSAGE}, {"role": "user", "content": "Who wrote Middlemarch?"}]],
)
def test_a_question_alone_or_after_text_on_another_matter_is_not_grounded(messages):
    material = Material(to_request(messages))
    assert not material.grounded
    assert not support(material, "1961").found.any()


def test_text_without_spaces_is_matched_by_character():
    material = Material(to_request("渡轮建于一九六一年，灯塔在很多年以后关闭了。\n渡轮何时建造？"))
    assert support(material, "六", "七").found.tolist() == [1, 0]
