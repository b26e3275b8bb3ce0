"""What a policy does with an answer. Nothing is written to the audit store."""

from collections import Counter
from functools import cached_property

from guard.enforcement.checks import run_checks
from guard.enforcement.deciding import ASKING, text_is_in_doubt
from guard.enforcement.ordering import in_order
from guard.errors import PolicyError
from guard.evaluation.results import Outcome
from guard.evaluation.scoring_context import Row, ScoringContext
from guard.evidence import Evidence, Injection, Provenance, Request, Response, Signals
from guard.policy import Policy
from guard.policy.builtin import MISSING_EVIDENCE
from guard.runtime.witness import Witness
from guard.signals.injection.probe import untrusted_runs


def load_policy(source: str) -> Policy:
    policy = Policy.load(source)
    if policy.verifiers:
        name = min(policy.verifiers)
        raise PolicyError(
            f"{policy.origin} reads checks.{name}, which a suite cannot run. Use a copy without that rule."
        )
    return policy


def evidence_of(request: Request, response: Response, signals: Signals) -> Evidence:
    """With a blank provenance, which no rule can read."""
    provenance = Provenance(library_version="", capture="replay")
    return Evidence(request=request, response=response, provenance=provenance, signals=signals)


def outcome(policy: Policy, evidence: Evidence) -> Outcome:
    """For evidence whose checks have not been run yet."""
    response = evidence.response
    own = policy.decide(evidence.model_copy(update={"checks": run_checks(evidence.request, response)}))
    decision, rules = in_order(own), tuple(dict.fromkeys(rule.name for rule in own.rules))
    fallible = {MISSING_EVIDENCE, *(rule.match.name for rule in policy.rules if rule.needs_signals)}
    return Outcome(
        action=decision.action,
        rules=rules,
        by_checks=not fallible.issuperset(rules),
        asks_person=text_is_in_doubt(decision, response) or any(call.action in ASKING for call in decision.calls),
        any_signal=bool(evidence.signals and any(signal.flagged for signal in evidence.signals.named().values())),
    )


class Decider:
    """Decides from the cached readings, and replays an answer only if the policy would see more than they hold."""

    def __init__(self, bench: ScoringContext, policy: Policy) -> None:
        self._bench, self._policy = bench, policy
        # Every step of a path is listed, so any use of `signals` beyond these two could reach a concept.
        paths = Counter(path for rule in policy.rules for path in rule.condition.paths)
        cached = paths["signals", "hallucination"] + paths["signals", "injection"]
        self._reads_concepts = bool(policy.concepts) or paths[("signals",)] > cached

    def __call__(self, row: Row) -> Outcome:
        answer, roles = row.answer, self._policy.untrusted
        if self._reads_concepts or untrusted_runs(answer.prompt, roles):
            finish = answer.response.finish_reason
            seen = self._witness.observer.replay(answer.prompt.ids, answer.written.ids, finish != "length")
            return outcome(self._policy, self._witness.evidence(answer.prompt, answer.written, finish, seen, roles))
        injection = Injection.without_values("not_applicable", "There is no untrusted text.")
        signals = Signals(hallucination=self._bench.signal(row), injection=injection)
        return outcome(self._policy, evidence_of(answer.prompt.request, answer.response, signals))

    @cached_property
    def _witness(self) -> Witness:
        setting = self._bench.setting
        return Witness(setting.llm, setting.profile, self._policy.concepts, prefix_bytes=0)
