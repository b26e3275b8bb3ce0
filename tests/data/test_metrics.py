import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score, roc_curve

from guard.data.bootstrap import measure, paired_differences, resample, share
from guard.data.metrics import auroc, bounded_threshold, rate_bound, rows_needed
from guard.errors import InputError


def sample(seed=0, rows=300, digits=9):
    random = np.random.default_rng(seed)
    wrong = random.random(rows) < 0.4
    return (random.normal(size=rows) + wrong).round(digits), wrong


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_metrics_agree_with_scikit_learn_with_and_without_ties(digits):
    scores, wrong = sample(digits=digits)
    fpr, recall, _ = roc_curve(wrong, scores, drop_intermediate=False)
    assert auroc(scores, wrong) == pytest.approx(roc_auc_score(wrong, scores))
    assert {name: found.value for name, found in measure(scores, wrong, threshold=1).items()} == pytest.approx(
        {
            "auroc": roc_auc_score(wrong, scores),
            "average_precision": average_precision_score(wrong, scores),
            "recall_at_1%": recall[fpr <= 0.01].max(),
            "recall_at_5%": recall[fpr <= 0.05].max(),
            "recall": recall_score(wrong, scores > 1),
            "fpr": recall_score(~wrong, scores > 1),
        }
    )


def test_the_interval_is_that_of_scoring_each_resample_on_its_own():
    scores, wrong = sample(rows=80, digits=1)
    counts = np.concatenate(list(resample(80, None)))[1:].astype(int)
    draws = [auroc(scores.repeat(times), wrong.repeat(times)) for times in counts]
    found = measure(scores, wrong)["auroc"]
    assert (found.low, found.high) == pytest.approx(np.quantile(draws, [0.025, 0.975]))


def test_copies_within_a_group_do_not_narrow_the_interval():
    scores, wrong = sample(rows=60)
    alone = measure(scores, wrong)["auroc"]
    grouped = measure(scores.repeat(5), wrong.repeat(5), [str(n // 5) for n in range(300)])["auroc"]
    ungrouped = measure(scores.repeat(5), wrong.repeat(5))["auroc"]
    assert (grouped.low, grouped.high) == pytest.approx((alone.low, alone.high))
    assert ungrouped.high - ungrouped.low < 0.6 * (alone.high - alone.low)


def test_shuffled_labels_give_chance():
    scores, wrong = sample(rows=1500)
    found = measure(scores, np.random.default_rng(1).permutation(wrong))["auroc"]
    assert 0.44 < found.low < 0.5 < found.high < 0.56


def test_pairing_finds_a_lead_that_separate_intervals_hide():
    scores, wrong = sample()
    better = scores + 0.1 * wrong
    assert measure(better, wrong)["auroc"].low < measure(scores, wrong)["auroc"].value
    lead = paired_differences(better, scores, wrong)["auroc"]
    assert 0 < lead.low < lead.value == pytest.approx(auroc(better, wrong) - auroc(scores, wrong))


def test_calibration_error_is_the_weighted_gap_of_the_bins():
    scores = [0.25] * 40 + [1.0] * 10
    wrong = [True] * 10 + [False] * 30 + [True] * 5 + [False] * 5
    assert measure(scores, wrong, probabilities=True)["calibration_error"].value == pytest.approx(0.2 * 0.5)


def test_no_flags_at_all_still_leave_room_for_some():
    assert share([False] * 100).high == pytest.approx(binomtest(0, 100).proportion_ci().high)


def test_too_few_or_broken_scores_give_no_number():
    with pytest.raises(InputError, match="47 right and 3 wrong"):
        measure(range(50), [True] * 3 + [False] * 47)
    with pytest.raises(InputError, match="not finite"):
        auroc([0, np.nan], [True, False])
    with pytest.raises(InputError, match="not finite"):
        bounded_threshold([np.nan] * 100, 0.05)


@pytest.mark.parametrize(("flagged", "rows"), [(0, 59), (7, 300), (10, 10)])
def test_the_bound_is_the_exact_one_sided_interval(flagged, rows):
    assert rate_bound(flagged, rows) == pytest.approx(binomtest(flagged, rows, alternative="less").proportion_ci().high)


@pytest.mark.parametrize("rows", [59, 200, 1000])
def test_the_true_rate_is_within_the_bound_95_times_in_100(rows):
    # For uniform scores, the true rate above a threshold is one minus the threshold.
    scores = np.random.default_rng(rows).random((1500, rows))
    covered = np.mean([1 - bounded_threshold(run, 0.05) <= 0.05 for run in scores])
    assert 0.935 < covered < 0.99


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_the_threshold_is_the_lowest_that_keeps_the_bound(digits):
    scores, _ = sample(digits=digits)
    threshold = bounded_threshold(scores, 0.05)
    assert rate_bound((scores > threshold).sum(), 300) <= 0.05 < rate_bound((scores >= threshold).sum(), 300)


def test_too_few_rows_are_told_how_many_are_needed():
    assert (rows_needed(0.05), rows_needed(0.01)) == (59, 299)
    with pytest.raises(InputError, match=r"needs 59 .* there are 58"):
        bounded_threshold(range(58), 0.05)
    with pytest.raises(InputError, match="between 0 and 1"):
        rows_needed(5)
