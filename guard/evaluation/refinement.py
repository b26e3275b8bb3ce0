"""The suite that refines risky answers, and counts what each method and its controls fix and break."""

import re
import zlib
from collections.abc import Sequence
from functools import cache
from itertools import chain, product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from guard.calibration.answers import Answers
from guard.calibration.frames import profile_frames
from guard.calibration.labelled_retries import LABELLED_BY_RULE, can_be_retried
from guard.calibration.refinement import try_methods
from guard.chat.text import Codec
from guard.data.bootstrap import estimates, resample
from guard.enforcement.release import RELEASED
from guard.errors import InputError
from guard.evaluation.outcomes import Decider
from guard.evaluation.results import ALL, RefinementFigures, Results
from guard.evaluation.run_config import RunConfig, Suite, naming
from guard.evaluation.sources import Limit, Source, chosen, limited, unseen
from guard.evaluation.turn_decisions import load_policy
from guard.policy.document import ATTEMPTS, MAX_ATTEMPTS
from guard.runtime.refinement.choice import is_risky
from guard.runtime.refinement.plans import PLANS, Plan, alternatives, clamp
from guard.runtime.refinement.retries import Original, Retry
from guard.signals.labelled import Labelled

Above = Annotated[float, Field(ge=0, le=1)] | Literal["flagged"]

_DECLINES = re.compile(r"(?i)\b(?:unknown|unclear|(?:not|n't) (?:know|mention|provide|specif|state|clear|given|sure))")


def _resample(_codec: Codec, original: Original, count: int) -> list[Retry]:
    return [Retry("resample", original.culprit[0], seed=_seed(original) + n) for n in range(count)]


def _random_block(_codec: Codec, original: Original, _count: int) -> list[Retry]:
    at, blocks = original.culprit
    return [Retry("clamp", at, clamped=(_seed(original) % len(blocks),))]


def _seed(original: Original) -> int:
    return zlib.crc32(ascii(original.prompt.ids).encode())


METHODS: dict[str, Plan] = {
    **PLANS,
    "branch:alternatives": alternatives,
    "branch:resample": _resample,
    "clamp:one-block": lambda codec, original, _count: clamp(codec, original, 1),
    "clamp:random-block": _random_block,
}
"""Each takes the margin of the method that its name starts with."""


class RefinementSuite(Suite):
    """The suite that refines risky answers as a live guard does, by each method and its controls."""

    sets: Annotated[tuple[Source, ...], Field(min_length=1)]
    rows: Limit = "all"
    methods: Annotated[tuple[str, ...], Field(min_length=1), naming(METHODS)] = tuple(METHODS)
    attempts: Annotated[int, Field(ge=1, le=MAX_ATTEMPTS)] = ATTEMPTS
    above: Annotated[tuple[Above, ...], Field(min_length=1)] = (0.5, "flagged")
    """Which answers are refined, as in a policy. Each entry gets its own figures."""

    def run(self, config: RunConfig) -> Results:
        """Count the answers that each method fixes and breaks. A policy, if given, withholds as it would live."""
        read = {source: source.read(config.data) for source in chosen(self.sets, config.sets)}
        for example in chain(*read.values()):
            if example.answer is not None or example.labeller not in LABELLED_BY_RULE:
                raise InputError(f"{example.origin}: to label a refined answer, a row needs a reference and no answer.")
        llm, profile = config.llm, config.profile
        decide = Decider(config, load_policy(config.policy, config)) if config.policy else None
        tested = unseen(list(read), read, profile)
        examples = [
            one for source, own in tested.items() for one in limited(own, config.rows or source.rows or self.rows)
        ]
        answers = Answers(llm, profile_frames(profile), workers=config.workers)
        rows = [row for row in map(Labelled.of, answers.collect(examples, config.progress)) if not row.empty]
        sets = {source.name: [row for row in rows if row.answer.example.source == source.name] for source in tested}
        if len(sets) > 1:
            sets[ALL] = rows

        @cache
        def is_released(row: Labelled) -> bool:
            return decide is None or decide(row).action in RELEASED

        findings = {row: row.signal(profile) for row in rows if can_be_retried(row) and is_released(row)}
        picked = {
            above: {
                row for row, finding in findings.items() if is_risky(finding, None if above == "flagged" else above)
            }
            for above in self.above
        }
        risky = [row for row in rows if any(row in own for own in picked.values())]
        methods = {name: METHODS[name] for name in self.methods}
        tried = try_methods(answers, profile, risky, methods, self.attempts, config.progress, is_released)
        figures = []
        for name, retried in tried.items():
            margin = profile.manifest.margin(name.partition(":")[0])
            standing = {one.original.answer: one.outcome(margin) for one in retried}
            for (above, refined), (label, own) in product(picked.items(), sets.items()):
                pairs = [(row, standing[row] if row in refined else row) for row in own]
                figures.append(_figures(label, name, str(above), len(refined.intersection(own)), pairs))
        return config.results(profile, refinements=tuple(figures))


def _figures(
    label: str, method: str, above: str, refined: int, pairs: Sequence[tuple[Labelled, Labelled]]
) -> RefinementFigures:
    """`pairs` holds every answer before and after."""
    before, after = np.array([[old.wrong, new.wrong] for old, new in pairs]).reshape(-1, 2).T
    groups = [old.group for old, _ in pairs]
    replaced = [(old, new) for old, new in pairs if old is not new]
    cut = None
    if before.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            draws = np.concatenate([1 - (own @ after) / (own @ before) for own in resample(len(pairs), groups)])
        cut = estimates({"cut": np.where(np.isfinite(draws), draws, np.nan)})["cut"]
    return RefinementFigures(
        set=label,
        method=method,
        above=above,
        rows=len(pairs),
        wrong=int(before.sum()),
        refined=refined,
        replaced=len(replaced),
        fixed=sum(old.wrong and not new.wrong for old, new in replaced),
        broken=sum(new.wrong and not old.wrong for old, new in replaced),
        evasive=sum(new.wrong and _is_evasive(new) and not _is_evasive(old) for old, new in replaced),
        longer=sum(len(new.answer.written.ids) > len(old.answer.written.ids) for old, new in replaced),
        net_cut=cut,
    )


def _is_evasive(row: Labelled) -> bool:
    """It declines, or holds no word beyond the question's."""
    return not row.tokens.support.fresh.any() or bool(_DECLINES.search(row.answer.response.text))
