"""An NLI model: whether one text follows from another, or contradicts it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from guard.errors import InputError, ModelError
from guard.model.loading import fastest_dtype, load_pretrained

_BATCH = 16


class NliModel:
    """A three-way NLI classifier, loaded from a Hugging Face id or a folder."""

    def __init__(self, name: str) -> None:
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        load_weights = AutoModelForSequenceClassification.from_pretrained
        model, self._tokenizer = load_pretrained(load_weights, name, dtype=fastest_dtype(device))
        self._model = model.to(device)
        labels = {label.lower(): index for index, label in model.config.id2label.items()}
        if not {"entailment", "contradiction"} <= labels.keys():
            raise ModelError(f"{name} has no labels 'entailment' and 'contradiction'. Name a three-way NLI model.")
        self._columns = [labels["entailment"], labels["contradiction"]]
        self._room = min(self._tokenizer.model_max_length, model.config.max_position_embeddings)

    @torch.no_grad()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """[pairs, 2]: the probabilities that the premise entails the hypothesis, and that it contradicts it.

        A premise that does not fit is read in overlapping pieces, and the one that entails most stands for it.
        """
        pieces, counts = [], []
        for premise, hypothesis in pairs:
            parts = self._fit(premise, hypothesis)
            pieces += [(part, hypothesis) for part in parts]
            counts.append(len(parts))
        found = []
        for start in range(0, len(pieces), _BATCH):
            premises, hypotheses = map(list, zip(*pieces[start : start + _BATCH], strict=True))
            batch = self._tokenizer(premises, hypotheses, padding=True, return_tensors="pt").to(self._model.device)
            found.append(self._model(**batch).logits.float().softmax(-1)[:, self._columns].cpu())
        by_pair = torch.cat(found).split(counts)
        return torch.stack([own[own[:, 0].argmax()] for own in by_pair])

    def _fit(self, premise: str, hypothesis: str) -> list[str]:
        if len(self._tokenizer(premise, hypothesis, verbose=False)["input_ids"]) <= self._room:
            return [premise]
        if len(premise) < len(hypothesis):
            raise InputError(
                f"A sentence is too long for the NLI model, which reads {self._room} tokens. "
                "Name one that reads more under `nli` in the suite, or use a judge."
            )
        third = len(premise) // 3 + 1
        return [*self._fit(premise[:-third], hypothesis), *self._fit(premise[third:], hypothesis)]
