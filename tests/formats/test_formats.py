"""Stores and profiles of every released format version still open, whole. The files here are never regenerated."""

import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from guard.audit.reviews import Reviews
from guard.audit.store import Store
from guard.chat.messages import to_request
from guard.chat.text import Text
from guard.enforcement.enforcer import Enforcer
from guard.policy import Policy
from guard.signals.concepts.watchlist import Watchlist
from guard.signals.hallucination.detector import Detectors, Read
from guard.signals.hallucination.steps import Reading
from guard.signals.profile import Profile

HERE = Path(__file__).parent


def test_a_version_1_store_verifies_reads_and_releases_its_approved_call(command, tmp_path):
    path = shutil.copy(HERE / "store-1.sqlite", tmp_path)
    assert command("log", "verify", "--store", path)[0] == 0
    with Store(path, create=False) as store:
        answer, call, purged = store.records()
        assert answer.evidence.signals.hallucination.culprit.text in answer.evidence.response.text == "the cat"
        assert (answer.action, call.action, purged.purged) == ("review", "hold", True)
        assert Reviews(store).case(call.decision.review_id).reviewer == "on-call"
        enforcer = Enforcer(Policy.from_text(store.policy_text(call.policy_digest)), store)
        assert enforcer.execute(call.decision.calls[0].call_id, lambda to: to)["content"] == "a@example.com"


def test_a_profile_of_format_2_loads_and_scores_as_it_did():
    profile = Profile.load(HERE / "profile-2")
    assert Watchlist.of(profile, "manipulation").words == ("scam", "fake")
    assert set(profile.manifest.injection) == {"marked", "pasted"}

    def wave(*shape):
        return torch.arange(math.prod(shape)).sin().view(shape)

    reading = Reading(wave(3, 4, 10).abs(), wave(3, 5, 48), torch.tensor([[-0.5, 1.0]] * 3))
    answer = Text("the cat", [2, 9, 0], [(0, 3), (3, 7), (7, 7)])
    requests = ["Who sat?", "One two three four five six seven eight nine ten: the cat sat down.\nWho sat?"]
    prompts = [SimpleNamespace(ids=[1, 2], request=to_request(text)) for text in requests]
    scores = [Detectors.of(profile).score(Read(reading, prompt, answer, None)) for prompt in prompts]
    assert scores == pytest.approx([0.67121, 0.50467], abs=1e-5)
