"""What refinement needs of a profile: a detector that has seen its candidates, and a margin for each method."""

from collections.abc import Sequence
from itertools import zip_longest

from guard.calibration.answers import Answers
from guard.calibration.hallucination import Labelled
from guard.calibration.labelled_retries import Trial, as_original, can_be_retried, retried
from guard.policy.document import ATTEMPTS
from guard.progress import Progress
from guard.runtime.refinement.plans import PLANS, quotations
from guard.runtime.refinement.retries import Retry
from guard.signals.hallucination.grounding import Material
from guard.signals.profile import DEFAULT_MARGIN, Margin, Profile

_MARGINS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
_ROWS_PER_QUOTED = 16
_ROWS_PER_TRIAL = 50
"""Both keep the retries to about a fifth of a calibration's time."""
_RISKY = 0.5


def quoted_rows(answers: Answers, rows: Sequence[Labelled], progress: Progress) -> list[Labelled]:
    """Quotations for some of the rows. A detector that never saw any ranks them poorly beside whole sentences."""
    codec = answers.llm.chat.codec
    plans: dict[Labelled, list[Retry]] = {}
    for row in sorted(filter(can_be_retried, rows), key=_digest):
        if len(plans) >= len(rows) // _ROWS_PER_QUOTED:
            break
        if row.tokens.grounded and (plan := quotations(codec, Material(row.answer.prompt.request), ATTEMPTS)):
            plans[row] = plan
    found = retried(answers, plans, progress).values()
    return [row for own in found for row in {each.answer.written.text: each for each in own.values()}.values()]


def fit_margins(
    answers: Answers, profile: Profile, set_aside: Sequence[Labelled], rows: int, progress: Progress
) -> dict[str, Margin]:
    """For each method, the margin with most net gain on risky answers that no detector saw, out of so many `rows`."""
    risky = [row for row in sorted(set_aside, key=_digest) if can_be_retried(row)]
    risky = [row for row in risky if row.score(profile.detectors) > _RISKY]
    kinds = zip_longest(*([row for row in risky if row.tokens.grounded == kind] for kind in (True, False)))
    chosen = [row for pair in kinds for row in pair if row][: rows // _ROWS_PER_TRIAL]
    codec, originals = answers.llm.chat.codec, {row: as_original(row, row.signal(profile)) for row in chosen}
    plans = {name: {row: plan(codec, one, ATTEMPTS) for row, one in originals.items()} for name, plan in PLANS.items()}
    found = retried(answers, {row: [one for own in plans.values() for one in own[row]] for row in chosen}, progress)
    return {
        name: best_margin([Trial.scored(row, own[row], found[row], profile.detectors) for row in chosen])
        for name, own in plans.items()
        if chosen
    }


def best_margin(trials: Sequence[Trial]) -> Margin:
    """A broken answer costs as much as a fixed one gains. Among equals, the margin nearest the default wins."""

    def measured(value: float) -> Margin:
        changes = [(trial.row.wrong, trial.outcome(value).wrong) for trial in trials]
        fixed, broken = changes.count((True, False)), changes.count((False, True))
        return Margin(value=value, rows=len(trials), fixed=fixed, broken=broken)

    return max(map(measured, _MARGINS), key=lambda one: (one.fixed - one.broken, -abs(one.value - DEFAULT_MARGIN)))


def _digest(row: Labelled) -> str:
    return row.answer.example.digest
