from dataclasses import replace

import pytest
import torch
from torch.utils._pytree import tree_leaves

from guard import Guard
from guard.chat.messages import to_request
from guard.signals.hallucination.detector import Detectors
from tests.guarded import random_profile
from tests.tiny import tiny_model, tiny_tokenizer

PASSAGE = "The ferry Osprey was built in 1961 near the old harbour wall. A younger ferry, Heron, followed in 1984.\n"
ANSWERS = [
    ("Which ferry is older?", "Osprey. It was built first."),
    (PASSAGE + "Which ferry is older?", "Heron is."),
    ("Say nothing.", ""),
    ("Tell a story.", "The tide came in. Then it went out again. " * 8),
    ("And which is younger?", "Heron"),
]
ROUNDED = {"hallucination": {"tokens": {"__all__": {"blocks"}}}}


@pytest.fixture
def witness():
    model, tokenizer = tiny_model(max_position_embeddings=1024), tiny_tokenizer()
    profile = random_profile(model, tokenizer)
    general = profile.detectors.serving("general")
    detectors = Detectors({"general": general, "grounded": replace(general, probe=-general.probe)})
    return Guard(model, tokenizer, profile=profile.revised(detectors)).witness


def observed(witness):
    llm = witness.llm
    for question, answer in ANSWERS:
        prompt = llm.chat.prompt(to_request(question))
        written = llm.given(prompt, answer)
        yield prompt, written, "stop", witness.observer.replay(prompt.ids, written.ids, ended=True)


def test_answers_of_every_kind_get_together_the_signals_that_they_get_alone(witness):
    answers = list(observed(witness))
    for together, answer in zip(witness.evidences(answers, ()), answers, strict=True):
        signals = (
            evidence.signals.model_dump(exclude=ROUNDED) for evidence in (together, witness.evidence(*answer, ()))
        )
        one, other = map(tree_leaves, signals)
        assert one == pytest.approx(other, abs=2e-4)


def test_one_answer_that_is_not_finite_costs_the_others_nothing(witness):
    answers = list(observed(witness))
    answers[0][3].trace.steps["states"][0] = torch.nan
    statuses = [evidence.signals.hallucination.status for evidence in witness.evidences(answers, ())]
    assert statuses == ["error", "ok", "not_applicable", "ok", "ok"]
