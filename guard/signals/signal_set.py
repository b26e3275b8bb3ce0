"""All the signals of one model together: what to keep while it runs, and their findings afterwards."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from traceback import walk_tb
from typing import Self

import numpy as np
import torch
from torch import Tensor

from guard.chat.prompt import Prompt
from guard.chat.text import Text
from guard.evidence import Finding, Response, Signals, finding_type
from guard.model.capture import Trace
from guard.model.language_model import LanguageModel
from guard.model.reducing import Steps
from guard.signals.concepts.signal import concept_signals
from guard.signals.hallucination.signal import HallucinationSignal
from guard.signals.injection.signal import InjectionSignal
from guard.signals.profile import Profile
from guard.signals.signal import ReadAnswer, Signal, check_custom
from guard.signals.training import require_blocks


@dataclass(frozen=True)
class TracedAnswer:
    """An answer with what all the signals kept of it."""

    prompt: Prompt
    text: Text
    response: Response
    trace: Trace


class SignalSet:
    """Signals that are loaded for one model. To the hooks on that model, it is one `Extractor`."""

    def __init__(self, llm: LanguageModel, profile: Profile, signals: Sequence[Signal]) -> None:
        self.signals = [copy(signal) for signal in signals]
        for signal in self.signals:
            signal.load(llm, profile)
            require_blocks(llm, signal.layers)
        self.layers = sorted({layer for signal in self.signals for layer in signal.layers})
        self._columns: dict[tuple[str, int], range] = {}
        """Where what a signal keeps of a layer stands in a trace's positions."""
        example, start = torch.ones(1, llm.anatomy.width, device=llm.anatomy.device), 0
        for layer in self.layers:
            for signal in self._reading(layer):
                width = signal.keep(layer, example).shape[-1]
                self._columns[signal.name, layer] = range(start, start + width)
                start += width

    @classmethod
    def with_built_ins(
        cls, llm: LanguageModel, profile: Profile, concepts: Mapping[str, Sequence[str]], extra: Sequence[Signal] = ()
    ) -> Self:
        """The built-in signals, with a policy's `concepts` among the watchlists, and then the `extra` ones."""
        check_custom(extra)
        built_in = [HallucinationSignal(), InjectionSignal(), *concept_signals(profile, concepts)]
        return cls(llm, profile, [*built_in, *extra])

    @property
    def names(self) -> list[str]:
        """The signals' names, as rules read them after `signals.`."""
        return [signal.name for signal in self.signals]

    def positions(self, layer: int, states: Tensor) -> Tensor:
        """What each signal keeps of a block's output [..., d], side by side."""
        unit = torch.nn.functional.rms_norm(states.float(), states.shape[-1:])
        return torch.cat([self._kept(signal, layer, unit) for signal in self._reading(layer)], -1)

    def steps(self, steps: Steps) -> dict[str, Tensor]:
        """What each signal keeps of some answer steps, under keys that start with its name."""
        kept: dict[str, Tensor] = {}
        for signal in self.signals:
            if signal.steps:
                kept |= _named_for(signal, signal.steps.steps(steps))
        return kept

    def conclude(self, kept: dict[str, Tensor]) -> dict[str, Tensor]:
        """Let each signal finish what `steps` kept."""
        concluded: dict[str, Tensor] = {}
        for signal in self.signals:
            if signal.steps:
                concluded |= _named_for(signal, signal.steps.conclude(_belonging_to(signal, kept)))
        return concluded

    def findings(self, answers: Sequence[TracedAnswer], untrusted_roles: Collection[str]) -> list[Signals]:
        """Every signal's finding for each answer."""
        by_signal = [
            _scored(signal, [self._share(signal, answer, untrusted_roles) for answer in answers])
            for signal in self.signals
        ]
        return [Signals.from_named(dict(zip(self.names, row, strict=True))) for row in zip(*by_signal, strict=True)]

    def _reading(self, layer: int) -> list[Signal]:
        return [signal for signal in self.signals if layer in signal.layers]

    def _kept(self, signal: Signal, layer: int, states: Tensor) -> Tensor:
        """A signal that fails keeps NaN, which makes its own finding an error and leaves the others theirs."""
        shape = (*states.shape[:-1], len(self._columns[signal.name, layer]))
        try:
            return signal.keep(layer, states).detach().float().reshape(shape)
        except Exception:
            return states.new_full(shape, torch.nan)

    def _share(self, signal: Signal, answer: TracedAnswer, untrusted_roles: Collection[str]) -> ReadAnswer:
        columns = torch.tensor([self._columns[signal.name, layer] for layer in signal.layers], dtype=torch.long)
        kept, steps = answer.trace.positions[:, columns], _belonging_to(signal, answer.trace.steps)
        return ReadAnswer(answer.prompt, answer.text, answer.response, untrusted_roles, kept, steps)


def _named_for(signal: Signal, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{signal.name}/{key}": tensor for key, tensor in tensors.items()}


def _belonging_to(signal: Signal, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{signal.name}/"
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}


def _scored(signal: Signal, answers: Sequence[ReadAnswer]) -> Sequence[Finding]:
    """A finding for each answer. A failure costs neither the answer, nor its batch mates, nor the other signals."""
    if len(answers) > 1:
        with suppress(Exception):
            return _checked(signal, answers)
    findings: list[Finding] = []
    for answer in answers:
        try:
            findings += _checked(signal, [answer])
        except Exception as error:  # Its message could quote the answer.
            findings.append(finding_type(signal.name).without_values("error", _reason(signal, error)))
    return findings


def _reason(signal: Signal, error: Exception) -> str:
    """What went wrong, with the line of the signal's own file where it did."""
    if isinstance(error, FloatingPointError):
        return "A score is not a finite number."
    place = ""
    for frame, line in walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == type(signal).__module__:
            place = f" at line {line} of {Path(frame.f_code.co_filename).name}"
    return f"It failed with {type(error).__name__}{place}."


def _checked(signal: Signal, answers: Sequence[ReadAnswer]) -> Sequence[Finding]:
    if not all(np.isfinite(answer.kept.numpy()).all() for answer in answers):
        raise FloatingPointError
    with np.errstate(all="ignore"):
        findings = signal.score_batch(answers)
    if [type(finding) for finding in findings] != [finding_type(signal.name)] * len(answers):
        raise TypeError
    return findings
