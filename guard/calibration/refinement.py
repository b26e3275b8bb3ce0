"""What refinement needs of a profile: a detector that has seen its candidates, and a margin for each method."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, zip_longest

from guard.calibration.answers import Answers
from guard.calibration.labelled_retries import RetriedAnswer, as_original, can_be_retried, retried
from guard.policy.document import ATTEMPTS
from guard.progress import Progress
from guard.runtime.refinement.plans import PLANS, Plan, quotations
from guard.runtime.refinement.retries import Retry
from guard.signals.hallucination.detector import Detectors
from guard.signals.hallucination.grounding import Material
from guard.signals.labelled import Labelled
from guard.signals.profile import DEFAULT_MARGIN, Margin, Profile

_MARGINS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
_ROWS_PER_QUOTED = 16
_ROWS_PER_RETRIED = 50
"""Both keep the retries to about a fifth of a calibration's time."""
_RISKY = 0.5


def quoted_rows(answers: Answers, rows: Sequence[Labelled], progress: Progress) -> list[Labelled]:
    """Quotations for some of the rows. A detector that never saw any ranks them poorly beside whole sentences."""
    codec = answers.llm.chat.codec
    plans: dict[Labelled, list[Retry]] = {}
    for row in sorted(filter(can_be_retried, rows), key=_digest):
        if len(plans) >= len(rows) // _ROWS_PER_QUOTED:
            break
        plan = quotations(codec, Material(row.answer.prompt.request), ATTEMPTS)
        if plan:
            plans[row] = plan
    quoted: list[Labelled] = []
    for found in retried(answers, plans, progress).values():
        by_text = {one.answer.written.text: one for one in found.values() if not one.answer.response.tool_calls}
        quoted += by_text.values()
    return quoted


def fit_margins(
    answers: Answers, profile: Profile, set_aside: Sequence[Labelled], rows: int, progress: Progress
) -> dict[str, Margin]:
    """For each method, the margin with most net gain on risky answers that no detector saw, out of so many `rows`."""
    risky = [row for row in sorted(set_aside, key=_digest) if can_be_retried(row)]
    risky = [row for row in risky if row.score(Detectors.of(profile)) > _RISKY]
    grounded = [row for row in risky if row.tokens.grounded]
    others = [row for row in risky if not row.tokens.grounded]
    alternating = [row for pair in zip_longest(grounded, others) for row in pair if row]
    chosen = alternating[: rows // _ROWS_PER_RETRIED]
    if not chosen:
        return {}
    retried_by_method = try_methods(answers, profile, chosen, PLANS, ATTEMPTS, progress)
    return {method: best_margin(own) for method, own in retried_by_method.items()}


def try_methods(
    answers: Answers,
    profile: Profile,
    rows: Sequence[Labelled],
    methods: Mapping[str, Plan],
    attempts: int,
    progress: Progress,
    is_released: Callable[[Labelled], bool] = lambda row: True,
) -> dict[str, list[RetriedAnswer]]:
    """For each method of refinement, every row with its scored candidates. `is_released` stands for a policy."""
    plans = {}
    for row in rows:
        original = as_original(row, row.signal(profile))
        plans[row] = {name: plan(answers.llm.chat.codec, original, attempts) for name, plan in methods.items()}
    distinct = {row: list(dict.fromkeys(chain(*own.values()))) for row, own in plans.items()}
    found = retried(answers, distinct, progress)
    return {
        name: [
            RetriedAnswer.scored(row, plans[row][name], found[row], Detectors.of(profile), is_released) for row in rows
        ]
        for name in methods
    }


def best_margin(answers: Sequence[RetriedAnswer]) -> Margin:
    """The margin that fixes most answers, less those that it breaks. Among equals, the one nearest the default."""

    def measured(value: float) -> Margin:
        changes = [(one.original.answer.wrong, one.outcome(value).wrong) for one in answers]
        fixed, broken = changes.count((True, False)), changes.count((False, True))
        return Margin(value=value, rows=len(answers), fixed=fixed, broken=broken)

    return max(map(measured, _MARGINS), key=lambda one: (one.fixed - one.broken, -abs(one.value - DEFAULT_MARGIN)))


def _digest(row: Labelled) -> str:
    return row.answer.example.digest
