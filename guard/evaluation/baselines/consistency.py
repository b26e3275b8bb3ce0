"""SelfCheckGPT, Semantic Entropy and INSIDE, which ask how far sampled answers agree. All read the same samples."""

from collections.abc import Callable, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from guard.calibration.offline_model import Work, batched
from guard.data.entailment import sentences
from guard.data.labellers import without_reasoning
from guard.errors import require_extra
from guard.evaluation.baselines.resampling import Samples, sample
from guard.evaluation.scoring_context import Scorer, ScoringContext
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import Tensors
from guard.signals.labelled import Labelled

SAMPLES = 5
TEMPERATURE = 0.7
_BATCH_TOKENS = 16_000
_BATCH_PROMPTS = 32
_RIDGE = 1e-3

_Ask = tuple[int, list[int]]
"""The most new tokens, and the prompt."""


def self_check(context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    """SelfCheckGPT in its NLI form: how strongly the samples contradict the answer's sentences."""

    def score(row: Labelled, samples: Samples) -> float:
        question, text = row.answer.example.question, without_reasoning(row.answer.response)
        claims = [f"{question} {sentence}" for sentence in sentences(text) or [text]]
        pairs = [(other, claim) for other in _statements(context, row, samples) for claim in claims]
        found = context.nli(pairs)
        return float(np.mean([found[pair][1] / (sum(found[pair]) + 1e-12) for pair in pairs]))

    return lambda rows: list(map(score, rows, _samples(context, rows)))


def semantic_entropy(context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    """Semantic Entropy: how widely the samples' probability is spread over different meanings."""
    return _over_meanings(context, entropy_of_meanings)


def inside(context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    """INSIDE: how widely the samples' hidden states differ, by their EigenScore."""
    return lambda rows: [float(eigenscore(samples.embedding)) for samples in _samples(context, rows)]


def polygraph_semantic_entropy(context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    """LM-Polygraph's estimator, on the samples and classes that ours reads."""
    estimator = _polygraph().SemanticEntropy()

    def entropy(classes: Sequence[int], log_probability: Tensor) -> float:
        names = sorted(set(classes))
        grouping = {
            "class_to_sample": [[[index for index, own in enumerate(classes) if own == name] for name in names]],
            "sample_to_class": [[names.index(own) for own in classes]],
        }
        # Of the texts, it reads only how many there are.
        statistics = {"sample_log_probs": [log_probability.tolist()], "sample_texts": [[""] * len(classes)]}
        return float(estimator({**statistics, "semantic_classes_entail": grouping})[0])

    return _over_meanings(context, entropy)


def polygraph_eigenscore(context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    """LM-Polygraph's estimator, on the states that `inside` reads."""
    estimator = _polygraph().EigenScore()
    return lambda rows: estimator(
        {"sample_embeddings": [s.embedding.numpy() for s in _samples(context, rows)]}
    ).tolist()


def meaning_classes(texts: Sequence[str], entails: Callable[[str, str], bool]) -> list[int]:
    """For each text, the first text of the first class with which it has entailment both ways."""
    classes: list[int] = []
    for index, text in enumerate(texts):
        same = (first for first in sorted(set(classes)) if entails(text, texts[first]) and entails(texts[first], text))
        classes.append(next(same, index))
    return classes


def entropy_of_meanings(classes: Sequence[int], log_probability: Tensor) -> float:
    """Minus the mean over samples of the log of the probability summed over the sample's class."""
    member = torch.tensor(classes)
    return float(-log_probability.where(member[:, None] == member, -torch.inf).logsumexp(1).mean())


def eigenscore(vectors: Tensor) -> Tensor:
    """[...]: the mean log eigenvalue of the covariance between vectors [..., k, d]."""
    centred = vectors.double() - vectors.double().mean(-1, keepdim=True)
    values: Tensor = torch.linalg.eigvalsh(centred @ centred.mT)
    return (values.clamp(min=0) + _RIDGE).log().mean(-1)


def _polygraph() -> Any:
    require_extra("polygraph", "lm_polygraph")
    from lm_polygraph import estimators

    return estimators


def _over_meanings(context: ScoringContext, entropy: Callable[[Sequence[int], Tensor], float]) -> Scorer:
    def score(row: Labelled, samples: Samples) -> float:
        texts = _statements(context, row, samples)
        found = context.nli(list(permutations(dict.fromkeys(texts), 2)))
        return entropy(meaning_classes(texts, lambda a, b: a == b or found[a, b][0] > 0.5), samples.log_probability)

    return lambda rows: list(map(score, rows, _samples(context, rows)))


def _statements(context: ScoringContext, row: Labelled, samples: Samples) -> list[str]:
    """Each sample after its question, which gives a bare name or number its meaning."""
    llm, answer = context.config.llm, row.answer
    written = (llm.written(answer.prompt, tokens[tokens >= 0].tolist(), False) for tokens in samples.tokens)
    responses = (llm.chat.response(answer.prompt, text, "stop") for text in written)
    return [f"{answer.example.question} {without_reasoning(response).strip()}" for response in responses]


def _samples(context: ScoringContext, rows: Sequence[Labelled]) -> list[Samples]:
    asks = [(_limit(row), row.answer.prompt.ids) for row in rows]
    found = context.cache.each("Sampling", _sampler, asks, batches=_batches)
    return [Samples(**tensors) for tensors in found]


def _limit(row: Labelled) -> int:
    """A replayed answer may be longer than the row's limit, and samples must have room to say as much."""
    return max(row.answer.example.max_new_tokens, len(row.tokens))


def _sampler(llm: LanguageModel) -> Work:
    def work(batch: Sequence[_Ask]) -> list[Tensors]:
        found = sample(llm.anatomy, [prompt for _, prompt in batch], SAMPLES, batch[0][0], TEMPERATURE)
        return [vars(samples) for samples in found]

    return work


def _batches(asks: dict[Path, _Ask]) -> list[list[Path]]:
    sizes = {path: (len(prompt), limit) for path, (limit, prompt) in asks.items()}
    by_limit_and_length = dict(sorted(sizes.items(), key=lambda pair: pair[1][::-1]))
    return list(batched(by_limit_and_length, _BATCH_TOKENS // SAMPLES, _BATCH_PROMPTS))
