"""The short way to a signal of your own: a score for each token of the answer."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from guard.evidence import CustomFinding, Place
from guard.model.language_model import LanguageModel
from guard.signals.labelled import Labelled
from guard.signals.passages import answer_run
from guard.signals.profile import Fitted, Profile
from guard.signals.signal import ReadAnswer, Signal
from guard.signals.training import Training

MAX_PLACES = 20


class Probe(Signal):
    """A signal that scores each token of the answer from its hidden state. Subclasses write `train` and `token_scores`.

    An answer's score is that of its highest token. The threshold is set on right answers that `train` never saw, and
    the tokens above it are marked for the reviewer.
    """

    depth = 0.75
    """The block to read, as a share of the model's depth."""

    @abstractmethod
    def train(self, states: Sequence[Tensor], wrong: Sequence[bool]) -> Mapping[str, Tensor]:
        """Learn weights from the states [tokens, d] of each answer, and whether that answer is wrong."""

    @abstractmethod
    def token_scores(self, states: Tensor, weights: Mapping[str, Tensor]) -> Tensor:
        """A score [...] for each state [..., d], higher where a person should look."""

    def fit(self, training: Training) -> Fitted:
        """Call `train`, and set the threshold on the right answers that were kept from it."""
        layers = [self._layer(training.llm)]

        def states(answers: Sequence[Labelled]) -> list[Tensor]:
            return [own[:, 0] for own in training.states(answers, layers)]

        split = training.split()
        # An answer that was cut off after one token has no state.
        pairs = [pair for pair in zip(states(split.training), split.training, strict=True) if len(pair[0])]
        learnt = self.train([own for own, _ in pairs], [answer.wrong for _, answer in pairs])
        weights = {name: torch.as_tensor(value) for name, value in learnt.items()}
        scores = [float(self.token_scores(own, weights).max()) for own in states(split.right) if len(own)]
        return Fitted.custom(self.name, weights, split.threshold(scores))

    def load(self, llm: LanguageModel, profile: Profile) -> None:
        """Take the weights that `train` gave, and the threshold."""
        weights, self._threshold = profile.custom(self.name)
        self._weights = {name: tensor.to(llm.anatomy.device) for name, tensor in weights.items()}
        self.layers = [self._layer(llm)]

    def keep(self, layer: int, states: Tensor) -> Tensor:
        """[..., 1]: each token's score."""
        return self.token_scores(states, self._weights)[..., None]

    def score(self, answer: ReadAnswer) -> CustomFinding:
        """The score of the answer's highest token, with the tokens above the threshold."""
        run = answer_run(answer.prompt, answer.text, answer.response.reasoning_span)
        if not len(run.rows):
            return CustomFinding.without_values("not_applicable", "The answer has no token that the model has read.")
        scores = answer.kept.numpy()[run.rows, 0, 0]
        verdict = self._threshold.verdict(float(scores.max()))
        highest = [index for index in np.argsort(-scores)[:MAX_PLACES] if scores[index] > verdict["threshold"]]
        places = tuple(Place(span=run.span(index, index + 1), score=float(scores[index])) for index in highest)
        return CustomFinding(**verdict, places=places)

    def _layer(self, llm: LanguageModel) -> int:
        return min(llm.anatomy.depth - 1, max(0, round(self.depth * llm.anatomy.depth) - 1))
