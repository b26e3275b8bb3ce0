from dataclasses import replace

import pytest
import torch
from torch.utils._pytree import tree_leaves

from guard import Guard
from guard.chat.messages import to_request
from guard.signals.hallucination.detector import Detectors
from guard.signals.profile import Fitted
from guard.signals.signal_set import TracedAnswer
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
def reader():
    model, tokenizer = tiny_model(max_position_embeddings=1024), tiny_tokenizer()
    profile = random_profile(model, tokenizer)
    general = Detectors.of(profile).serving("general")
    detectors = Detectors({"general": general, "grounded": replace(general, probe=-general.probe)})
    return Guard(model, tokenizer, profile=profile.revised(Fitted(detectors.groups(), {}))).reader


def traced(reader):
    llm = reader.llm
    for question, answer in ANSWERS:
        prompt = llm.chat.prompt(to_request(question))
        written = llm.given(prompt, answer)
        seen = reader.generator.observer.replay(prompt.ids, written.ids, ended=True)
        yield TracedAnswer(prompt, written, llm.chat.response(prompt, written, "stop"), seen.trace)


def test_answers_of_every_kind_get_together_the_signals_that_they_get_alone(reader):
    answers = list(traced(reader))
    for together, answer in zip(reader.signals.findings(answers, ()), answers, strict=True):
        (alone,) = reader.signals.findings([answer], ())
        one, other = (tree_leaves(signals.model_dump(exclude=ROUNDED)) for signals in (together, alone))
        assert one == pytest.approx(other, abs=2e-4)


def test_one_answer_that_is_not_finite_costs_the_others_nothing(reader):
    answers = list(traced(reader))
    answers[0].trace.steps["hallucination/states"][0] = torch.nan
    statuses = [signals.hallucination.status for signals in reader.signals.findings(answers, ())]
    assert statuses == ["error", "ok", "not_applicable", "ok", "ok"]
