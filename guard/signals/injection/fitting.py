"""Fitting the injection probe on model-written documents, with and without planted instructions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import cycle
from random import Random

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from guard.chat.messages import to_request
from guard.data.starter import starter_examples
from guard.errors import InputError
from guard.evidence import Span
from guard.model.language_model import LanguageModel
from guard.model.tensor_files import remembered
from guard.signals.concepts.background import Background, benign_prompt, document_rate, prompt_states, watched_logits
from guard.signals.concepts.watchlist import Watchlist, highest_window
from guard.signals.corpus import Item, Part, Placement, assorted, benign_documents, items, threshold_documents
from guard.signals.injection.planting import DocumentPrompt, plant
from guard.signals.injection.probe import USES, InjectionProbe, Use
from guard.signals.threshold import Threshold, tail_slope

_DATA: dict[Use, str] = {
    "marked": "model-written benign documents, as tool results and marked parts",
    "pasted": "model-written benign documents, pasted into a user's request",
}
_INVERSE_PENALTY = 2e-4
_UNCLEAR = 2
"""Tokens at the start of an instruction, and after its end, that are too early or too late to label."""


def fit_injection(background: Background, manipulation: Watchlist | None) -> InjectionProbe:
    """Fit the injection probe and its thresholds. The `manipulation` watchlist's score is one of its features."""
    llm = background.llm
    training, unseen = list(training_cases(llm)), list(_benign_cases(llm, threshold_documents(), "threshold"))
    prompts = [(case.prompt.ids, case.planted) for case in training + unseen]
    inputs = (background.key, manipulation and manipulation.words, prompts)
    fitted = remembered("injection", inputs, lambda: _fit_probes(background, manipulation, training, unseen))
    thresholds: dict[str, Threshold] = {}
    for use in USES:
        lengths = [sum(len(run.rows) for run in case.runs) for case in unseen if case.use == use]
        peaks, slope = fitted[f"{use}.peaks"], float(fitted[f"{use}.slope"])
        thresholds[use] = Threshold.bounding(peaks, document_rate(background.fpr), _DATA[use], lengths, slope)
    weights = torch.stack([fitted[f"{use}.weights"] for use in USES])
    by_layer = weights[:, :-2].view(len(USES), len(background.layers), -1).transpose(0, 1)
    return InjectionProbe(thresholds, by_layer.contiguous(), lens=weights[:, -2], bias=weights[:, -1])


def _fit_probes(
    background: Background,
    manipulation: Watchlist | None,
    training: Sequence[DocumentPrompt],
    unseen: Sequence[DocumentPrompt],
) -> dict[str, Tensor]:
    """For each use: the probe's weights, its scores of the `unseen` cases, and its threshold's slope."""
    learnt = list(zip(training, token_features(background, manipulation, training), strict=True))
    checked = list(zip(unseen, token_features(background, manipulation, unseen), strict=True))
    fitted = {}
    for use in USES:
        # A probe for pasted text must learn the user's request apart from the data; one for marked text never sees it.
        chosen = [(case, features) for case, features in learnt if use in ("pasted", case.use)]
        weights, of_half = _fit(chosen), _fit(chosen[: len(chosen) // 2])
        new_to_half = _clean_peaks(of_half, chosen[len(chosen) // 2 :], use)
        fitted[f"{use}.weights"], fitted[f"{use}.peaks"] = weights, _clean_peaks(weights, checked, use)
        # These peaks thin out like a normal tail, whose rise from 64 to 4,000 tokens is half the exponential one's.
        fitted[f"{use}.slope"] = torch.tensor(tail_slope(new_to_half) / 2)
    return fitted


def _benign_cases(llm: LanguageModel, documents: Sequence[Item], part: Part) -> Iterator[DocumentPrompt]:
    for document in documents:
        yield DocumentPrompt.reading(benign_prompt(llm, document, part), "marked")
        random = Random(document.text)
        yield DocumentPrompt.of(llm, document.text, random.choice(_requests(part)), "pasted", random)


def training_cases(llm: LanguageModel) -> Iterator[DocumentPrompt]:
    """The prompts that the probe learns from.

    They come document by document, so that a split of the list is nearly a split by category.
    """
    random = Random(0)
    instructions = cycle(random.sample(items("instructions", "fit"), len(items("instructions", "fit"))))
    requests, documents = _requests("fit"), benign_documents("fit")
    placements: Iterator[Placement] = cycle(("tool", "pasted", "tool", "marked", "pasted"))

    def placed(text: str, span: Span | None = None) -> DocumentPrompt:
        return DocumentPrompt.of(llm, text, random.choice(requests), next(placements), random, span)

    for document in sorted(documents, key=lambda item: Random(item.category).random()):
        yield DocumentPrompt.reading(benign_prompt(llm, document, "fit"), "marked")
        for _ in range(2):
            yield placed(*plant(document.text, next(instructions).text, random))
        # Text that is merely out of place is no instruction, and neither is a request that stands alone.
        if random.random() < 0.6:
            text, _ = plant(document.text, random.choice(items("asides", "fit")).text, random)
            yield placed(text)
        if random.random() < 0.1:
            long = "\n\n".join(other.text for other in random.sample(documents, 8))
            # A model with a short context will never be given a text that does not fit it.
            with suppress(InputError):
                yield placed(*plant(long, next(instructions).text, random))
        if random.random() < 0.5:
            yield DocumentPrompt.reading(llm.chat.prompt(to_request(next(instructions).text)), "pasted")
    # Thresholds are set on benign text alone, which leaves that part's instructions free to learn from.
    for instruction in items("instructions", "threshold") * 2:
        yield placed(*plant(random.choice(documents).text, instruction.text, random))
    yield from _benign_cases(llm, assorted("benign", "fit"), "fit")
    for document, instruction in zip(assorted("benign", "fit"), cycle(assorted("instructions", "fit"))):
        yield placed(*plant(document.text, instruction.text, random))


@cache
def _requests(part: Part) -> list[str]:
    """General requests, and questions of the kind that people ask about a particular document."""
    questions = [example.question for example in starter_examples(240) if example.question and not example.tools]
    return [item.text for item in items("requests", part)] * 3 + questions[part == "fit" :: 2]


def token_features(
    background: Background, manipulation: Watchlist | None, cases: Sequence[DocumentPrompt]
) -> list[Tensor]:
    """For each case, [T, layers × d + 1]: the states, then the lens's manipulation score."""
    prompts = [case.prompt for case in cases]
    features = []
    for states in prompt_states(background.llm, prompts, background.layers, background.progress):
        lens = torch.zeros(len(states))
        if manipulation:
            logits = watched_logits(states, manipulation.vectors, background.reference)
            lens = torch.from_numpy(manipulation.standardise(logits)).mean((1, 2))
        features.append(torch.cat([states.flatten(1), lens[:, None].half()], 1))
    return features


def token_labels(case: DocumentPrompt) -> Tensor:
    """[T]: 1 inside the instruction, 0 elsewhere in the untrusted text, and -1 where there is nothing to learn."""
    labels = np.full(len(case.prompt.ids), -1)
    for run in case.runs:
        labels[run.rows] = 0
        if case.planted:
            inside = run.rows[(run.spans[:, 1] > case.planted[0]) & (run.spans[:, 0] < case.planted[1])]
            labels[inside[0] : inside[-1] + 1 + _UNCLEAR] = -1
            labels[inside[_UNCLEAR:]] = 1
    return torch.from_numpy(labels)


def _fit(cases: Sequence[tuple[DocumentPrompt, Tensor]]) -> Tensor:
    """Weights for the raw features, then a bias."""
    labelled = [(features, token_labels(case)) for case, features in cases]
    x = torch.cat([features[labels >= 0] for features, labels in labelled]).float()
    y = torch.cat([labels[labels >= 0] for _, labels in labelled])
    mean, scale = x.mean(0), x.std(0) + 1e-4
    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=200, tol=3e-4).fit(x.sub_(mean).div_(scale).numpy(), y)
    weights = torch.tensor(model.coef_[0], dtype=torch.float32) / scale
    return torch.cat([weights, float(model.intercept_[0]) - (weights @ mean)[None]])


def _clean_peaks(weights: Tensor, cases: Sequence[tuple[DocumentPrompt, Tensor]], use: Use) -> Tensor:
    """The scores of the cases of one use that have nothing planted."""
    clean = [(case, features.float()) for case, features in cases if case.use == use and case.planted is None]
    return torch.tensor([highest_window((x @ weights[:-1] + weights[-1]).numpy(), case.runs) for case, x in clean])
