"""What calibration gives a signal to learn from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from guard.data.metrics import rows_needed
from guard.data.splits import TEST_SHARE, position
from guard.errors import InputError
from guard.model.cache_keys import cache_path
from guard.model.language_model import LanguageModel
from guard.model.passes import block_outputs
from guard.model.tensor_files import Computed, remembered_each
from guard.progress import Progress, silent
from guard.signals.concepts.background import Background
from guard.signals.labelled import Labelled
from guard.signals.passages import answer_run, message_run
from guard.signals.threshold import Threshold

_THRESHOLD_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    """Labelled answers, divided by passage or question so that no threshold is set on what was learnt from."""

    training: list[Labelled]
    right: list[Labelled]
    """Right answers for the threshold, one of each group, since its bound needs independent rows."""
    boundary: float
    """The groups whose `position` is above it are those of `training`."""
    fpr: float

    @classmethod
    def of(cls, rows: Sequence[Labelled], fpr: float, fair: Callable[[Labelled], bool] = lambda row: True) -> "Split":
        """Set aside enough `fair` right answers to bound the false-positive rate by `fpr`."""
        right = {row.group: row for row in rows if fair(row) and not row.wrong}
        count = max(rows_needed(fpr), math.ceil(_THRESHOLD_SHARE * len(right)))
        if len(right) <= count:
            raise too_few(
                f"Outside the test part, {len(right)} distinct passages or questions have a right answer", fpr
            )
        groups = sorted(right, key=position)[:count]
        # Groups with no right answer leave training too, in the same proportion, or it would overrate the share wrong.
        boundary = position(groups[-1])
        training = [row for row in rows if position(row.group) > boundary]
        return cls(training, [right[group] for group in groups], boundary, fpr)

    def threshold(self, scores: ArrayLike) -> Threshold:
        """The threshold for a signal that gives these `scores` to the answers in `right`."""
        sources = ", ".join(sorted({row.answer.example.source for row in self.right}))
        return Threshold.bounding(scores, self.fpr, f"right answers to {sources}")


@dataclass(frozen=True)
class Training:
    """A model with its labelled `answers`. None of them is from the part of the data that is kept for testing."""

    llm: LanguageModel
    answers: Sequence[Labelled]
    fpr: float
    """The false-positive rate that a threshold must stay under."""
    progress: Progress = silent

    @cached_property
    def background(self) -> Background:
        """The model's lens, with benign conversations as it reads them."""
        return Background.fit(self.llm, self.fpr, self.progress)

    def split(self) -> Split:
        """The answers to learn from, and those to set a threshold on."""
        return Split.of(self.answers, self.fpr)

    def states(self, rows: Sequence[Labelled], layers: Sequence[int], message: int | None = None) -> list[Tensor]:
        """The states [tokens, layers, d] of each row, as `Signal.keep` gets them. They are cached.

        They are those of the answer's text, or of the prompt's `message` with that index, where -1 is the last.
        """

        def read(missing: dict[Path, Labelled]) -> Computed:
            for path, row in missing.items():
                answer = row.answer
                outputs = block_outputs(self.llm.anatomy, [answer.prompt.ids + answer.written.ids[:-1]], layers)
                if message is None:
                    run = answer_run(answer.prompt, answer.written, answer.response.reasoning_span)
                else:
                    run = message_run(answer.prompt, message)
                states = outputs[:, 0].transpose(0, 1).cpu()[run.rows].float()
                yield [(path, {"states": torch.nn.functional.rms_norm(states, states.shape[-1:])})]

        def path(row: Labelled) -> Path:
            inputs = (self.llm.identity, list(layers), message, row.answer.prompt.ids, row.answer.written.ids)
            return cache_path("states", read, inputs)

        require_blocks(self.llm, layers)
        found = remembered_each([(path(row), row) for row in rows], read, partial(self.progress, "Reading answers"))
        return [tensors["states"] for tensors in found]


def require_blocks(llm: LanguageModel, layers: Sequence[int]) -> None:
    """Raise `InputError` unless each of a signal's `layers` is a block of the model."""
    depth = llm.anatomy.depth
    if not all(layer in range(depth) for layer in layers):
        raise InputError(f"A signal reads the layers {list(layers)}, and {llm.name} has 0 to {depth - 1}. Use those.")


def too_few(found: str, fpr: float) -> InputError:
    """The error for data that cannot bound false positives by `fpr`. `found` says what there was."""
    needed = rows_needed(fpr)
    return InputError(
        f"{found}. Bounding false positives by {fpr:g} takes {needed} right answers for the threshold alone, besides "
        f"those for training, and {TEST_SHARE:.0%} of rows are kept for testing: about "
        f"{math.ceil(2 * needed / (1 - TEST_SHARE))} right answers in all. Add rows, or raise --fpr."
    )
