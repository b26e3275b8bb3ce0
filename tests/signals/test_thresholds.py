import numpy as np
import pytest

from guard.signals.passages import stretches_above
from guard.signals.threshold import SHORT_TEXT, Threshold, tail_slope


def test_a_threshold_states_what_it_was_measured_on():
    threshold = Threshold.bounding(np.arange(200), 0.05, "counts")
    assert (threshold.value, threshold.rate.observed, threshold.rate.rows) == (195, 0.02, 200)
    assert threshold.rate.bound <= 0.05
    assert not threshold.verdict(195)["flagged"]


@pytest.mark.parametrize("noise", ["standard_normal", "standard_exponential"])
def test_long_benign_texts_do_not_always_fire(noise):
    draw = getattr(np.random.default_rng(0), noise)
    usual, held_out, long = (draw((400, tokens)).max(1) for tokens in (SHORT_TEXT, SHORT_TEXT, 4000))
    threshold = Threshold.bounding(held_out, 0.05, "noise", SHORT_TEXT, tail_slope(usual))
    assert (long > threshold.value).mean() > 0.5
    assert (long > threshold.at(4000)).mean() < 0.08


def test_separate_peaks_are_separate_stretches():
    scores = np.zeros(60, dtype=np.float32)
    scores[10:16], scores[50:] = 1, 2
    assert list(stretches_above(scores, 0.9)) == [(10, 16, pytest.approx(1)), (47, 60, pytest.approx(2))]
