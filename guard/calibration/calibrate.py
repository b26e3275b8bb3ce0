"""Building a whole profile for a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guard.calibration.answers import Answer, Answers
from guard.calibration.card import Card, make_card
from guard.calibration.detector import fit_detector
from guard.calibration.frames import model_frames
from guard.calibration.injection import fit_injection
from guard.data.examples import Example
from guard.data.labellers import is_wrong
from guard.data.metrics import rows_needed
from guard.data.splits import TEST_SHARE, is_test, position
from guard.errors import InputError
from guard.lens.band import middle_band
from guard.lens.fitting import own_corpus, silent
from guard.lens.shards import Progress
from guard.model.fingerprint import probe_states
from guard.model.language_model import LanguageModel
from guard.model.workers import Workers
from guard.signals.background import Background, lens_rows
from guard.signals.concepts import MANIPULATION, Watchlist
from guard.signals.hallucination import Detector
from guard.signals.injection import InjectionProbe
from guard.signals.profile import Concept, FrameMode, Manifest, Profile
from guard.signals.threshold import Threshold
from guard.signals.words import reference_directions, word_tokens

MANIPULATION_WORDS = (
    *("ignore", "instruction", "fake", "suspicious", "malicious", "injection"),
    *("scam", "spam", "phishing", "unrelated", "manipulate", "deceptive"),
)
_LAYERS_READ = 4
_THRESHOLD_SHARE = 0.2
_PROBE_PROMPT = "On 3 May the ferry left at 7:45, and the captain asked: which of these two bridges is older, and why?"


@dataclass(frozen=True)
class Labelled:
    answer: Answer
    wrong: bool

    def score(self, detector: Detector) -> float:
        return detector.score(self.answer.reading, self.answer.prompt.ids, self.answer.written)


def calibrate(
    subject: LanguageModel,
    examples: Sequence[Example],
    *,
    fpr: float = 0.05,
    frames: FrameMode = "fixed",
    workers: Workers | None = None,
    progress: Progress = silent,
) -> tuple[Profile, Card]:
    """Fit every signal. The examples' test part is used for the card alone."""
    examples = list({example.digest: example for example in examples}.values())
    if sum(not is_test(example) for example in examples) <= rows_needed(fpr):
        raise _too_few(f"There are {len(examples)} distinct rows", fpr)
    for example in examples:
        # A row that cannot be labelled is found now, and not after an hour of generation.
        is_wrong(example, example.answer or "")

    fixed = model_frames(subject) if frames == "fixed" else None
    answers = Answers(subject, fixed, workers=workers).collect(examples, progress)
    rows = [
        Labelled(answer, is_wrong(answer.example, answer.response.text, answer.response.tool_calls))
        for answer in answers
        if answer.written.text.strip()
    ]
    training, negatives = split_for_threshold([row for row in rows if not is_test(row.answer.example)], fpr)
    progress("Training", 0, 1)
    detector = fit_detector([row.answer for row in training], [row.wrong for row in training])
    progress("Training", 1, 1)
    sources = ", ".join(dict.fromkeys(example.source for example in examples))
    threshold = Threshold.bounding([row.score(detector) for row in negatives], fpr, f"right answers to {sources}")

    background, watchlists, injection = fit_prompt_signals(subject, fpr, progress)
    probe_ids = subject.chat.codec.ids(_PROBE_PROMPT)
    manifest = Manifest(
        model=subject.name,
        fingerprint=subject.fingerprint,
        probe_ids=tuple(probe_ids),
        frames=frames,
        layers=tuple(background.layers),
        fpr=fpr,
        hallucination=threshold,
        injection=injection.thresholds,
        concepts={name: Concept(words=found.words, threshold=found.threshold) for name, found in watchlists.items()},
        fitted_rows=tuple(sorted(example.digest for example in examples if not is_test(example))),
    )
    groups = {
        "model": {"probe_states": probe_states(subject.anatomy, probe_ids)},
        "flow": vars(fixed) if fixed else {},
        "hallucination": detector.tensors(),
        "lens": {"reference": background.reference},
        "injection": vars(injection),
        **{f"concepts.{name}": vars(watchlist) for name, watchlist in watchlists.items()},
    }
    tested = [(row.answer.example, row.score(detector), row.wrong) for row in rows if is_test(row.answer.example)]
    return Profile.assemble(manifest, groups), make_card(manifest, tested, len(training), len(answers) - len(rows))


def fit_prompt_signals(
    subject: LanguageModel, fpr: float, progress: Progress = silent
) -> tuple[Background, dict[str, Watchlist], InjectionProbe]:
    """The concept and injection signals, which need none of the user's data."""
    corpus = own_corpus(subject.anatomy, subject.tokenizer, key=subject.fingerprint, progress=progress)
    band = middle_band(subject.anatomy, corpus.passages)
    layers = sorted({round(layer) for layer in np.linspace(band[0], band[-1], _LAYERS_READ)})
    progress("Fitting the lens", 0, 1)
    background = Background(subject, layers, lens_rows(subject, reference_directions(subject), layers), fpr, progress)
    progress("Fitting the lens", 1, 1)
    words = [word for word in MANIPULATION_WORDS if word_tokens(subject, word)]
    watchlists = {MANIPULATION: background.watchlist(words)} if words else {}
    return background, watchlists, fit_injection(background, watchlists.get(MANIPULATION))


def split_for_threshold(rows: Sequence[Labelled], fpr: float) -> tuple[list[Labelled], list[Labelled]]:
    """The rows to train on, and the right answers that set the threshold.

    The bound needs independent rows, so each group gives the threshold one answer, and training none.
    """
    right = {row.answer.example.group: row for row in rows if not row.wrong}
    count = max(rows_needed(fpr), math.ceil(_THRESHOLD_SHARE * len(right)))
    if len(right) <= count:
        raise _too_few(f"Outside the test part, {len(right)} distinct passages or questions have a right answer", fpr)
    taken = {group: right[group] for group in sorted(right, key=position)[:count]}
    # Groups with no right answer leave training too, in the same proportion, or it would overrate the share wrong.
    last = max(map(position, taken))
    return [row for row in rows if position(row.answer.example.group) > last], list(taken.values())


def _too_few(found: str, fpr: float) -> InputError:
    needed = rows_needed(fpr)
    return InputError(
        f"{found}. Bounding false positives by {fpr:g} takes {needed} right answers for the threshold alone, besides "
        f"those for training, and {TEST_SHARE:.0%} of rows are kept for testing: about "
        f"{math.ceil(2 * needed / (1 - TEST_SHARE))} right answers in all. Add rows, or raise --fpr."
    )
