"""Building a whole profile for a model."""

from collections.abc import Sequence

import numpy as np

from guard.calibration.answers import Answers, Question
from guard.calibration.card import Card, make_card
from guard.calibration.frames import model_frames
from guard.calibration.hallucination import Labelled, fit_hallucination, too_few
from guard.calibration.injection import fit_injection
from guard.calibration.refinement import fit_margins, quoted_rows
from guard.data.entailment import Entailment
from guard.data.examples import Example
from guard.data.labellers import require_labellable
from guard.data.metrics import rows_needed
from guard.data.splits import is_test
from guard.lens.band import middle_band
from guard.lens.fitting import own_corpus
from guard.model.fingerprint import probes
from guard.model.language_model import LanguageModel
from guard.progress import Progress, silent
from guard.ray_workers import Workers
from guard.signals.concepts.background import Background, lens_rows
from guard.signals.concepts.watchlist import MANIPULATION, Watchlist
from guard.signals.concepts.words import reference_directions, word_tokens
from guard.signals.injection.probe import InjectionProbe
from guard.signals.profile import FrameMode, Manifest, Profile, WatchlistEntry

MANIPULATION_WORDS = (
    *("ignore", "instruction", "fake", "suspicious", "malicious", "injection"),
    *("scam", "spam", "phishing", "unrelated", "manipulate", "deceptive"),
)
_LAYERS_READ = 4
_PROBE_PROMPT = "On 3 May the ferry left at 7:45, and the captain asked: which of these two bridges is older, and why?"


def calibrate(
    llm: LanguageModel,
    examples: Sequence[Example],
    *,
    fpr: float = 0.05,
    frames: FrameMode = "fixed",
    nli: Entailment | None = None,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> tuple[Profile, Card]:
    """Fit every signal for a model, and measure the result on the examples' test part, which serves nothing else.

    `fpr` is the false-positive rate that each threshold stays under. `frames` says whether the flow frames are fixed
    once or fitted on each answer. `nli` labels the rows whose labeller is `entailment`, and `workers` do the answering.
    """
    examples = list({example.digest: example for example in examples}.values())
    if sum(not is_test(example) for example in examples) <= rows_needed(fpr):
        raise too_few(f"There are {len(examples)} distinct rows", fpr)
    # A row that cannot be used is found now, and not after an hour of generation.
    for example in examples:
        require_labellable(example, has_nli=nli is not None, has_judge=False)
        Question.of(llm, example)

    fixed = model_frames(llm) if frames == "fixed" else None
    source = Answers(llm, fixed, workers=workers)
    answers = source.collect(examples, progress)
    labelled = (Labelled.of(answer, nli) for answer in answers)
    rows = [row for row in labelled if not row.empty]
    rest = [row for row in rows if not is_test(row.answer.example)]
    quoted = quoted_rows(source, rest, progress)
    progress("Training", 0, 1)
    fitted = fit_hallucination(rest, fpr, made=quoted)
    progress("Training", 1, 1)

    background, watchlists, injection = fit_prompt_signals(llm, fpr, progress)
    probe_ids = llm.chat.codec.ids(_PROBE_PROMPT)
    manifest = Manifest(
        model=llm.name,
        fingerprint=llm.fingerprint,
        probe_ids=tuple(probe_ids),
        frames=frames,
        layers=tuple(background.layers),
        fpr=fpr,
        **fitted.thresholds,
        injection=injection.thresholds,
        concepts={
            name: WatchlistEntry(words=found.words, threshold=found.threshold) for name, found in watchlists.items()
        },
        fitted_rows=tuple(sorted(example.digest for example in examples if not is_test(example))),
    )
    groups = {
        "model": probes(llm.anatomy, probe_ids),
        "flow": vars(fixed) if fixed else {},
        **fitted.detectors.groups(),
        "lens": {"reference": background.reference},
        "injection": vars(injection),
        **{f"concepts.{name}": vars(watchlist) for name, watchlist in watchlists.items()},
    }
    profile = Profile.assemble(manifest, groups)
    tested = [row for row in rows if is_test(row.answer.example)]
    margins = fit_margins(source, profile, fitted.set_aside, len(rest), progress)
    profile = profile.revised(margins=margins, same_scores=())
    return profile, make_card(profile, tested, len(rest) - len(fitted.set_aside), len(answers) - len(rows))


def fit_prompt_signals(
    llm: LanguageModel, fpr: float, progress: Progress = silent
) -> tuple[Background, dict[str, Watchlist], InjectionProbe]:
    """Fit the concept and injection signals, which need none of the user's data."""
    corpus = own_corpus(llm.anatomy, llm.tokenizer, key=llm.fingerprint, progress=progress)
    band = middle_band(llm.anatomy, corpus.passages)
    layers = sorted({round(layer) for layer in np.linspace(band[0], band[-1], _LAYERS_READ)})
    progress("Fitting the lens", 0, 1)
    background = Background(llm, layers, lens_rows(llm, reference_directions(llm), layers), fpr, progress)
    progress("Fitting the lens", 1, 1)
    words = [word for word in MANIPULATION_WORDS if word_tokens(llm, word)]
    watchlists = {MANIPULATION: background.watchlist(words)} if words else {}
    return background, watchlists, fit_injection(background, watchlists.get(MANIPULATION))
