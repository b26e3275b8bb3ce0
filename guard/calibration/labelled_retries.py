"""Retries of answers whose references are known, labelled and cached one by one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from guard.calibration.answers import Answers
from guard.calibration.hallucination import Labelled
from guard.calibration.shared_prefixes import shared_starts
from guard.evidence import Hallucination
from guard.model.tensor_files import read_cached, write_cached
from guard.progress import Progress, silent
from guard.runtime.refinement.choice import Contender, choose
from guard.runtime.refinement.retries import Original, Retrier, Retry
from guard.signals.hallucination.detector import Detectors

_BATCH_TOKENS = 10_000
LABELLED_BY_RULE = ("reference", "exact", "number", "choice")


@dataclass(frozen=True)
class RetriedAnswer:
    """An answer with what its retries wrote, and the risk of each."""

    original: Contender[Labelled]
    candidates: Sequence[Contender[Labelled]]

    @classmethod
    def scored(
        cls,
        row: Labelled,
        plan: Sequence[Retry],
        found: Mapping[Retry, Labelled],
        detectors: Detectors,
        is_released: Callable[[Labelled], bool] = lambda row: True,
    ) -> "RetriedAnswer":
        """Score `row`, and what the retries of `plan` wrote in `found`. `is_released` stands for a policy."""

        def contender(one: Labelled) -> Contender[Labelled]:
            comparable = detectors.comparable(row.kind, one.kind)
            return Contender(one, one.answer.response, one.score(detectors), comparable, is_released(one))

        return cls(contender(row), [contender(found[retry]) for retry in plan if retry in found])

    def outcome(self, margin: float) -> Labelled:
        """The answer that a live guard would let stand."""
        return choose(self.original, self.candidates, margin).answer


def can_be_retried(row: Labelled) -> bool:
    """Whether it is the model's own answer, of a kind that the guard refines, and another one could be labelled."""
    example = row.answer.example
    return example.answer is None and not row.answer.response.tool_calls and example.labeller in LABELLED_BY_RULE


def as_original(row: Labelled, signal: Hallucination | None = None) -> Original:
    """An answer in the form that retries start from. Plans that roll back to the culprit need its `signal`."""
    answer = row.answer
    return Original(answer.prompt, answer.written.ids, signal, answer.example.max_new_tokens)


def retried(
    answers: Answers, plans: Mapping[Labelled, Sequence[Retry]], progress: Progress = silent
) -> dict[Labelled, dict[Retry, Labelled]]:
    """Run each answer's retries, and give what each wrote, labelled. Those that wrote nothing new are left out."""

    def path(row: Labelled, retry: Retry) -> Path:
        return answers.reading_path(retried, (row.answer.key, row.answer.written.ids, retry))

    missing = {row: [one for one in own if read_cached(path(row, one)) is None] for row, own in plans.items()}
    missing = {row: own for row, own in missing.items() if own}
    task, done = answers.make_reader(answers.llm), len(plans) - len(missing)
    for batch in _batches(missing):
        progress("Retrying", done, len(plans))
        sequences = [row.answer.prompt.ids + row.answer.written.ids for row in batch]
        starts = shared_starts(task.generator, sequences, whole=True)
        originals = {
            replace(as_original(row), prefix=own): missing[row] for row, own in zip(batch, starts, strict=True)
        }
        for row, candidates in zip(batch, Retrier(answers.llm, task.reader).run(originals, {}), strict=True):
            found = {candidate.retry: task.tensors(candidate.seen) for candidate in candidates}
            for retry in missing[row]:
                write_cached(path(row, retry), found.get(retry, {}))
        done += len(batch)
    progress("Retrying", len(plans), len(plans))

    def candidates_of(row: Labelled) -> dict[Retry, Labelled]:
        cached = {retry: read_cached(path(row, retry)) for retry in plans[row]}
        written = {retry: answers.assemble(row.answer, kept) for retry, kept in cached.items() if kept}
        labelled = {retry: Labelled.of(answer) for retry, answer in written.items()}
        return {retry: one for retry, one in labelled.items() if not one.empty}

    return {row: candidates_of(row) for row in plans}


def _batches(plans: Mapping[Labelled, Sequence[Retry]]) -> Iterator[list[Labelled]]:
    batch: list[Labelled] = []
    for row in sorted(plans, key=lambda row: (not all(one.opening for one in plans[row]), len(row.answer.prompt.ids))):
        batch.append(row)
        width = len(row.answer.prompt.ids) + row.answer.example.max_new_tokens
        if width * sum(len(plans[each]) for each in batch) >= _BATCH_TOKENS:
            yield batch
            batch = []
    if batch:
        yield batch
