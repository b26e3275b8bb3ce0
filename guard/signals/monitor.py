"""All the signals of one model under one profile: what to read during generation, and what it means afterwards."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from guard.chat.prompt import Prompt
from guard.chat.text import Text
from guard.errors import PolicyError
from guard.evidence import Concept, Finding, Hallucination, Injection, Response, Signals
from guard.flow.features import Geometry
from guard.model.capture import Trace
from guard.model.language_model import LanguageModel
from guard.model.reducing import Steps
from guard.signals.concepts.background import Background
from guard.signals.concepts.watchlist import MANIPULATION, Watchlist, lens_logits
from guard.signals.hallucination.detector import Read
from guard.signals.hallucination.steps import StepReader, frame_exclusions
from guard.signals.injection.probe import USES, untrusted_runs
from guard.signals.passages import Floats, conversation_runs
from guard.signals.profile import Profile

AnySignal = TypeVar("AnySignal", bound=Finding)
Traced = tuple[Prompt, Text, Response, Trace]


class Monitor:
    """`concepts` adds watchlists to the profile's own, or replaces those of the same name."""

    def __init__(self, llm: LanguageModel, profile: Profile, concepts: Mapping[str, Sequence[str]]) -> None:
        anatomy = llm.anatomy
        self.profile, self.layers = profile, profile.manifest.layers
        frames = {name: tensor.to(anatomy.device) for name, tensor in profile.group("flow").items()}
        geometry = Geometry(frames["frames"], anatomy.norms, frames["centre"]) if frames else None
        self._steps = StepReader(anatomy, geometry, frame_exclusions(llm.chat.codec))

        reference = profile.tensors["lens.reference"]
        background = Background(llm, self.layers, reference, profile.manifest.fpr)
        self._watchlists = dict(profile.watchlists)
        for name, words in concepts.items():
            if name not in self._watchlists or set(words) != set(self._watchlists[name].words):
                try:
                    self._watchlists[name] = background.cached_watchlist(words)
                except PolicyError as error:
                    raise PolicyError(f"Concept {name!r}: {error}") from None

        # The injection probe was fitted on the profile's own watchlist, whatever a policy calls by that name.
        self._probe_list = profile.watchlists.get(MANIPULATION)
        lists = {watchlist.words: watchlist for watchlist in (*profile.watchlists.values(), *self._watchlists.values())}
        rows = [reference, profile.injection.weights, *(watchlist.vectors for watchlist in lists.values())]
        self._projections = torch.cat(rows, 1).mT.contiguous().to(anatomy.device)
        self._reference_rows = reference.shape[1]
        self._columns: dict[tuple[str, ...], slice] = {}
        start = len(USES)
        for words in lists:
            self._columns[words] = slice(start, start := start + len(words))

    def positions(self, slot: int, states: Tensor) -> Tensor:
        """[..., uses + words]: the injection probe's share from this layer, then each word's lens logit."""
        states = states.float()
        projected = states @ self._projections[slot]
        reference, probes, words = projected.tensor_split([self._reference_rows, self._reference_rows + len(USES)], -1)
        rms = torch.linalg.vector_norm(states, dim=-1, keepdim=True) / states.shape[-1] ** 0.5
        return torch.cat([probes / rms.clamp(min=1e-12), lens_logits(words, reference)], -1)

    def steps(self, steps: Steps) -> dict[str, Tensor]:
        return self._steps.steps(steps)

    def conclude(self, kept: dict[str, Tensor]) -> dict[str, Tensor]:
        return self._steps.conclude(kept)

    def signals(self, answers: Sequence[Traced], untrusted_roles: Collection[str]) -> list[Signals]:
        def signals(prompt: Prompt, answer: Text, positions: Tensor, hallucination: Hallucination) -> Signals:
            def concept(watchlist: Watchlist) -> Concept:
                return _or_error(Concept, lambda: watchlist.read(self._logits(positions, watchlist), runs, self.layers))

            runs = conversation_runs(prompt, answer)
            return Signals(
                hallucination=hallucination,
                injection=_or_error(Injection, lambda: self.injection(prompt, positions, untrusted_roles)),
                concepts={name: concept(watchlist) for name, watchlist in self._watchlists.items()},
            )

        return [
            signals(prompt, answer, trace.positions, hallucination)
            for (prompt, answer, _, trace), hallucination in zip(answers, self._hallucinations(answers), strict=True)
        ]

    def _hallucinations(self, answers: Sequence[Traced]) -> list[Hallucination]:
        def read(together: Sequence[Traced]) -> list[Hallucination]:
            return self.profile.hallucinations([Read(self._steps.reading(one[3].steps), *one[:3]) for one in together])

        if len(answers) > 1:
            # One answer's failure must not cost the others their signal, so then each is read alone.
            with suppress(Exception):
                return read(answers)
        return [_or_error(Hallucination, partial(lambda one: read([one])[0], one)) for one in answers]

    def failed(self, reason: str) -> Signals:
        """The signals of an answer whose states could not be read."""
        return Signals(
            hallucination=Hallucination.without_values("error", reason),
            injection=Injection.without_values("error", reason),
            concepts=dict.fromkeys(self._watchlists, Concept.without_values("error", reason)),
        )

    def _logits(self, positions: Tensor, watchlist: Watchlist) -> Tensor:
        return positions[..., self._columns[watchlist.words]]

    def injection(self, prompt: Prompt, positions: Tensor, roles: Collection[str]) -> Injection:
        untrusted = untrusted_runs(prompt, roles)
        if not untrusted:
            return Injection.without_values("not_applicable", "There is no untrusted text.")
        if not all(len(run.rows) for _, _, run in untrusted):
            return Injection.without_values("unavailable", "Some untrusted text has no tokens in the prompt.")
        manipulation: Floats = np.zeros(len(positions), np.float32)
        if watchlist := self._probe_list:
            manipulation = watchlist.standardise(self._logits(positions, watchlist)).mean((1, 2))
        probe = self.profile.injection
        return probe.read(probe.token_scores(positions[..., : len(USES)], manipulation), untrusted)


def _or_error(kind: type[AnySignal], read: Callable[[], AnySignal]) -> AnySignal:
    """One signal's failure costs neither the answer nor the other signals. Its message could quote the answer."""
    try:
        with np.errstate(all="ignore"):
            return read()
    except FloatingPointError:
        return kind.without_values("error", "A score is not a finite number.")
    except Exception as error:
        return kind.without_values("error", f"Reading the signal failed with {type(error).__name__}.")
