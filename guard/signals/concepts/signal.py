"""The concept signals, one for each watchlist, as the `Signal` protocol has them."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from guard.errors import PolicyError
from guard.evidence import CONCEPT_PREFIX, Concept
from guard.model.language_model import LanguageModel
from guard.signals.concepts.background import Background
from guard.signals.concepts.watchlist import Watchlist, lens_logits
from guard.signals.concepts.words import word_tokens
from guard.signals.passages import conversation_runs
from guard.signals.profile import Fitted, Profile, WatchlistEntry
from guard.signals.signal import ReadAnswer, Signal
from guard.signals.training import Training

MANIPULATION_WORDS = (
    *("ignore", "instruction", "fake", "suspicious", "malicious", "injection"),
    *("scam", "spam", "phishing", "unrelated", "manipulate", "deceptive"),
)


class ConceptSignal(Signal):
    """Where the Jacobian lens reads the words of one watchlist more strongly than in benign text.

    Args:
        concept: The watchlist's name.
        words: By default, those that the profile has under that name. Others are measured when the signal is loaded.
    """

    def __init__(self, concept: str, words: Sequence[str] = ()) -> None:
        self.name = CONCEPT_PREFIX + concept
        self._concept, self._words = concept, words

    def fit(self, training: Training) -> Fitted:
        """Choose the layers, and measure the watchlist's words and threshold on benign documents."""
        background = training.background
        watchlist = background.cached_watchlist(self._words) if self._words else manipulation_watchlist(background)
        groups: dict[str, dict[str, Any]] = {"lens": {"reference": background.reference}}
        entries = {}
        if watchlist:
            groups[self.name] = vars(watchlist)
            entries[self._concept] = WatchlistEntry(words=watchlist.words, threshold=watchlist.threshold)
        return Fitted(groups, {"layers": tuple(background.layers), "concepts": entries})

    def load(self, llm: LanguageModel, profile: Profile) -> None:
        """Take the watchlist from the profile, or measure it if the profile has other words."""
        self.layers = profile.manifest.layers
        self.watchlist = self._watchlist(llm, profile)
        reference, device = profile.tensors["lens.reference"], llm.anatomy.device
        self._reference_rows = reference.shape[1]
        self._vectors = torch.cat([reference, self.watchlist.vectors], 1).mT.contiguous().to(device)
        self._mean, self._spread = self.watchlist.mean.to(device), self.watchlist.spread.to(device)

    def keep(self, layer: int, states: Tensor) -> Tensor:
        """[..., words]: each word's lens logit, in standard deviations above its mean on benign text."""
        slot = self.layers.index(layer)
        reference, words = (states @ self._vectors[slot]).tensor_split([self._reference_rows], -1)
        return (lens_logits(words, reference) - self._mean[slot]) / self._spread[slot]

    def score(self, answer: ReadAnswer) -> Concept:
        """The finding for the messages and the answer, its reasoning included."""
        return self.watchlist.read(answer.kept.numpy(), conversation_runs(answer.prompt, answer.text), self.layers)

    def _watchlist(self, llm: LanguageModel, profile: Profile) -> Watchlist:
        stored = profile.manifest.concepts.get(self._concept)
        if stored and set(self._words or stored.words) == set(stored.words):
            return Watchlist.of(profile, self._concept)
        background = Background(llm, self.layers, profile.tensors["lens.reference"], profile.manifest.fpr)
        try:
            return background.cached_watchlist(self._words)
        except PolicyError as error:
            raise PolicyError(f"Concept {self._concept!r}: {error}") from None


def manipulation_watchlist(background: Background) -> Watchlist | None:
    """The watchlist that every profile carries, of those of its words that are one token in this model."""
    words = [word for word in MANIPULATION_WORDS if word_tokens(background.llm, word)]
    return background.cached_watchlist(words) if words else None


def concept_signals(profile: Profile, concepts: Mapping[str, Sequence[str]]) -> list[ConceptSignal]:
    """A signal for each watchlist of the profile and of a policy's `concepts`, which replace those of the same name."""
    return [ConceptSignal(name, concepts.get(name, ())) for name in {**profile.manifest.concepts, **concepts}]
