import json
from random import Random

import pytest

from guard.enforcement.deciding import logged_policy
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.replay import replay
from guard.evidence import CustomFinding, Signals
from guard.policy import Policy
from tests.policy.cases import call, evidence, policy, signal, signals

KEY = "AKIA" + "Q3ZL7XW2MB5RT6YN"


@pytest.fixture
def log(tmp_path):
    enforcer = Enforcer(policy(), tmp_path / "audit.db")
    with enforcer.store:
        yield enforcer


def outcomes(log, new):
    return [result.outcome for result in replay(new, log.store)]


def test_replay_names_each_item_that_would_change_with_later_calls_in_order(log):
    log.record_many([evidence(), evidence(call("pay", amount=900), call("search"))])
    same, changed = replay(policy(('tool.name == "pay" && tool.arguments.amount > 100', "block")), log.store)
    assert (same.outcome, changed.outcome) == ("same", "changed")
    assert [(change.item, change.before, change.after) for change in changed.changes] == [
        ("pay", "allow", "block"),
        ("search", "allow", "block"),
    ]


@pytest.mark.parametrize("name", ["default", "tool-agent"])
def test_the_stored_text_and_evidence_reproduce_every_decision(log, name):
    log.policy = Policy.load(name)
    cases = [evidence(call(to="a@example.com"), call("search_docs"), signals=signals(0.9, s)) for s in (0, 1, "error")]
    log.record_many([evidence(), *cases])
    # The comment gives another digest, so that every record is really decided again.
    assert outcomes(log, Policy.from_text(log.store.policy_text(log.policy.digest) + "# again")) == ["same"] * 4


@pytest.mark.parametrize(
    ("when", "sections"),
    [
        ("signals.concepts.fraud.flagged", {"concepts": {"fraud": ["scam"]}}),
        ("signals.concepts.manipulation.flagged", {"concepts": {"manipulation": ["other"]}}),
        ("signals.injection.flagged", {"untrusted": ["user"]}),
        ("checks.rude.flagged", {}),
    ],
)
def test_evidence_that_was_never_gathered_leaves_undecided_only_what_depends_on_it(log, when, sections):
    log.record_many([evidence(call("pay")), evidence(call("search"))])
    assert outcomes(log, policy((f'tool.name == "pay" && {when}', "hold"), **sections)) == ["undecided", "same"]


def test_masked_text_is_not_taken_for_the_original(log):
    log.record(evidence(call(key=KEY)))
    assert outcomes(log, policy(('tool.arguments.key.startsWith("AKIA")', "block"))) == ["undecided"]
    assert outcomes(log, policy(("checks.secrets.flagged", "block"))) == ["changed"]


def test_a_record_without_signals_is_decided_only_by_a_policy_that_can_run_without_them(log):
    log.record(evidence(signals=None))
    assert (outcomes(log, Policy.load()), outcomes(log, Policy.load("monitor"))) == (["same"], ["undecided"])


def test_the_command_lists_changes_and_counts_purged_records(log, command, tmp_path):
    purged, kept = log.record_many([evidence(), evidence(call())])
    store = ("--store", tmp_path / "audit.db")
    assert command("log", "purge", purged.id, *store)[0] == 0
    status, out, _ = command("policy", "replay", "default", *store)
    assert status == 0
    assert kept.id in out and "send_email: allow -> hold" in out
    assert "1 would change, 0 would not, and 1 cannot be decided" in out and "purged" in out
    lines = command("policy", "replay", "default", "--json", *store)[1].splitlines()
    assert sorted(json.loads(line)["outcome"] for line in lines) == ["changed", "undecided"]


def test_a_rule_about_masked_reasoning_is_undecided(log):
    case = evidence()
    response = case.response.model_copy(update={"reasoning": f"The key is {KEY}."})
    log.record(case.model_copy(update={"response": response}))
    assert outcomes(log, policy(('response.reasoning.contains("AKIA")', "hold"))) == ["undecided"]


def test_a_signal_of_the_users_own_is_replayed_where_the_record_has_it(log):
    probed = Signals.from_named({**signals().named(), "my_probe": signal(CustomFinding, 0.9)})
    with_probe, without = log.record_many([evidence(signals=probed), evidence()])
    results = replay(policy(("signals.my_probe.flagged", "hold")), log.store)
    assert {result.record_id: result.outcome for result in results} == {
        with_probe.id: "changed",
        without.id: "undecided",
    }


def test_replay_keeps_the_logged_sample_and_a_new_share_only_adds_or_only_removes(log, monkeypatch):
    log.policy = policy(sample=0.5)
    # As in a log of release 0.3, whose draws did not come from its ids.
    decide, random = log.policy.decide, Random(0)
    monkeypatch.setattr(log.policy, "decide", lambda case, *_: decide(case, random.random()))
    log.record_many([evidence() for _ in range(150)])

    def changes(share):
        results = replay(policy(("false", "hold"), sample=share), log.store)
        return {(change.before, change.after) for result in results for change in result.changes}

    assert (changes(0.5), changes(0.8), changes(0.2)) == (set(), {("allow", "review")}, {("review", "allow")})


def test_a_policy_whose_text_was_masked_is_not_taken_for_the_one_that_decided(log):
    log.policy = policy((f'response.text.contains("{KEY}")', "block"))
    log.record_many([evidence(call("pay")), evidence()])
    assert logged_policy(log.store, log.policy.digest) is None
    needs_it, other = replay(policy(("has(tool.name) && signals.injection.flagged", "hold")), log.store)
    assert (needs_it.outcome, other.outcome) == ("undecided", "same")
    assert "was masked" in needs_it.reason
