"""Stores and profiles of every released format version still open, whole. The files here are never regenerated."""

import shutil
from pathlib import Path

from guard.audit.reviews import Reviews
from guard.audit.store import Store
from guard.enforcement.enforcer import Enforcer
from guard.policy import Policy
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


def test_a_version_1_profile_loads():
    profile = Profile.load(HERE / "profile-1")
    assert profile.detectors.general.validator.block.shape == (4, 32)
    assert profile.watchlists["manipulation"].words == ("scam", "fake")
    assert set(profile.injection.thresholds) == {"marked", "pasted"}
