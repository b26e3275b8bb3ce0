import json

import pytest

from guard import Guard
from guard.model.observer import Observer
from tests.guarded import ALWAYS, policy_file, random_profile

FIRST = "sets: [{name: first, path: first.jsonl, part: all}]\n"


def test_the_random_sample_counts_as_reviews_and_as_neither_checks_nor_signals(evaluate, tmp_path):
    options = ("--policy", policy_file(tmp_path, "sample: 0.5"))
    run = evaluate(FIRST, *options)
    policy = run.results["cells"][0]["policy"]
    assert policy["whole"]["reviews_per_1000"]["value"] == pytest.approx(500, abs=150)
    assert policy["rules"]["random-sample"] == policy["whole"]
    assert [policy[part]["reviews_per_1000"]["value"] for part in ("checks_alone", "added_by_signals")] == [0, 0]
    assert evaluate(FIRST, *options).results["cells"][0]["policy"] == policy


def test_any_signal_is_measured_by_its_name_as_a_live_guard_reads_it(evaluate, tiny, tmp_path):
    profile = random_profile(*tiny.loaded, concept=ALWAYS)
    profile.save(tmp_path / "profile")
    suite = FIRST + "policy: default\nmethods: [signals.concepts.manipulation]"
    run = evaluate(suite, "--profile", tmp_path / "profile")
    cell, case = run.results["cells"][0], run.cases[0]
    assert cell["methods"]["signals.concepts.manipulation"]["metrics"]["recall"]["value"] == 1
    assert list(cell["policy"]["signals"]) == ["concepts.manipulation"]
    guard = Guard.from_pretrained(tiny.root / "model", profile=profile)
    live = guard.score(case["request"], case["answer"]).evidence.signals.concepts["manipulation"]
    assert case["scores"]["signals.concepts.manipulation"] == pytest.approx(live.score - live.threshold, abs=0.01)
    assert "Did you mean" in evaluate(FIRST + "methods: [signals.injecton]").error


def test_a_bad_row_in_the_last_set_is_found_before_the_first_is_answered(evaluate, tmp_path, monkeypatch):
    (tmp_path / "long.jsonl").write_text(json.dumps({"prompt": "x" * 3000, "reference": "y"}))
    monkeypatch.setenv("GUARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.delattr(Observer, "replay")
    run = evaluate(f"sets: [{{name: a, path: first.jsonl}}, {{name: b, path: {tmp_path / 'long.jsonl'}, part: all}}]")
    assert (run.status, "long.jsonl:1" in run.error) == (2, True)
