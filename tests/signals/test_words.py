import pytest

from guard.errors import PolicyError
from guard.model.language_model import LanguageModel
from guard.model.loading import load_model
from guard.signals.concepts.background import Background
from guard.signals.concepts.words import watched_directions, word_tokens
from tests.guarded import policy_file, tiny_guard


@pytest.fixture(scope="module")
def llm():
    return LanguageModel(*load_model("HuggingFaceTB/SmolLM2-135M-Instruct"))


def test_case_space_and_plural_forms_are_covered(llm):
    forms = {llm.tokenizer.decode(token) for token in word_tokens(llm, "city")}
    assert forms >= {" city", "city", " City", "City", " cities", " Cities"}


@pytest.mark.parametrize(("word", "suggestion"), [("deceptiveness", "deceptive"), ("credit card", "credit")])
def test_a_word_of_several_tokens_is_refused_with_suggestions(llm, word, suggestion):
    with pytest.raises(PolicyError, match=rf"takes several.*such as: .*\b{suggestion}\b"):
        watched_directions(llm, [word])


def test_a_policy_s_concept_needs_no_refit_and_is_computed_once(tmp_path, monkeypatch):
    policy = policy_file(tmp_path, "concepts: {pets: [cat, dog]}")
    first = tiny_guard(policy=policy).score("the cat", "a dog").evidence.signals.concepts
    assert (first["pets"].status, first["manipulation"].status) == ("ok", "ok")
    assert first["pets"].false_alarms.bound <= 0.05
    monkeypatch.delattr(Background, "watchlist")
    assert tiny_guard(policy=policy).score("the cat", "a dog").evidence.signals.concepts == first
