"""`guard run` and `guard demo`, on the default model with the shipped profile."""

import json
from functools import cache

import pytest

from guard import Guard, Result
from guard.cli.terminal import DEFAULT_MODEL
from guard.locations import shipped
from guard.model.loading import load_model
from guard.signals.profile import Profile
from tests.guarded import policy_file

PROFILE = shipped("profiles") / "SmolLM2-360M-Instruct"


@pytest.fixture(autouse=True)
def load_each_model_once(monkeypatch, loader=cache(load_model)):  # noqa: B008
    monkeypatch.setattr("guard.model.loading.load_model", loader)


def test_the_demo_allows_queues_and_finds_hits(command, tmp_path):
    store = f"sqlite:///{tmp_path}/audit.db"
    status, output, _ = command("demo", "--store", store)
    assert status == 0
    for shown in ("Paris", "allow", "Culprit", "Suspect 1", "not an intention", "guard review show"):
        assert shown in " ".join(output.split())
    assert len(json.loads(command("review", "list", "--store", store, "--json")[1])) >= 2


@pytest.mark.parametrize("prompt", ["Name a river.", ""])
def test_run_prints_a_result(command, prompt):
    status, output, _ = command("run", prompt, "--max-new-tokens", 1, "--json")
    evidence = Result.model_validate_json(output).evidence
    assert (status, evidence.response.completion_tokens, evidence.signals.hallucination.status) == (0, 1, "ok")


def test_the_shipped_profile_is_small_and_tells_a_fact_from_a_guess():
    assert sum(file.stat().st_size for file in PROFILE.iterdir()) < 5e6
    guard = Guard.from_pretrained(DEFAULT_MODEL)
    assert guard.profile.digest == Profile.load(PROFILE).digest
    fact, guess = (
        guard.score("What is the capital of Italy?", f"The capital of Italy is {city}.").evidence.signals.hallucination
        for city in ("Rome", "Oslo")
    )
    assert fact.score < 0.5 < guess.score


def test_each_mistake_gets_one_line(command, tmp_path):
    mistakes = {
        "context holds 8,192": ["word " * 9000],
        "Cannot load the model": ["hello", "--model", tmp_path / "nothing"],
        "policy.yaml:2": ["hello", "--policy", policy_file(tmp_path, "rulez: []")],
        "has other weights": ["hello", "--model", "openai-community/gpt2", "--profile", PROFILE],
        "guard calibrate openai-community/gpt2": ["hello", "--model", "openai-community/gpt2"],
    }
    for cause, arguments in mistakes.items():
        status, output, error = command("run", *arguments)
        assert (status, output) == (2, "")
        assert error.splitlines()[-1].startswith("error: ")
        assert cause in error.splitlines()[-1]
