"""Building a whole profile for a model."""

from collections.abc import Sequence

from guard.calibration.answers import Answers, as_given
from guard.calibration.card import Card, make_card
from guard.calibration.frames import model_frames, profile_frames
from guard.calibration.refinement import fit_margins, quoted_rows
from guard.data.entailment import Entailment
from guard.data.examples import Example
from guard.data.labellers import require_labellable
from guard.data.metrics import rows_needed
from guard.data.splits import is_test
from guard.errors import InputError
from guard.evidence import Finding
from guard.model.fingerprint import probes
from guard.model.language_model import LanguageModel
from guard.progress import Progress, silent
from guard.ray_workers import Workers
from guard.runtime.reader import Reader
from guard.signals.concepts.signal import ConceptSignal
from guard.signals.concepts.watchlist import MANIPULATION
from guard.signals.hallucination.fitting import set_aside
from guard.signals.hallucination.signal import HallucinationSignal
from guard.signals.injection.signal import InjectionSignal
from guard.signals.labelled import Labelled, Question
from guard.signals.profile import Fitted, FrameMode, Profile
from guard.signals.signal import Signal, check_custom
from guard.signals.training import Training, too_few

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
    examples = _usable(llm, examples, fpr, nli)
    fixed = model_frames(llm) if frames == "fixed" else None
    source = Answers(llm, fixed, workers=workers)
    rest, tested = _labelled(source, examples, nli, progress)

    training = Training(llm, rest, fpr, progress)
    hallucination = HallucinationSignal(fixed, quoted_rows(source, rest, progress))
    parts = [signal.fit(training) for signal in (hallucination, ConceptSignal(MANIPULATION), InjectionSignal())]
    probe_ids = llm.chat.codec.ids(_PROBE_PROMPT)
    identity = {"model": llm.name, "fingerprint": llm.fingerprint, "probe_ids": tuple(probe_ids)}
    model = Fitted({"model": probes(llm.anatomy, probe_ids)}, identity)
    data = Fitted({}, {"fpr": fpr, "fitted_rows": _fitted_rows(examples)})
    profile = Profile.assemble(model, data, *parts)

    aside = set_aside(rest, fpr)
    profile = profile.revised(margins=fit_margins(source, profile, aside, len(rest), progress), same_scores=())
    findings = {hallucination.name: [row.signal(profile) for row in tested]}
    return profile, make_card(profile, tested, findings, len(rest) - len(aside), len(examples) - len(rest + tested))


def add_signals(
    llm: LanguageModel,
    profile: Profile,
    signals: Sequence[Signal],
    examples: Sequence[Example],
    *,
    fpr: float = 0.05,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> tuple[Profile, Card]:
    """Fit signals of your own into a model's `profile`, whose other signals stay as they are. See `calibrate`."""
    check_custom(signals)
    examples = _usable(llm, examples, fpr, None)
    rest, tested = _labelled(Answers(llm, profile_frames(profile), workers=workers), examples, None, progress)
    training = Training(llm, rest, fpr, progress)
    seen = tuple(sorted({*profile.manifest.fitted_rows, *_fitted_rows(examples)}))
    profile = profile.revised(*(signal.fit(training) for signal in signals), fitted_rows=seen)

    reader = Reader(llm, profile, {}, signals)
    findings: dict[str, list[Finding]] = {signal.name: [] for signal in signals}
    for done, row in enumerate(tested, 1):
        named = reader.read([as_given(llm, row.answer)], ("tool",))[0].signals.named()
        for name, own in findings.items():
            if named[name].status == "error":
                raise InputError(f"The signal {name!r} fails on {row.answer.example.origin}. {named[name].reason}")
            own.append(named[name])
        progress("Testing", done, len(tested))
    trained_on = len(training.split().training)
    return profile, make_card(profile, tested, findings, trained_on, len(examples) - len(rest + tested))


def _usable(llm: LanguageModel, examples: Sequence[Example], fpr: float, nli: Entailment | None) -> list[Example]:
    """The distinct examples. A row that cannot be used is found now, and not after an hour of generation."""
    distinct = list({example.digest: example for example in examples}.values())
    if sum(not is_test(example) for example in distinct) <= rows_needed(fpr):
        raise too_few(f"There are {len(distinct)} distinct rows", fpr)
    for example in distinct:
        require_labellable(example, has_nli=nli is not None, has_judge=False)
        Question.of(llm, example)
    return distinct


def _labelled(
    source: Answers, examples: Sequence[Example], nli: Entailment | None, progress: Progress
) -> tuple[list[Labelled], list[Labelled]]:
    """The answers that are not empty: those to fit on, and those of the test part."""
    labelled = [Labelled.of(answer, nli) for answer in source.collect(examples, progress)]
    rest = [row for row in labelled if not row.empty and not is_test(row.answer.example)]
    return rest, [row for row in labelled if not row.empty and is_test(row.answer.example)]


def _fitted_rows(examples: Sequence[Example]) -> tuple[str, ...]:
    return tuple(sorted(example.digest for example in examples if not is_test(example)))
