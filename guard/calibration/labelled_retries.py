"""Retries of answers whose references are known, labelled and cached one by one."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from guard.calibration.answers import Answers
from guard.calibration.shared_prefixes import shared_starts
from guard.evidence import Hallucination
from guard.model.tensor_files import Computed, remembered_each
from guard.progress import Progress, silent
from guard.runtime.refinement.choice import Contender, choose
from guard.runtime.refinement.retries import Original, Retrier, Retry
from guard.signals.hallucination.detector import Detectors
from guard.signals.labelled import Labelled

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

    def run(missing: dict[Path, tuple[Labelled, Retry]]) -> Computed:
        reader, waiting = answers.make_reader(answers.llm), defaultdict(list)
        for row, retry in missing.values():
            waiting[row].append(retry)
        for batch in _batches(waiting):
            sequences = [row.answer.prompt.ids + row.answer.written.ids for row in batch]
            starts = zip(batch, shared_starts(reader.generator, sequences, whole=True), strict=True)
            originals = {replace(as_original(row), prefix=start): waiting[row] for row, start in starts}
            for row, candidates in zip(batch, Retrier(answers.llm, reader.reader).run(originals, {}), strict=True):
                written = {candidate.retry: reader.tensors(candidate.seen) for candidate in candidates}
                yield [(path(row, retry), written.get(retry, {})) for retry in waiting[row]]

    pairs = [(row, retry) for row, plan in plans.items() for retry in plan]
    results = remembered_each([(path(*pair), pair) for pair in pairs], run, partial(progress, "Retrying"))
    found: dict[Labelled, dict[Retry, Labelled]] = {row: {} for row in plans}
    for (row, retry), tensors in zip(pairs, results, strict=True):
        candidate = Labelled.of(answers.assemble(row.answer, tensors)) if tensors else None
        if candidate and not candidate.empty:
            found[row][retry] = candidate
    return found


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
