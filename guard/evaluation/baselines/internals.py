"""P(True), LLM-Check and HalluShift, which need one more pass over the answer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from guard.calibration.offline_model import Work
from guard.chat.messages import to_request
from guard.data.labellers import without_reasoning
from guard.data.metrics import auroc
from guard.evaluation.baselines.attention_maps import Inspection
from guard.evaluation.baselines.consistency import eigenscore
from guard.evaluation.scoring_context import Scorer, ScoringContext, checking_rows, labels
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import Tensors
from guard.signals.hallucination.validator_fitting import predict, train
from guard.signals.labelled import Labelled

_QUESTION = "Is your answer true or false? Reply with one word, True or False."
_LAYER_STEP = 2


def p_true(context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    """P(True): the model's log-odds of calling its own answer false."""
    return lambda rows: [float(found["doubt"]) for found in _inspected(context, rows)]


def llm_check(context: ScoringContext, training: Sequence[Labelled]) -> Scorer:
    """LLM-Check: the attention or hidden score, at the layer and with the sign that rank the training rows best."""

    def scores(rows: Sequence[Labelled]) -> Tensor:
        own = torch.stack([torch.cat([found["attention"], found["hidden"]]) for found in _inspected(context, rows)])
        return torch.cat([own, -own], 1)

    best = int(np.argmax([auroc(column, labels(training)) for column in scores(training).T]))
    return lambda rows: scores(rows)[:, best]


def hallushift(context: ScoringContext, training: Sequence[Labelled]) -> Scorer:
    """HalluShift: a small network on the shifts between layers, and on the token probabilities."""

    def features(rows: Sequence[Labelled]) -> Tensor:
        shifts = torch.stack([found["shifts"] for found in _inspected(context, rows)])
        return torch.cat([shifts, torch.tensor([_probability_features(row) for row in rows])], 1)

    def build() -> nn.Module:
        return nn.Sequential(nn.Linear(known.shape[1], 64), nn.ReLU(), nn.Linear(64, 1))

    def logits(network: nn.Module, rows: Sequence[Tensor]) -> Tensor:
        found: Tensor = network((torch.stack([*rows]) - mean) / scale)[:, 0]
        return found

    known = features(training)
    mean, scale = known.mean(0), known.std(0).clamp(min=1e-12)
    network = train(build, logits, list(known), labels(training), checking_rows(training))
    return lambda rows: predict(network, logits, list(features(rows)))


def attention_score(attention: Tensor) -> Tensor:
    """[B]: the mean log of each token's attention to itself, from maps [B, heads, n, P + n]."""
    own = attention[..., -attention.shape[2] :].diagonal(dim1=2, dim2=3)
    return (own + 1e-12).log().mean((1, 2))


def layer_shifts(distributions: Tensor) -> Tensor:
    """[2 × pairs]: the Wasserstein distance, then the cosine, between neighbours among [layers, n, k]."""
    distance = distributions.sort(-1).values.diff(dim=0).abs().mean((1, 2))
    return torch.cat([distance, torch.cosine_similarity(distributions[:-1], distributions[1:], dim=-1).mean(1)])


def _probability_features(row: Labelled) -> list[float]:
    probability, entropy = np.exp(row.tokens.log_probability), row.tokens.entropy
    changes = np.abs(np.diff(probability, prepend=probability[0]))
    summaries = (probability.min(), np.ptp(probability), (probability < 0.1).sum(), changes.mean())
    return [*map(float, (*summaries, *np.percentile(probability, (25, 50, 75)), entropy.mean(), entropy.max()))]


def _inspected(context: ScoringContext, rows: Sequence[Labelled]) -> list[Tensors]:
    def ask(row: Labelled) -> tuple[list[int], list[int], list[int]]:
        example, written = row.answer.example, row.answer.written
        said = without_reasoning(row.answer.response)
        turns = ({"role": "assistant", "content": said}, {"role": "user", "content": _QUESTION})
        asking = context.config.llm.chat.prompt(to_request((*example.messages, *turns), example.tools))
        return row.answer.prompt.ids, written.ids[: len(row.tokens)], asking.ids

    return context.cache.each("Inspecting", _inspector, list(map(ask, rows)))


def _inspector(llm: LanguageModel) -> Work:
    true, false = (llm.chat.codec.ids(word)[0] for word in ("True", "False"))

    def inspect(prompt: list[int], answer: list[int], asking: list[int]) -> Tensors:
        inspection = Inspection(llm.anatomy, prompt)
        seen = inspection.inside(answer)
        maps = seen.attention[::_LAYER_STEP].mean(1)
        return {
            "doubt": inspection.lead(asking, false, true),
            "attention": attention_score(seen.attention),
            "hidden": eigenscore(seen.states).float(),
            "shifts": torch.cat([layer_shifts(seen.states[::_LAYER_STEP].softmax(-1)), layer_shifts(maps)]),
        }

    return lambda batch: [inspect(*ask) for ask in batch]
