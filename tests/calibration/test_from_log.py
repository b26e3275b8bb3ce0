import json
from random import Random

import pytest

from guard import Guard
from guard.audit.reviews import Reviews
from guard.locations import cache_dir
from guard.policy import Policy, sample_draw
from guard.signals.profile import Profile
from tests.guarded import random_profile
from tests.tiny import tiny_model, tiny_tokenizer

POLICY = "version: 1\nsample: 0.7\nrules: [{name: doubt, action: review, when: signals.hallucination.flagged}]"


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    """A log of marked answers, of which the wrong ones are in digits, under a profile that knows nothing of that."""
    folder, model, tokenizer = tmp_path_factory.mktemp("traffic"), tiny_model(seed=6), tiny_tokenizer()
    for part in (model, tokenizer):
        part.save_pretrained(folder / "model")
    random_profile(model, tokenizer, hallucination=0.7).save(folder / "profile")
    settings = {"profile": folder / "profile", "store": folder / "audit.db", "policy": Policy.from_text(POLICY)}
    guard, random, results = Guard.from_pretrained(folder / "model", **settings), Random(0), []
    for number in range(330):
        wrong = random.random() < 0.5
        result = guard.score(f"Question {number}?", "".join(random.choices("01234" if wrong else "abcde", k=3)))
        if result.decision.review_id:
            marks = {"hallucination": result.evidence.signals.hallucination.flagged == wrong}
            Reviews(guard.store).approve(result.decision.review_id, "on-call", marks=marks)
        results.append(result)
    return folder, results


def revise(command, folder, *options, profile=None):
    where = ("--profile", profile or folder / "profile", "--store", folder / "audit.db")
    status, output, error = command("calibrate", folder / "model", *where, *options, "--json")
    return json.loads(output) if status == 0 else error


def test_the_sample_is_about_its_share_and_is_the_same_on_replay(traffic):
    _, results = traffic
    sampled = [any(rule.name == "random-sample" for rule in result.decision.rules) for result in results]
    assert 0.55 < sum(sampled) / len(results) < 0.85
    policy = Policy.from_text(POLICY)
    for result in results:
        assert policy.decide(result.evidence, sample_draw(result.id)).rules == result.decision.rules


def test_a_refit_is_adopted_once_and_leaves_no_answers_in_the_cache(command, traffic, tmp_path):
    folder, _ = traffic
    cached = set(cache_dir().glob("answers/**/*"))
    first = revise(command, folder, "--from-log", "--fpr", 0.2, "--out", tmp_path)
    assert first["adopted"]
    assert first["auroc"]["new"]["value"] > 0.95 > 0.85 > first["auroc"]["current"]["value"]
    assert first["threshold"]["rate"]["bound"] <= 0.2
    assert set(cache_dir().glob("answers/**/*")) == cached
    digest = Profile.load(tmp_path).digest
    assert not revise(command, folder, "--from-log", "--fpr", 0.2, profile=tmp_path)["adopted"]
    assert Profile.load(tmp_path).digest == digest


def test_a_budget_gives_a_flag_rate_and_can_be_changed_again(command, traffic, tmp_path):
    folder, results = traffic
    scores = [result.evidence.signals.hallucination.score for result in results]
    loose = revise(command, folder, "--review-budget", 0.2, "--out", tmp_path)["threshold"]
    assert loose["rate"]["kind"] == "flag_rate"
    assert 0.15 < sum(score > loose["value"] for score in scores) / len(scores) <= 0.2
    assert revise(command, folder, "--review-budget", 0.02, profile=tmp_path)["threshold"]["value"] > loose["value"]
    assert Profile.load(tmp_path / "previous").manifest.hallucination.value == loose["value"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--review-budget", 0.001), "has 330 answers scored with this profile, and a budget of 0.001 takes 2995"),
        (("--from-log", "--fpr", 0.01), "takes over 299. Add `sample: 0.02`"),
        (("--from-log", "--review-budget", 0.1), "Choose one"),
    ],
)
def test_too_little_in_the_log_is_told_what_is_needed(command, traffic, options, cause):
    assert cause in revise(command, traffic[0], *options)
