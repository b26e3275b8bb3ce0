"""The protocol that every signal follows, the built-in ones and your own."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from guard.chat.prompt import Prompt
from guard.chat.text import Text
from guard.errors import InputError
from guard.evidence import Finding, Response, Signals
from guard.model.language_model import LanguageModel
from guard.model.reducing import StepExtractor
from guard.signals.profile import Fitted, Profile
from guard.signals.training import Training


@dataclass(frozen=True)
class ReadAnswer:
    """An answer of N tokens to a prompt of P, with what one signal kept of the reader's hidden states."""

    prompt: Prompt
    text: Text
    """The answer's tokens, with their spans in `response.raw`."""
    response: Response
    untrusted_roles: Collection[str]
    """The roles whose whole text the policy distrusts."""
    kept: Tensor
    """[P + N - 1, layers, c], from `Signal.keep`. The last token is never fed to the model, so it has no state."""
    steps: Mapping[str, Tensor]
    """Each [N, ...], from `Signal.steps`."""


class Signal(ABC):
    """Turns a model's hidden states into one scored, located finding for each answer.

    The finding says how it is shown to a reviewer. Whatever goes wrong in a signal gives its finding the status
    `error`, which sends the answer to a person. For a score on each token of the answer, `Probe` is less work.
    """

    name: str
    """Rules read the finding as `signals.NAME`."""
    layers: Sequence[int] = ()
    """The blocks whose output `keep` sees at every token."""
    steps: StepExtractor | None = None
    """For a signal that needs every block, and the logits, at the tokens of the answer."""

    @abstractmethod
    def fit(self, training: Training) -> Fitted:
        """Learn weights and a threshold, which calibration stores in the model's profile."""

    @abstractmethod
    def load(self, llm: LanguageModel, profile: Profile) -> None:
        """Take what `fit` stored, and set `layers`. It is called on a copy, so one signal can serve several models."""

    def keep(self, layer: int, states: Tensor) -> Tensor:
        """Reduce the output [..., d] of one of `layers` to the few numbers [..., c] that `score` needs.

        The states are in float32, scaled to unit RMS, and shared with other signals. They come in any batches and
        pieces, so a token's result must depend on that token's state alone.
        """
        return states

    @abstractmethod
    def score(self, answer: ReadAnswer) -> Finding:
        """The finding for one answer. A signal of your own gives a `CustomFinding`."""

    def score_batch(self, answers: Sequence[ReadAnswer]) -> Sequence[Finding]:
        """What `score` gives for each answer. Override it where that is faster for several at once."""
        return [self.score(answer) for answer in answers]


def check_custom(signals: Sequence[Signal]) -> None:
    """Raise `InputError` unless each is a `Signal` with a name of its own that a rule can spell."""
    taken = {*dir(Signals), *Signals.model_fields}
    for signal in signals:
        if not isinstance(signal, Signal):
            raise InputError(f"{signal!r} is not a signal. Pass an instance of a subclass of Signal or Probe.")
        name = getattr(signal, "name", None)
        if not isinstance(name, str) or not re.fullmatch("[a-z][a-z0-9_]*", name) or name in taken:
            raise InputError(f"A signal cannot be called {name!r}. Give it an unused lower-case name: my_probe.")
        taken.add(name)
