"""The model's greedy answers to examples, and their readings, cached row by row so that any run resumes."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from guard.calibration.offline_model import batched, generation_key, map_with_model
from guard.calibration.shared_prefixes import LONG, shared_starts
from guard.data.examples import Example
from guard.engines.engine import Answer, Tokens
from guard.flow.features import Frames
from guard.model.cache_keys import cache_path, digest
from guard.model.generation import GREEDY, Generator, Job
from guard.model.language_model import LanguageModel
from guard.model.observer import Observation, Observer
from guard.model.tensor_files import Computed, read_cached, remembered_each, write_cached
from guard.progress import Progress, silent
from guard.ray_workers import Workers
from guard.signals.hallucination.steps import Reading, StepFeatures, frame_exclusions
from guard.signals.labelled import ExampleAnswer, Question

_BATCH_TOKENS = 8192
_BATCH_ROWS = 96
_BATCH_ROWS_WITHOUT_FRAMES = 8
_ANSWER_FIELDS = ("answer", "ended")
REASONING_TOKENS = 1024
"""Added to a row's limit when the model spends some of it on reasoning."""


@dataclass(frozen=True)
class OfflineTask:
    """All that a worker needs to know of a row."""

    prompt: list[int]
    max_new_tokens: int
    known: tuple[list[int], bool] | None
    """The answer's tokens and whether it ended, if there is no need to generate them."""


class TaskReader:
    """Answers a batch of tasks, or replays one, and gives each one's reading with its `answer` and `ended`."""

    def __init__(self, llm: LanguageModel, frames: Frames | None, *, keep_shift: bool = False) -> None:
        anatomy = llm.anatomy
        geometry = frames.geometry(anatomy, keep_shift=keep_shift) if frames else None
        self.reader = StepFeatures(anatomy, geometry, frame_exclusions(llm.chat.codec))
        self.generator = Generator(Observer(llm.model, anatomy, self.reader), llm.chat.context_length)

    def __call__(self, batch: Sequence[OfflineTask]) -> list[dict[str, Tensor]]:
        if len(batch) == 1 and batch[0].known:
            observations = [self.generator.observer.replay(batch[0].prompt, *batch[0].known)]
        else:
            starts = shared_starts(self.generator, [task.prompt for task in batch])
            jobs = [Job(task.prompt, task.max_new_tokens, prefix=own) for task, own in zip(batch, starts, strict=True)]
            observations = self.generator.run(jobs, GREEDY)
        return list(map(self.tensors, observations))

    def tensors(self, seen: Observation) -> dict[str, Tensor]:
        """An observed answer as the tensors that are cached: its reading, its tokens, and whether it ended."""
        reading = self.reader.reading(seen.read().steps)
        return vars(reading) | {"answer": torch.tensor(seen.answer), "ended": torch.tensor(seen.ended)}


class Answers:
    """One model's answers, generated here or on `workers`, and cached in `folder` or else the user's cache.

    They are read with the fixed `frames`, or with frames for each answer when there are none.
    """

    def __init__(
        self, llm: LanguageModel, frames: Frames | None, *, workers: Workers | None = None, folder: Path | None = None
    ) -> None:
        self.llm, self._workers, self._folder = llm, workers, folder
        self.make_reader = partial(TaskReader, frames=frames)
        self._batch_rows = _BATCH_ROWS if frames else _BATCH_ROWS_WITHOUT_FRAMES
        self._model_key, self._frames_key = generation_key(llm), digest(frames)

    def collect(self, examples: Sequence[Example], progress: Progress = silent) -> list[ExampleAnswer]:
        """One answer per example, in order. Ready answers, and cached ones without a reading, are replayed."""
        answers = self._collect(examples, progress)
        # A row's limit is meant for the answer, so one that reasoning crowded out is asked again with more room.
        crowded = {
            index: replace(answer.example, max_new_tokens=answer.example.max_new_tokens + REASONING_TOKENS)
            for index, answer in enumerate(answers)
            if answer.response.reasoning_span and answer.response.finish_reason == "length"
        }
        if crowded:
            for index, answer in zip(crowded, self._collect(list(crowded.values()), progress), strict=True):
                answers[index] = answer
        return answers

    def reading_path(self, code: Callable[..., Any], inputs: object) -> Path:
        """Where to cache a reading that `code` makes with this model and these frames."""
        return cache_path("answers", code, (self._model_key, self._frames_key, inputs), self._folder)

    def assemble(self, question: Question, tensors: dict[str, Tensor]) -> ExampleAnswer:
        """The answer to `question`, from what a `TaskReader` gave for it."""
        prompt, kept = question.prompt, dict(tensors)
        tokens, ended = kept.pop("answer").tolist(), bool(kept.pop("ended"))
        written = question.ready or self.llm.written(prompt, tokens, ended)
        response = self.llm.chat.response(prompt, written, "stop" if ended else "length")
        return ExampleAnswer(question.example, prompt, question.ready, written, response, Reading(**kept))

    def _collect(self, examples: Sequence[Example], progress: Progress) -> list[ExampleAnswer]:
        questions = [Question.of(self.llm, example) for example in examples]
        inputs = [(self.reading_path(TaskReader, question.key), question) for question in questions]
        found = remembered_each(inputs, self._read, partial(progress, "Answering"))
        return list(map(self.assemble, questions, found))

    def _read(self, questions: dict[Path, Question]) -> Computed:
        tasks = {path: self._task(question) for path, question in questions.items()}
        # Tasks to replay come alone; the others with tasks of like length, to waste little on padding.
        ordered = sorted(tasks.items(), key=lambda pair: (pair[1].max_new_tokens, _width(pair[1]), pair[1].prompt))
        sizes = {path: (_width(task), task.max_new_tokens) for path, task in ordered if not task.known}
        batches = [[path] for path in tasks if path not in sizes] + list(
            batched(sizes, _BATCH_TOKENS, self._batch_rows)
        )
        with closing(map_with_model(self.llm, self.make_reader, tasks, batches, self._workers)) as finished:
            for batch in map(dict, finished):
                for path, tensors in batch.items():
                    write_cached(self._tokens_path(questions[path]), {name: tensors[name] for name in _ANSWER_FIELDS})
                yield batch.items()

    def _tokens_path(self, question: Question) -> Path:
        """The tokens are kept apart from their reading, so that other frames or feature code need only a replay."""
        return cache_path("answers", Generator, (self._model_key, question.key), self._folder)

    def _task(self, question: Question) -> OfflineTask:
        known: tuple[list[int], bool] | None
        if question.ready:
            known = question.ready.ids, True
        else:
            kept = read_cached(self._tokens_path(question))
            known = (kept["answer"].tolist(), bool(kept["ended"])) if kept else None
        return OfflineTask(question.prompt.ids, question.example.max_new_tokens, known)


def as_given(llm: LanguageModel, answer: ExampleAnswer) -> Answer:
    """An example's answer in the form that a `Reader` takes."""
    return Answer(answer.prompt.request, answer.response, llm.name, tokens=Tokens(llm, answer.prompt, answer.written))


def _width(task: OfflineTask) -> int:
    """Long prompts are sorted only roughly by length, so that those which start alike stay together."""
    length = len(task.prompt)
    return length if length <= LONG else math.ceil(length / LONG) * LONG
