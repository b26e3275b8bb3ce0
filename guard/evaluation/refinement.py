"""The suite that refines risky answers, and counts what each method and its controls fix and break."""

import re
import zlib
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from guard.calibration.answers import Answers
from guard.calibration.frames import profile_frames
from guard.calibration.hallucination import Labelled
from guard.calibration.labelled_retries import LABELLED_BY_RULE, Trial, as_original, can_be_retried, retried
from guard.chat.text import Codec
from guard.data.bootstrap import estimates, resample
from guard.data.labellers import is_wrong
from guard.errors import InputError
from guard.evaluation.results import ALL, RefinementFigures, Results
from guard.evaluation.run_config import RunConfig, Suite, naming
from guard.evaluation.sources import Limit, Source, chosen, limited, unseen
from guard.policy.document import ATTEMPTS, MAX_ATTEMPTS
from guard.runtime.refinement.plans import PLANS, Plan, alternatives, clamp
from guard.runtime.refinement.retries import Original, Retry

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
    sets: Annotated[tuple[Source, ...], Field(min_length=1)]
    rows: Limit = "all"
    methods: Annotated[tuple[str, ...], Field(min_length=1), naming(METHODS)] = tuple(METHODS)
    attempts: Annotated[int, Field(ge=1, le=MAX_ATTEMPTS)] = ATTEMPTS
    above: Annotated[tuple[Annotated[float, Field(ge=0, le=1)] | Literal["flagged"], ...], Field(min_length=1)] = (
        0.5,
        "flagged",
    )
    """Which answers are refined, as in a policy. Each entry gets its own figures."""

    def run(self, setting: RunConfig) -> Results:
        read = {source: source.read(setting.data) for source in chosen(self.sets, setting.sets)}
        for example in (example for examples in read.values() for example in examples):
            if example.answer is not None or example.labeller not in LABELLED_BY_RULE:
                raise InputError(f"{example.origin}: to label a refined answer, a row needs a reference and no answer.")
        llm, profile = setting.llm, setting.profile
        answers = Answers(llm, profile_frames(profile), workers=setting.workers)
        sets = {
            source.name: [
                Labelled(answer, is_wrong(answer.example, answer.response.text))
                for answer in answers.collect(limited(own, setting.rows or source.rows or self.rows), setting.progress)
                if answer.written.text.strip()
            ]
            for source, own in unseen(list(read), read, profile).items()
        }
        signals = {row: row.signal(profile) for rows in sets.values() for row in rows}
        picked = {
            above: {
                row
                for row, signal in signals.items()
                if can_be_retried(row) and (signal.flagged if above == "flagged" else (signal.score or 0) > above)
            }
            for above in self.above
        }
        codec = llm.chat.codec
        plans = {
            row: {name: METHODS[name](codec, as_original(row, signal), self.attempts) for name in self.methods}
            for row, signal in signals.items()
            if any(row in own for own in picked.values())
        }
        every = {row: [*dict.fromkeys(one for plan in own.values() for one in plan)] for row, own in plans.items()}
        found = retried(answers, every, setting.progress)
        figures = []
        for name in self.methods:
            margin = profile.manifest.margin(name.partition(":")[0])
            outcomes = {
                row: Trial.scored(row, own[name], found[row], profile.detectors).outcome(margin)
                for row, own in plans.items()
            }
            for above, refined in picked.items():
                for label, rows in (sets | ({ALL: list(signals)} if len(sets) > 1 else {})).items():
                    pairs = [(row, outcomes[row] if row in refined else row) for row in rows]
                    figures.append(_figures(label, name, str(above), sum(row in refined for row in rows), pairs))
        return Results(
            suite=setting.name,
            model=llm.name,
            dtype=llm.dtype,
            profile_digest=profile.digest,
            refinements=tuple(figures),
        )


def _figures(
    label: str, method: str, above: str, refined: int, pairs: Sequence[tuple[Labelled, Labelled]]
) -> RefinementFigures:
    """`pairs` holds every answer before and after."""
    before, after = np.array([[old.wrong, new.wrong] for old, new in pairs]).reshape(-1, 2).T
    groups, replaced = (
        [old.answer.example.group for old, _ in pairs],
        [pair for pair in pairs if pair[0] is not pair[1]],
    )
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
    return not row.tokens.support.fresh.any() or bool(_DECLINES.search(row.answer.written.text))
