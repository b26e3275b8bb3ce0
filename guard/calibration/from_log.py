"""Revising the hallucination signal from the audit log: from reviewers' marks, or from traffic alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from guard.audit.store import Store
from guard.audit.stored import StoredRecord
from guard.calibration.answers import Answers
from guard.calibration.frames import profile_frames
from guard.chat.text import Text
from guard.data.bootstrap import Estimate, auroc_draws, estimates
from guard.data.examples import Example
from guard.data.metrics import rows_needed
from guard.data.splits import group_of, is_test
from guard.errors import InputError
from guard.evidence import Evidence, Hallucination
from guard.model.language_model import LanguageModel
from guard.policy.builtin import SAMPLED
from guard.progress import Progress, silent
from guard.signals.hallucination.detector import Detectors
from guard.signals.hallucination.detector_fitting import MAX_ROWS
from guard.signals.hallucination.fitting import fit_hallucination
from guard.signals.hallucination.steps import Reading
from guard.signals.labelled import ExampleAnswer, Labelled
from guard.signals.profile import Profile
from guard.signals.threshold import Threshold


@dataclass(frozen=True)
class Refit:
    """A profile that was refitted from reviewers' marks, and how it compares with the current one."""

    profile: Profile
    """The new one, whether or not it is better."""
    marked: int
    tested: int
    auroc: dict[str, Estimate]
    """`current`, `new` and their `gain`, on the set-aside cases, weighted to the traffic."""

    @property
    def is_better(self) -> bool:
        """Whether the new detector's AUROC beats the current one's with 95% confidence."""
        return self.auroc["gain"].low > 0


@dataclass(frozen=True)
class _Mark:
    example: Example
    flagged: bool
    sampled: bool
    cut_off: bool


def within_budget(profile: Profile, store: Store, budget: float) -> Profile:
    """`profile` with the threshold that flags at most `budget` of traffic like the latest that it scored."""
    digests = {profile.digest, *profile.manifest.same_scores}
    own = (
        evidence.refinement.original_score if evidence.refinement else signal.score or 0.0
        for _, evidence, signal in _scored(store)
        if evidence.provenance.profile_digest in digests
    )
    scores, needed = list(islice(own, MAX_ROWS)), rows_needed(budget)
    if len(scores) < needed:
        raise InputError(
            f"{store.url} has {len(scores)} answers scored with this profile, and a budget of {budget:g} takes "
            f"{needed}. Log more traffic, or raise the budget."
        )
    threshold = Threshold.bounding(scores, budget, "logged answers", kind="flag_rate")
    return profile.revised(hallucination=threshold, kinds={})


def refit(llm: LanguageModel, profile: Profile, store: Store, fpr: float, progress: Progress = silent) -> Refit:
    """Train a new detector on the answers whose hallucination signal a reviewer marked right or wrong.

    Reviewers mostly see flagged answers. Each marked answer therefore stands for its share of all the flagged, or all
    the unflagged, traffic; and only the policy's random sample sets the threshold, since the bound needs a fair draw.
    """
    marks, traffic = _marks(store, llm.name)
    reviewed = Counter(mark.flagged for mark in marks.values())
    fair = sum(mark.sampled and not mark.example.wrong and not is_test(mark.example) for mark in marks.values())
    needed = rows_needed(fpr)
    if fair <= needed:
        raise InputError(
            f"Of {len(marks)} usable marked answers in {store.url}, {fair} are right ones from the random sample and "
            f"outside the test part; the threshold takes over {needed}. Add `sample: 0.02` to the policy, and mark "
            "the hallucination signal right or wrong when you review."
        )

    def weights(rows: Sequence[Labelled]) -> list[float]:
        return [traffic[flagged] / reviewed[flagged] for flagged in (marks[_id(row)].flagged for row in rows)]

    rows = _replayed(llm, profile, list(marks.values()), progress)
    testing = [row for row in rows if is_test(row.answer.example)]
    rest = [row for row in rows if not is_test(row.answer.example)]
    found = fit_hallucination(rest, fpr, lambda row: marks[_id(row)].sampled, weights)

    # A signal of the user's own stays as it was fitted, on rows that an evaluation must still leave out.
    earlier = profile.manifest.fitted_rows if profile.manifest.custom else ()
    fitted = tuple(sorted({*earlier, *(row.answer.example.digest for row in rest)}))
    revised = profile.revised(found, fitted_rows=fitted)
    wrong, groups = [row.wrong for row in testing], [row.group for row in testing]
    current = auroc_draws([row.score(Detectors.of(profile)) for row in testing], wrong, groups, weights(testing))
    new = auroc_draws([row.score(Detectors.of(revised)) for row in testing], wrong, groups, weights(testing))
    return Refit(revised, len(marks), len(testing), estimates({"current": current, "new": new, "gain": new - current}))


def _scored(store: Store) -> Iterator[tuple[StoredRecord, Evidence, Hallucination]]:
    """Newest first. A call that code made repeats the signals of its generation, but was not written by the model."""
    for record in store.records(newest_first=True):
        evidence = record.evidence
        if evidence and evidence.signals and all(call.span for call in evidence.response.tool_calls):
            signal = evidence.signals.hallucination
            if signal.status == "ok":
                yield record, evidence, signal


def _marks(store: Store, model: str) -> tuple[dict[str, _Mark], Counter[bool]]:
    """The latest usable marks by record id, and how many answers of that time were and were not flagged."""
    marks: dict[str, _Mark] = {}
    traffic: Counter[bool] = Counter()
    for record, evidence, signal in _scored(store):
        # Records of store format 1 name the reader as their model.
        reader = evidence.provenance.reader or evidence.provenance.model
        if reader != model or evidence.request is None:
            continue
        flagged, sampled = bool(signal.flagged), SAMPLED.name in record.rules
        traffic[flagged] += 1
        given = [step.facts.get("marks") for step in reversed(record.steps)]
        right = next((one["hallucination"] for one in given if isinstance(one, dict) and "hallucination" in one), None)
        # An unflagged answer that some other rule queued is no fair draw, and masked text is not what the model read.
        if right is None or not (flagged or sampled) or record.masked:
            continue
        example = Example(
            source="the log's reviewed prompts",
            origin=record.id,
            messages=tuple(one.model_dump(mode="json", exclude={"untrusted"}) for one in evidence.request.messages),
            tools=tuple(tool.model_dump() for tool in evidence.request.tools),
            group=group_of(evidence.request.conversation_id or record.prompt),
            answer=evidence.response.raw,
            wrong=flagged == right,
            labeller="given",
        )
        marks[record.id] = _Mark(example, flagged, sampled, evidence.response.finish_reason in ("length", "cancelled"))
        if len(marks) == MAX_ROWS:
            break
    return marks, traffic


def _replayed(llm: LanguageModel, profile: Profile, marks: Sequence[_Mark], progress: Progress) -> list[Labelled]:
    # Logged text stays out of the cache, where a purge of the log would not reach it.
    with TemporaryDirectory() as folder:
        reader = Answers(llm, profile_frames(profile), folder=Path(folder))
        answers = reader.collect([mark.example for mark in marks], progress)
    rows = [Labelled.of(_unended(one) if mark.cut_off else one) for mark, one in zip(marks, answers, strict=True)]
    return [row for row in rows if not row.empty]


def _unended(answer: ExampleAnswer) -> ExampleAnswer:
    """Without the step of the end token that replay adds, which an answer that was cut off never had."""
    written = Text(answer.written.text, answer.written.ids[:-1], answer.written.spans[:-1])
    return replace(answer, written=written, reading=Reading(**{k: v[:-1] for k, v in vars(answer.reading).items()}))


def _id(row: Labelled) -> str:
    return row.answer.example.origin
