"""Retries of answers whose references are known, labelled and cached one by one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from guard.calibration.answers import Answer, Answers
from guard.calibration.hallucination import Labelled
from guard.calibration.shared_prefixes import shared_starts
from guard.data.labellers import is_wrong
from guard.evidence import Hallucination
from guard.model.tensor_files import read_cached, write_cached
from guard.progress import Progress, silent
from guard.runtime.refinement.refiner import is_whole
from guard.runtime.refinement.retries import Original, Retrier, Retry
from guard.signals.hallucination.detector import Detectors

_BATCH_TOKENS = 10_000
LABELLED_BY_RULE = ("reference", "exact", "number", "choice")


@dataclass(frozen=True)
class Trial:
    """An answer with what its retries wrote, and the risk of each."""

    row: Labelled
    risk: float
    candidates: Sequence[tuple[Labelled, float]]

    @classmethod
    def scored(
        cls, row: Labelled, plan: Sequence[Retry], found: Mapping[Retry, Labelled], detectors: Detectors
    ) -> "Trial":
        written = (found[retry] for retry in plan if retry in found)
        candidates = (each for each in written if detectors.comparable(each.kind, row.kind))
        return cls(row, row.score(detectors), [(each, each.score(detectors)) for each in candidates])

    def outcome(self, margin: float) -> Labelled:
        """The answer that stands."""
        best, risk = min(self.candidates, key=lambda pair: pair[1], default=(self.row, self.risk))
        return best if risk < self.risk - margin else self.row


def can_be_retried(row: Labelled) -> bool:
    """Whether it is the model's own answer, of a kind that the guard refines, and another one could be labelled."""
    example = row.answer.example
    return example.answer is None and not row.answer.response.tool_calls and example.labeller in LABELLED_BY_RULE


def as_original(row: Labelled, signal: Hallucination | None = None) -> Original:
    answer = row.answer
    return Original(answer.prompt, answer.written.ids, signal, answer.example.max_new_tokens)


def retried(
    answers: Answers, plans: Mapping[Labelled, Sequence[Retry]], progress: Progress = silent
) -> dict[Labelled, dict[Retry, Labelled]]:
    """Each retry's candidate, where it wrote one that could take the answer's place."""

    def path(row: Labelled, retry: Retry) -> Path:
        return answers.reading_path(row.answer.example, row.answer.prompt, (row.answer.written.ids, retry))

    missing = {row: [one for one in own if read_cached(path(row, one)) is None] for row, own in plans.items()}
    missing = {row: own for row, own in missing.items() if own}
    task, done = answers.reader(), len(plans) - len(missing)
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
                write_cached(path(row, retry), found.get(retry, {"answer": torch.zeros(0)}))
        done += len(batch)
    progress("Retrying", len(plans), len(plans))

    def candidates_of(row: Labelled) -> Iterator[tuple[Retry, Labelled]]:
        for retry in plans[row]:
            if len((kept := read_cached(path(row, retry)) or {})["answer"]):
                answer = answers.assemble(row.answer.example, row.answer.prompt, kept)
                if _could_stand(answer, row.answer):
                    yield retry, Labelled(answer, is_wrong(answer.example, answer.response.text))

    return {row: dict(candidates_of(row)) for row in plans}


def _could_stand(candidate: Answer, original: Answer) -> bool:
    response = candidate.response
    return bool(response.text.strip()) and not response.tool_calls and is_whole(response, original.response)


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
