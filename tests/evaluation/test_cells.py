import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from guard.data.bootstrap import paired_differences
from guard.evaluation.cells import Scale, measure_cells
from guard.evaluation.results import PolicyOutcome, ScoredCase

METHODS = {"sharp": Scale(True), "set-only": Scale(False)}


@pytest.fixture(scope="module")
def cases():
    """`set-only` knows which set is the hard one and nothing else. `sharp` is blind on answers that were cut off."""
    random, found = np.random.default_rng(1), []
    for name, rate in (("easy", 0.15), ("hard", 0.85)):
        for n in range(500):
            wrong, cut = bool(random.random() < rate), n < 200
            scores = {"sharp": random.normal(3 * (wrong and not cut)), "set-only": rate}
            key = f"{name}{n}"
            found.append(
                ScoredCase(set=name, digest=key, group=key, positive=wrong, scores=scores, request="", cut_off=cut)
            )
    return found


@pytest.fixture(scope="module")
def cells(cases):
    return {cell.name: cell for cell in measure_cells(cases, METHODS)}


def test_shuffled_labels_give_chance(cells):
    metrics = cells["all"].methods["sharp"].metrics
    assert metrics["auroc"].value > 0.7
    assert metrics["auroc_shuffled_labels"].value == pytest.approx(0.5, abs=0.04)


def test_telling_sets_apart_earns_nothing_within_sets(cells):
    metrics = cells["all"].methods["set-only"].metrics
    assert metrics["auroc"].value > 0.8
    assert metrics["auroc_within_sets"].value == pytest.approx(0.5)


def test_answers_that_were_cut_off_are_measured_apart(cases, cells):
    for view, cut in (("auroc_cut_off", True), ("auroc_finished", False)):
        own = [case for case in cases if case.set == "easy" and case.cut_off == cut]
        expected = roc_auc_score([case.positive for case in own], [case.scores["sharp"] for case in own])
        assert cells["easy"].methods["sharp"].metrics[view].value == pytest.approx(expected)


def test_a_method_is_compared_with_the_first_on_the_same_resamples(cases, cells):
    columns = ([case.scores[name] for case in cases] for name in METHODS)
    expected = paired_differences(*columns, [case.positive for case in cases])["auroc"]
    assert cells["all"].methods["set-only"].metrics["behind"] == expected


def test_an_empty_answer_is_not_scored_and_still_counts_against_the_policy():
    passed = PolicyOutcome("allow", (), by_checks=False, by_signals=False, asks_person=False, flagged=())
    empty = ScoredCase(set="s", digest="d", group="g", positive=True, scores={}, request="", outcome=passed)
    (cell,) = measure_cells([empty], METHODS)
    assert (cell.rows, cell.empty, cell.policy.missed, cell.policy.whole.recall.value) == (0, 1, 1, 0)
