"""The hallucination signal, as the `Signal` protocol has it."""

from collections.abc import Sequence

from guard.evidence import Hallucination
from guard.flow.features import Frames
from guard.model.language_model import LanguageModel
from guard.signals.hallucination.detector import Detectors, Read
from guard.signals.hallucination.steps import StepFeatures, frame_exclusions
from guard.signals.labelled import Labelled
from guard.signals.profile import Fitted, Profile
from guard.signals.signal import ReadAnswer, Signal
from guard.signals.training import Training


class HallucinationSignal(Signal):
    """How likely the answer is wrong, from the flow through the blocks, a probe and the token probabilities.

    Args:
        frames: For `fit`: the frames that the answers were read with, unless each has its own.
        retries: For `fit`: further answers to some of the same questions.
    """

    name = "hallucination"
    steps: StepFeatures

    def __init__(self, frames: Frames | None = None, retries: Sequence[Labelled] = ()) -> None:
        self._frames, self._retries = frames, retries

    def fit(self, training: Training) -> Fitted:
        """Train a detector, and set a threshold, for each kind of answer."""
        from guard.signals.hallucination.fitting import fit_hallucination

        training.progress("Training", 0, 1)
        fitted = fit_hallucination(training.answers, training.fpr, made=self._retries)
        training.progress("Training", 1, 1)
        flow = vars(self._frames) if self._frames else {}
        return Fitted({**fitted.groups, "flow": flow}, {**fitted.fields, "frames": "fixed" if flow else "per-answer"})

    def load(self, llm: LanguageModel, profile: Profile) -> None:
        """Take the profile's frames and detectors."""
        anatomy = llm.anatomy
        frames = Frames.stored(profile.group("flow"))
        geometry = frames.geometry(anatomy) if frames else None
        self.steps = StepFeatures(anatomy, geometry, frame_exclusions(llm.chat.codec))
        self.detectors = Detectors.of(profile)
        self._manifest = profile.manifest

    def score(self, answer: ReadAnswer) -> Hallucination:
        """The probability that the answer, without its reasoning, is wrong."""
        return self.score_batch([answer])[0]

    def score_batch(self, answers: Sequence[ReadAnswer]) -> list[Hallucination]:
        """What `score` gives for each answer, with each detector run once for all."""
        reads = [Read.of(self.steps.reading(dict(one.steps)), one.prompt, one.text, one.response) for one in answers]
        return self.detectors.findings(reads, self._manifest)
