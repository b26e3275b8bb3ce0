"""What a policy does with an answer. Nothing is written to the audit store."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

from guard.calibration.answers import as_given
from guard.enforcement.checks import Verifier
from guard.enforcement.offline import OfflineDecider
from guard.enforcement.ordering import in_order
from guard.evaluation.results import PolicyOutcome
from guard.evaluation.run_config import RunConfig
from guard.evaluation.turn_decisions import count_reviews
from guard.evidence import Evidence, Injection, Provenance, Request, Response, Signals
from guard.policy import Policy, sample_draw
from guard.policy.builtin import MISSING_EVIDENCE, SAMPLED
from guard.runtime.reader import Reader
from guard.signals.injection.probe import untrusted_runs
from guard.signals.labelled import Labelled


def evidence_of(request: Request, response: Response, signals: Signals) -> Evidence:
    """Evidence with a blank provenance, which no rule can read."""
    provenance = Provenance(library_version="", capture="replay")
    return Evidence(request=request, response=response, provenance=provenance, signals=signals)


def outcome(policy: Policy, verifiers: Sequence[Verifier], evidence: Evidence, digest: str) -> PolicyOutcome:
    """What `policy` does with evidence whose checks have not been run yet.

    The row's `digest` stands for a record's id in the draw of the random sample, so every run samples the same rows.
    """
    # Each row is a conversation of its own, and limits count within it alone.
    request = evidence.request and evidence.request.model_copy(update={"conversation_id": digest})
    written = evidence.model_copy(update={"request": request})
    _, own = OfflineDecider(policy, verifiers).decide(written, draw=sample_draw(digest))
    decision, rules = in_order(own), tuple(dict.fromkeys(rule.name for rule in own.rules))
    fallible = {MISSING_EVIDENCE, *(rule.match.name for rule in policy.rules if rule.needs_signals)}
    findings = evidence.signals.named() if evidence.signals else {}
    return PolicyOutcome(
        action=decision.action,
        rules=rules,
        by_checks=bool(set(rules) - fallible - {SAMPLED.name}),
        by_signals=not fallible.isdisjoint(rules),
        asks_person=count_reviews(own, evidence.response) > 0,
        flagged=tuple(name for name, finding in findings.items() if finding.flagged),
    )


class Decider:
    """Applies a policy to answers. One is replayed only if the policy would see more than its cached reading holds."""

    def __init__(self, config: RunConfig, policy: Policy) -> None:
        self._config, self._policy = config, policy
        self._replayed: WeakKeyDictionary[Labelled, Evidence] = WeakKeyDictionary()
        # Every step of a path is listed, so any use of `signals` beyond these two could reach another signal.
        paths = Counter(path for rule in policy.rules for path in rule.condition.paths)
        cached = paths["signals", "hallucination"] + paths["signals", "injection"]
        self._reads_other_signals = bool(policy.concepts) or paths[("signals",)] > cached

    def __call__(self, row: Labelled) -> PolicyOutcome:
        answer = row.answer
        if self._reads_other_signals or row in self._replayed or untrusted_runs(answer.prompt, self._policy.untrusted):
            evidence = self.evidence(row)
        else:
            injection = Injection.without_values("not_applicable", "There is no untrusted text.")
            signals = Signals(hallucination=row.signal(self._config.profile), injection=injection)
            evidence = evidence_of(answer.prompt.request, answer.response, signals)
        return outcome(self._policy, self._config.verifiers, evidence, answer.example.digest)

    def evidence(self, row: Labelled) -> Evidence:
        """The answer's evidence with every signal, as a live guard reads it. It takes one more pass of the model."""
        if row not in self._replayed:
            answer = row.answer
            (reading,) = self._reader.read([as_given(self._config.llm, answer)], self._policy.untrusted)
            self._replayed[row] = evidence_of(answer.prompt.request, answer.response, reading.signals)
        return self._replayed[row]

    @cached_property
    def _reader(self) -> Reader:
        config = self._config
        return Reader(config.llm, config.profile, self._policy.concepts, config.extra_signals)
