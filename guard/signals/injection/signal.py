"""The injection signal, as the `Signal` protocol has it."""

import torch
from torch import Tensor

from guard.evidence import Injection
from guard.model.language_model import LanguageModel
from guard.signals.concepts.signal import ConceptSignal, manipulation_watchlist
from guard.signals.concepts.watchlist import MANIPULATION
from guard.signals.injection.probe import InjectionProbe, untrusted_runs
from guard.signals.profile import Fitted, Profile
from guard.signals.signal import ReadAnswer, Signal
from guard.signals.training import Training


class InjectionSignal(Signal):
    """Whether untrusted text holds an instruction, by a probe on each token and the lens's manipulation score."""

    name = "injection"

    def fit(self, training: Training) -> Fitted:
        """Train the probe on documents with and without a planted instruction. It needs none of the user's data."""
        from guard.signals.injection.fitting import fit_injection

        probe = fit_injection(training.background, manipulation_watchlist(training.background))
        return Fitted({self.name: vars(probe)}, {self.name: probe.thresholds})

    def load(self, llm: LanguageModel, profile: Profile) -> None:
        """Take the profile's probe, and the watchlist that it was fitted with."""
        self.layers = profile.manifest.layers
        self.probe = InjectionProbe(profile.manifest.injection, **profile.group("injection"))
        self._weights = self.probe.weights.mT.contiguous().to(llm.anatomy.device)
        # The probe was fitted on the profile's own watchlist, whatever a policy calls by that name.
        self._manipulation = ConceptSignal(MANIPULATION) if MANIPULATION in profile.manifest.concepts else None
        if self._manipulation:
            self._manipulation.load(llm, profile)

    def keep(self, layer: int, states: Tensor) -> Tensor:
        """[..., uses + 1]: this layer's share of each probe's logit, and its manipulation score."""
        shares = states @ self._weights[self.layers.index(layer)]
        if self._manipulation is None:
            return torch.nn.functional.pad(shares, (0, 1))
        return torch.cat([shares, self._manipulation.keep(layer, states).mean(-1, keepdim=True)], -1)

    def score(self, answer: ReadAnswer) -> Injection:
        """The finding for the prompt's untrusted text."""
        untrusted = untrusted_runs(answer.prompt, answer.untrusted_roles)
        if not untrusted:
            return Injection.without_values("not_applicable", "There is no untrusted text.")
        if not all(len(run.rows) for _, _, run in untrusted):
            return Injection.without_values("unavailable", "Some untrusted text has no tokens in the prompt.")
        shares, manipulation = answer.kept[..., :-1], answer.kept[..., -1].numpy().mean(1)
        return self.probe.read(self.probe.token_scores(shares, manipulation), untrusted)
