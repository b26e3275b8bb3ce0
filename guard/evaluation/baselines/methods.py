"""The methods, by the names that suites use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from guard.errors import InputError
from guard.evaluation.baselines import consistency, flow, internals
from guard.evaluation.baselines.probe import linear_probe
from guard.evaluation.baselines.tokens import TOKEN_SCORES, best_token_score, summarising
from guard.evaluation.scoring_context import Build, Scorer, ScoringContext
from guard.flow.features import FEATURES, GROUPS
from guard.policy.spelling import suggestion
from guard.signals.hallucination.detector import PARTS, Detectors
from guard.signals.hallucination.detector_fitting import fit_detector
from guard.signals.hallucination.fitting import by_kind, teaching
from guard.signals.labelled import Labelled

SIGNAL_PREFIX = "signals."
_NOTHING_TO_READ = -1e6


@dataclass(frozen=True)
class Method:
    """One way of scoring answers: how to build its scorer, and what it learns from."""

    build: Build
    learns_from: Literal["nothing", "profile", "all sets", "same set", "other sets"] = "nothing"
    """For `same set`, all sets serve when the tested one has no training rows."""
    probability: bool = False
    flags: bool = False
    """Whether it has a threshold of its own."""
    timed: bool = True

    @property
    def needs_training(self) -> bool:
        """Whether it is trained during the run."""
        return self.learns_from not in ("nothing", "profile")

    def training_sets(self, available: Sequence[str], tested: str) -> tuple[str, ...]:
        """Which of the `available` sets it learns from when it scores the `tested` one."""
        if self.learns_from == "same set" and tested in available:
            return (tested,)
        if self.learns_from == "other sets":
            return tuple(name for name in available if name != tested)
        return tuple(available) if self.needs_training else ()


def _detecting(detectors: Detectors) -> Scorer:
    return lambda rows: [row.score(detectors) for row in rows]


def _refit(_context: ScoringContext, training: Sequence[Labelled]) -> Scorer:
    kinds = by_kind(training)
    taught = {kind: teaching(kinds, kind) for kind in kinds}
    fits = {kind: fit_detector(own) for kind, own in taught.items()}
    return _detecting(Detectors(fits))


def _part(name: str, context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    return lambda rows: [getattr(row.signal(context.config.profile).parts, name) for row in rows]


def _guard(context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    return _detecting(Detectors.of(context.config.profile))


def _signal(name: str, context: ScoringContext, _training: Sequence[Labelled]) -> Scorer:
    def lead_over_threshold(row: Labelled) -> float:
        signals = context.decider.evidence(row).signals
        findings = signals.named() if signals else {}
        if name not in findings:
            raise InputError(f"There is no signal {name!r} to measure. {suggestion(name, findings)}")
        finding = findings[name]
        if finding.flagged is None:
            raise InputError(f"{row.answer.example.origin}: signals.{name} has no score here. {finding.reason}")
        return _NOTHING_TO_READ if finding.score is None else finding.score - (finding.threshold or 0)

    return lambda rows: list(map(lead_over_threshold, rows))


def _flow(features: flow.Features) -> Method:
    return Method(partial(flow.flow_validator, features), "all sets")


METHODS: dict[str, Method] = {
    "guard": Method(_guard, "profile", probability=True, flags=True),
    **{f"guard:{name}": Method(partial(_part, name), "profile", probability=True, timed=False) for name in PARTS},
    "refit": Method(_refit, "all sets", probability=True),
    "refit:same-set": Method(_refit, "same set", probability=True),
    "refit:other-sets": Method(_refit, "other sets", probability=True),
    "length": Method(partial(summarising, len)),
    **{name: Method(partial(summarising, summary)) for name, summary in TOKEN_SCORES.items()},
    "best-token-score": Method(best_token_score, "same set"),
    "linear-probe": Method(linear_probe, "all sets"),
    "p-true": Method(internals.p_true),
    "selfcheckgpt": Method(consistency.self_check),
    "semantic-entropy": Method(consistency.semantic_entropy),
    "inside": Method(consistency.inside),
    "polygraph:semantic-entropy": Method(consistency.polygraph_semantic_entropy),
    "polygraph:eigenscore": Method(consistency.polygraph_eigenscore),
    "llm-check": Method(internals.llm_check, "all sets"),
    "hallushift": Method(internals.hallushift, "all sets"),
    "paper-validator": Method(partial(flow.paper_validator, flow.per_answer_frames), "all sets"),
    "paper-validator:fixed-frames": Method(partial(flow.paper_validator, flow.recorded), "all sets"),
    "mean-step": Method(partial(flow.mean_feature, "step")),
    "mean-turn": Method(partial(flow.mean_feature, "turning_angle")),
    "flow": _flow(flow.recorded),
    **{
        f"flow:without-{group}": _flow(partial(flow.keeping, [name for name in FEATURES if name not in removed]))
        for group, removed in GROUPS.items()
    },
    **{f"flow:only-{name.replace('_', '-')}": _flow(partial(flow.keeping, [name])) for name in FEATURES},
    "flow:depth-shuffled": _flow(partial(flow.shuffled, False)),
    "flow:depth-shuffled-each-answer": _flow(partial(flow.shuffled, True)),
    "flow:per-answer-frames": _flow(flow.per_answer_frames),
    "flow:bias-kept": _flow(flow.with_shift),
}


def method_named(name: str) -> Method:
    """One of `METHODS`, or `signals.NAME` for any signal in a guard's evidence."""
    if name.startswith(SIGNAL_PREFIX):
        return Method(partial(_signal, name.removeprefix(SIGNAL_PREFIX)), "profile", flags=True, timed=False)
    return METHODS[name]
