"""The model's greedy answers to examples, and their readings, cached row by row so that any run resumes."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from guard.calibration.frames import Frames
from guard.calibration.model_workers import spread
from guard.calibration.shared_prefixes import LONG, shared_starts
from guard.chat.messages import to_request
from guard.chat.prompt import Prompt
from guard.chat.text import Text
from guard.data.examples import Example
from guard.engines.generate import GREEDY, Generator, Job
from guard.errors import InputError
from guard.evidence import Response
from guard.flow.features import Geometry
from guard.locations import cache_dir
from guard.model.language_model import LanguageModel
from guard.model.observer import Observation, Observer
from guard.model.tensor_files import read_cached, tensor_bytes, write_cached
from guard.progress import Progress, silent
from guard.ray_workers import Workers
from guard.signals.hallucination.steps import Reading, StepReader, frame_exclusions

_BATCH_TOKENS = 8192
_BATCH_ROWS = 96


@dataclass(frozen=True)
class Answer:
    example: Example
    prompt: Prompt
    written: Text
    response: Response
    reading: Reading


@dataclass(frozen=True)
class Task:
    """All that a worker needs to know of a row."""

    prompt: list[int]
    max_new_tokens: int
    known: tuple[list[int], bool] | None
    """The answer's tokens and whether it ended, if there is no need to generate them."""


class TaskReader:
    """Answers a batch of tasks, or replays one, and gives each one's reading with its `answer` and `ended`."""

    def __init__(self, llm: LanguageModel, frames: Frames | None, *, keep_shift: bool = False) -> None:
        anatomy, geometry = llm.anatomy, None
        if frames:
            fixed, centre = frames.frames.to(anatomy.device), frames.centre.to(anatomy.device)
            geometry = Geometry(fixed, anatomy.norms, centre, keep_shift=keep_shift)
        self.reader = StepReader(anatomy, geometry, frame_exclusions(llm.chat.codec))
        self.generator = Generator(Observer(llm.model, anatomy, self.reader), llm.chat.context_length)

    def __call__(self, batch: Sequence[Task]) -> list[dict[str, Tensor]]:
        if len(batch) == 1 and (known := batch[0].known):
            observations = [self.generator.observer.replay(batch[0].prompt, *known)]
        else:
            starts = shared_starts(self.generator, [task.prompt for task in batch])
            jobs = [Job(task.prompt, task.max_new_tokens, prefix=own) for task, own in zip(batch, starts, strict=True)]
            observations = self.generator.run(jobs, GREEDY)
        return list(map(self.tensors, observations))

    def tensors(self, seen: Observation) -> dict[str, Tensor]:
        reading = self.reader.reading(seen.read().steps)
        return vars(reading) | {"answer": torch.tensor(seen.answer), "ended": torch.tensor(seen.ended)}


class Answers:
    """Reads with fixed `frames`, or with frames per answer when there are none."""

    def __init__(
        self,
        llm: LanguageModel,
        frames: Frames | None,
        *,
        workers: Workers | None = None,
        folder: Path | None = None,
    ) -> None:
        self.llm, self._workers = llm, workers
        self._prepare = partial(TaskReader, frames=frames)
        self._batch_rows = _BATCH_ROWS if frames else 8
        self._folder = folder or cache_dir() / "answers" / llm.identity
        self._variant = _digest(tensor_bytes(vars(frames))) if frames else "per-answer"

    def collect(self, examples: Sequence[Example], progress: Progress = silent) -> list[Answer]:
        """One answer per example, in order. Ready answers, and cached ones without a reading, are replayed."""
        rows = [(example, self._prompt(example)) for example in examples]
        missing = {path: row for row in rows if read_cached(path := self.reading_path(*row)) is None}
        done = len(rows) - len(missing)
        progress("Answering", done, len(rows))
        batches = list(self._batches(list(missing.values())))
        shards = [[Task(p.ids, e.max_new_tokens, self._known(e, p)) for e, p in batch] for batch in batches]
        with closing(spread(self.llm, self._prepare, shards, self._workers)) as finished:
            for index, found in finished:
                for row, tensors in zip(batches[index], found, strict=True):
                    write_cached(self._path(*row), {name: tensors[name] for name in ("answer", "ended")})
                    write_cached(self.reading_path(*row), tensors)
                done += len(found)
                progress("Answering", done, len(rows))
        return [self.assemble(*row, read_cached(self.reading_path(*row)) or {}) for row in rows]

    def _prompt(self, example: Example) -> Prompt:
        try:
            prompt = self.llm.chat.prompt(to_request(example.messages, example.tools))
            if example.answer is not None:
                self.llm.given(prompt, example.answer)
        except InputError as error:
            raise InputError(f"{example.origin}: {error}") from None
        return prompt

    def _path(self, example: Example, prompt: Prompt) -> Path:
        return self._folder / _digest(ascii((prompt.ids, example.answer, example.max_new_tokens)).encode())

    def reading_path(self, example: Example, prompt: Prompt, retry: object = None) -> Path:
        name = self._path(example, prompt).name
        return self._folder / self._variant / (_digest(ascii((name, retry)).encode()) if retry else name)

    def reader(self) -> TaskReader:
        return self._prepare(self.llm)

    def _known(self, example: Example, prompt: Prompt) -> tuple[list[int], bool] | None:
        if example.answer is not None:
            return self.llm.given(prompt, example.answer).ids, True
        kept = read_cached(self._path(example, prompt))
        return (kept["answer"].tolist(), bool(kept["ended"])) if kept else None

    def _batches(self, rows: list[tuple[Example, Prompt]]) -> Iterator[list[tuple[Example, Prompt]]]:
        """Rows to replay come alone; the others with rows of like length, to waste little on padding."""
        batch: list[tuple[Example, Prompt]] = []
        for example, prompt in sorted(rows, key=lambda row: (row[0].max_new_tokens, _width(row[1]), row[1].ids)):
            if self._known(example, prompt):
                yield [(example, prompt)]
                continue
            full = len(batch) >= min(self._batch_rows, _BATCH_TOKENS / (_width(prompt) + example.max_new_tokens))
            if batch and (full or example.max_new_tokens != batch[0][0].max_new_tokens):
                yield batch
                batch = []
            batch.append((example, prompt))
        if batch:
            yield batch

    def assemble(self, example: Example, prompt: Prompt, tensors: dict[str, Tensor]) -> Answer:
        """From what a `TaskReader` gave."""
        llm, kept = self.llm, dict(tensors)
        tokens, ended = kept.pop("answer").tolist(), bool(kept.pop("ended"))
        ready = example.answer
        written = llm.written(prompt, tokens, ended) if ready is None else llm.given(prompt, ready)
        response = llm.chat.response(prompt, written, "stop" if ended else "length")
        return Answer(example, prompt, written, response, Reading(**kept))


def _width(prompt: Prompt) -> int:
    """Long prompts are sorted only roughly by length, so that those which start alike stay together."""
    return len(prompt.ids) if len(prompt.ids) <= LONG else -(-len(prompt.ids) // LONG) * LONG


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
