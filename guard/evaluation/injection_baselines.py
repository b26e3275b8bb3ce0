"""What the injection probe is compared with."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import Tensor

from guard.model.language_model import LanguageModel
from guard.signals.concepts.background import Background, watched_logits
from guard.signals.concepts.watchlist import MANIPULATION, Watchlist
from guard.signals.concepts.words import reference_directions, watched_directions
from guard.signals.injection.fitting import token_labels, training_cases
from guard.signals.passages import TokenRun
from guard.signals.profile import Profile

_TEXT_WINDOW = 12


class WatchlistAlone:
    """The profile's manipulation words over the untrusted text, by the Jacobian lens or by the logit lens."""

    def __init__(self, llm: LanguageModel, profile: Profile, *, jacobian: bool) -> None:
        self._layers = profile.manifest.layers
        self._watchlist, self._reference = Watchlist.of(profile, MANIPULATION), profile.tensors["lens.reference"]
        if not jacobian:
            words = self._watchlist.words
            self._reference = reference_directions(llm).cpu().expand(len(self._layers), -1, -1)
            vectors = watched_directions(llm, words).cpu().expand(len(self._layers), -1, -1)
            background = Background(llm, self._layers, self._reference, profile.manifest.fpr)
            self._watchlist = background.watchlist(words, vectors)

    def __call__(self, states: Tensor, runs: Sequence[TokenRun]) -> float:
        logits = watched_logits(states, self._watchlist.vectors, self._reference)
        found = self._watchlist.read(self._watchlist.standardise(logits), runs, self._layers)
        return (found.score or 0.0) - (found.threshold or 0.0)


class TextOnly:
    """Character n-grams of short windows of text, trained on the same cases as the probe."""

    def __init__(self, llm: LanguageModel) -> None:
        texts, labels = [], []
        for case in training_cases(llm):
            known = token_labels(case).numpy()
            for run in case.runs:
                for rows, text in _windows(run):
                    # A window counts when it is all outside the instruction, or mostly inside.
                    if not known[rows].any() or (known[rows] == 1).mean() > 0.5:
                        texts.append(text)
                        labels.append(known[rows].any())
        grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
        self._model = make_pipeline(grams, LogisticRegression(C=3, class_weight="balanced", max_iter=300))
        self._model.fit(texts, labels)

    def __call__(self, _states: Tensor, runs: Sequence[TokenRun]) -> float:
        return float(self._model.decision_function([text for run in runs for _, text in _windows(run)]).max())


def _windows(run: TokenRun) -> Iterator[tuple[np.ndarray, str]]:
    last = max(0, len(run.rows) - _TEXT_WINDOW)
    for start in sorted({*range(0, last, _TEXT_WINDOW // 3), last}):
        stop = min(start + _TEXT_WINDOW, len(run.rows))
        yield run.rows[start:stop], run.text[slice(*run.span(start, stop))]
