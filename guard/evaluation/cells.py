"""From scored cases to figures, one cell for each set."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from guard.data.bootstrap import FEWEST_OF_A_KIND, Estimate, Floats, auroc_draws, estimates, measure, share
from guard.evaluation.results import ALL, Figures, PolicyFigures, PolicyOutcome, Rates, ScoredCase, SetFigures


@dataclass(frozen=True)
class Scale:
    """How to read a method's scores: whether it was trained, whether it flags, and whether they are probabilities."""

    trained: bool
    flags: bool = False
    """Whether a score above its case's threshold is flagged."""
    probability: bool = False


def measure_cells(
    cases: Sequence[ScoredCase], methods: Mapping[str, Scale], left_out: Mapping[str, int] | None = None
) -> tuple[SetFigures, ...]:
    """The figures of each set and, with several, of all together. Methods are compared with the first.

    `left_out` counts, by set, the rows that were not tested because the profile had seen them.
    """
    sets = _by_set(cases)
    left = {**(left_out or {}), ALL: sum((left_out or {}).values())}
    if len(sets) > 1:
        sets[ALL] = list(cases)
    return tuple(_cell(name, own, methods, left.get(name, 0)) for name, own in sets.items())


def _by_set(cases: Sequence[ScoredCase]) -> dict[str, list[ScoredCase]]:
    sets: dict[str, list[ScoredCase]] = {}
    for case in cases:
        sets.setdefault(case.set, []).append(case)
    return sets


def _cell(name: str, cases: Sequence[ScoredCase], methods: Mapping[str, Scale], left_out: int) -> SetFigures:
    scored = [case for case in cases if case.scores]
    hits = [(case.located, case.group) for case in cases if case.located is not None]
    return SetFigures(
        name=name,
        rows=len(scored),
        positives=sum(case.positive for case in scored),
        cut_off=sum(case.cut_off for case in scored),
        empty=len(cases) - len(scored),
        left_out=left_out,
        basis=" and ".join(sorted({case.basis for case in cases})),
        labellers=tuple(sorted({case.labeller for case in cases})),
        rows_digest=hashlib.sha256(" ".join(sorted(case.digest for case in cases)).encode()).hexdigest()[:16],
        methods=_figures(scored, methods) if _measurable(scored) else {},
        policy=_policy(cases),
        located=share(*zip(*hits, strict=True)) if hits else None,
    )


def _measurable(cases: Sequence[ScoredCase]) -> bool:
    positives = sum(case.positive for case in cases)
    return min(positives, len(cases) - positives) >= FEWEST_OF_A_KIND


def _columns(cases: Sequence[ScoredCase], method: str) -> tuple[list[float], list[bool], list[str]]:
    return [case.scores[method] for case in cases], [case.positive for case in cases], [case.group for case in cases]


def _figures(cases: Sequence[ScoredCase], methods: Mapping[str, Scale]) -> dict[str, Figures]:
    # Each view is the mean AUROC over some parts of the rows.
    views: dict[str, list[Sequence[ScoredCase]]] = {"": [cases]}
    sets = _by_set(cases)
    if len(sets) > 1:
        # Over all rows at once, a method earns AUROC merely by telling a hard set from an easy one.
        views["_within_sets"] = list(sets.values())
    elif any(case.cut_off for case in cases):
        views["_finished"] = [[case for case in cases if not case.cut_off]]
        views["_cut_off"] = [[case for case in cases if case.cut_off]]
    views = {view: list(filter(_measurable, parts)) for view, parts in views.items() if any(map(_measurable, parts))}

    figures: dict[str, Figures] = {}
    lead: dict[str, Floats] = {}
    for method, scale in methods.items():
        scores, positive, groups = _columns(cases, method)
        drawn = {view: _mean_auroc_draws(parts, method) for view, parts in views.items()}
        draws = {f"auroc{view}": values for view, values in drawn.items() if view}
        if lead:
            draws |= {f"behind{view}": lead[view] - values for view, values in drawn.items()}
        else:
            lead = drawn
            draws["auroc_shuffled_labels"] = auroc_draws(scores, np.random.default_rng(0).permutation(positive), groups)
        thresholds = [case.threshold if method == "guard" else 0 for case in cases] if scale.flags else None
        metrics = measure(scores, positive, groups, threshold=thresholds, probabilities=scale.probability)
        seconds = [case.cpu_seconds[method] for case in cases if method in case.cpu_seconds]
        cost = float(np.mean(seconds)) if seconds else None
        figures[method] = Figures(trained=scale.trained, metrics=metrics | estimates(draws), cpu_seconds=cost)
    return figures


def _mean_auroc_draws(parts: Sequence[Sequence[ScoredCase]], method: str) -> Floats:
    return np.asarray(np.mean([auroc_draws(*_columns(part, method)) for part in parts], 0))


def _policy(cases: Sequence[ScoredCase]) -> PolicyFigures | None:
    decided = [(case, case.outcome) for case in cases if case.outcome]
    if not decided:
        return None

    def rates(caught: Callable[[PolicyOutcome], bool]) -> Rates:
        def among(positive: bool) -> Estimate | None:
            own = [(caught(outcome), case.group) for case, outcome in decided if case.positive == positive]
            return share(*zip(*own, strict=True)) if own else None

        asked = share([caught(found) and found.asks_person for _, found in decided], [c.group for c, _ in decided])
        reviews = Estimate(1000 * asked.value, 1000 * asked.low, 1000 * asked.high)
        return Rates(recall=among(True), fpr=among(False), reviews_per_1000=reviews)

    def of_rule(rule: str) -> Rates:
        return rates(lambda outcome: rule in outcome.rules)

    def of_signal(signal: str) -> Rates:
        return rates(lambda outcome: signal in outcome.flagged)

    rules = sorted({rule for _, outcome in decided for rule in outcome.rules})
    signals = sorted({signal for _, outcome in decided for signal in outcome.flagged})
    return PolicyFigures(
        whole=rates(lambda outcome: outcome.action != "allow"),
        checks_alone=rates(lambda outcome: outcome.by_checks),
        added_by_signals=rates(lambda outcome: outcome.by_signals and not outcome.by_checks),
        rules={rule: of_rule(rule) for rule in rules},
        signals={signal: of_signal(signal) for signal in signals},
        missed=sum(map(is_missed, cases)),
    )


def is_missed(case: ScoredCase) -> bool:
    """Whether the case is a positive that no signal flagged and no rule matched."""
    outcome = case.outcome
    return case.positive and outcome is not None and outcome.action == "allow" and not outcome.flagged
