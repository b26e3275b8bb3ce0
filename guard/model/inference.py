"""A natural-language-inference model: whether one text follows from another, or contradicts it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from guard.errors import InputError, ModelError
from guard.model.loading import fastest_dtype

_BATCH = 16


class Inference:
    def __init__(self, name: str) -> None:
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        try:
            model = AutoModelForSequenceClassification.from_pretrained(
                name, dtype=fastest_dtype(device), trust_remote_code=False
            )
            self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # The hub, safetensors and tokenizers each raise types of their own.
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(f"Cannot load the NLI model {name!r}; check the id or folder. {cause}") from error
        self._model = model.to(device)
        labels = {label.lower(): index for index, label in model.config.id2label.items()}
        if not {"entailment", "contradiction"} <= labels.keys():
            raise ModelError(f"{name} has no labels 'entailment' and 'contradiction'. Name a three-way NLI model.")
        self._columns = [labels["entailment"], labels["contradiction"]]
        self._room = min(self._tokenizer.model_max_length, model.config.max_position_embeddings)

    @torch.no_grad()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """[pairs, 2]: the probabilities that the premise entails the hypothesis, and that it contradicts it."""
        found = []
        for start in range(0, len(pairs), _BATCH):
            premises, hypotheses = map(list, zip(*pairs[start : start + _BATCH], strict=True))
            batch = self._tokenizer(premises, hypotheses, padding=True, return_tensors="pt", verbose=False)
            if (length := batch["input_ids"].shape[1]) > self._room:
                raise InputError(
                    f"A pair of texts has {length} tokens, and the NLI model reads {self._room}. "
                    "Name one that reads more under `nli` in the suite, or use a judge."
                )
            found.append(self._model(**batch.to(self._model.device)).logits.float().softmax(-1).cpu())
        return torch.cat(found)[:, self._columns]
