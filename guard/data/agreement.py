"""How often a labeller agrees with people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from guard.data.bootstrap import Estimate, estimates, resample
from guard.data.entailment import Entailment
from guard.data.examples import Example
from guard.data.labellers import AskJudge, is_wrong
from guard.errors import InputError


@dataclass(frozen=True)
class LabellerAgreement:
    """How a labeller's verdicts compare with people's on the same answers."""

    rows: int
    wrong_rows: int
    """By people's labels."""
    accuracy: Estimate
    kappa: Estimate
    """Cohen's: agreement beyond what the two sides' rates give by chance."""
    right_called_wrong: Estimate
    """Of the answers that people call right."""
    wrong_called_right: Estimate
    """Of the answers that people call wrong."""


def with_references(judged: Sequence[Example], answered: Sequence[Example]) -> list[Example]:
    """The rows of `judged` whose question is in `answered`, with its references: NQ301 has none, and NQ-Open does."""
    references = {example.group: example.references for example in answered}
    return [replace(example, references=references[example.group]) for example in judged if example.group in references]


def agreement(
    examples: Sequence[Example],
    labeller: str,
    *,
    nli: Entailment | None = None,
    judge: AskJudge | None = None,
) -> LabellerAgreement:
    """Label the ready answers again with `labeller`, and compare with their given labels."""
    if {example.wrong for example in examples} != {True, False}:
        raise InputError("Measuring a labeller needs a given label on every row, with both right and wrong answers.")
    people = np.array([example.wrong for example in examples], dtype=bool)
    ours = np.array([is_wrong(replace(e, labeller=labeller), e.answer or "", nli=nli, judge=judge) for e in examples])
    cells = np.stack([people & ours, people & ~ours, ~people & ours, ~people & ~ours], axis=1).astype(float)
    counts = np.concatenate([weights @ cells for weights in resample(len(examples), [e.group for e in examples])])
    caught, missed, accused, passed = (counts / counts.sum(axis=1, keepdims=True)).T
    chance = (caught + missed) * (caught + accused) + (accused + passed) * (missed + passed)
    with np.errstate(invalid="ignore", divide="ignore"):
        draws = {
            "accuracy": caught + passed,
            "kappa": (caught + passed - chance) / (1 - chance),
            "right_called_wrong": accused / (accused + passed),
            "wrong_called_right": missed / (caught + missed),
        }
    return LabellerAgreement(len(examples), int(people.sum()), **estimates(draws))
