"""Prometheus metrics. No label holds anything that a client or the model wrote."""

import logging

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from guard.evidence import Result
from guard.runtime.scheduler import Scheduler

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250)


class Metrics:
    """What one server counts."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"guard_{name}", meaning, labels, registry=registry)

        self.refusals = counter("refusals", "Requests that got an error, by its code.", "code")
        self.reloads = counter("policy_reloads", "Changes to the policy file.", "outcome")
        self._answers = counter("answers", "Recorded answers.", "action", "finish_reason")
        self._failures = counter("failures", "Accepted answers that failed in generation or in the store.")
        self._rules = counter("rule_matches", "Answers that each rule matched.", "rule")
        self._signals = counter("signals", "Signal readings: flagged, or else their status.", "signal", "outcome")
        self._tokens = counter("tokens", "Tokens of recorded answers.", "kind")
        self._seconds = Histogram(
            "guard_answer_seconds", "From accepting an answer to its record.", buckets=_SECONDS, registry=registry
        )
        load = Gauge("guard_answers_open", "Answers that are queued or being written.", registry=registry)
        load.set_function(lambda: scheduler.load)

    def answered(self, result: Result, seconds: float) -> None:
        """Count a recorded answer, `seconds` after it was accepted."""
        response, signals = result.evidence.response, result.evidence.signals
        self._answers.labels(result.decision.action, response.finish_reason).inc()
        self._tokens.labels("prompt").inc(response.prompt_tokens)
        self._tokens.labels("completion").inc(response.completion_tokens)
        self._seconds.observe(seconds)
        for name in {rule.name for rule in result.decision.rules}:
            self._rules.labels(name).inc()
        for name, signal in (signals.named() if signals else {}).items():
            self._signals.labels(name, "flagged" if signal.flagged else signal.status).inc()

    def failed(self, error: BaseException) -> None:
        """Count and log an answer that failed."""
        self._failures.inc()
        logging.getLogger("guard").error("An answer failed: %s", error)
