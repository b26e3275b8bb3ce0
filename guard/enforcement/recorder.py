"""Deciding and recording answers under a policy that may be replaced while it runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from guard.audit.chain import Writer, from_micros, key_text
from guard.audit.recording import append_start, is_decided, keep_policy
from guard.audit.store import Store, steps_about
from guard.enforcement.announcing import Announcer, Callback
from guard.enforcement.checks import Verifier
from guard.enforcement.deciding import completed, with_cases
from guard.enforcement.release import result_of
from guard.errors import InputError, PolicyError
from guard.evidence import Decision, Evidence, Request, Result
from guard.policy import Policy
from guard.strings import new_id


class Recorder:
    """Safe to share between threads.

    Programs that give the same `deployment` name and store have one current policy: the newest version that any of
    them started with, or the last one assigned to `policy`. Under another, they record but release nothing stored.
    """

    def __init__(
        self,
        policy: Policy,
        store: str | Path | Store | None = None,
        *,
        verifiers: Sequence[Verifier] = (),
        callbacks: Sequence[Callback] = (),
        signals: bool = True,
        deployment: str | None = None,
    ) -> None:
        self.verifiers = tuple(verifiers)
        self.signals = signals
        self.deployment = deployment
        self._policy = self._usable(policy)
        self.store = store if isinstance(store, Store) else Store(store)
        self._announce = Announcer(self.store, tuple(callbacks))
        self._kept: set[str] = set()
        self._deploy(self._policy, only_if_new=True)

    @property
    def policy(self) -> Policy:
        return self._policy

    @policy.setter
    def policy(self, policy: Policy) -> None:
        policy = self._usable(policy)
        self._deploy(policy, only_if_new=False)
        self._policy = policy

    def begin(self, request: Request) -> str:
        """Make a stream's start durable. The id is the `record_id` of its record."""
        return append_start(self.store, request)

    def foresee(self, evidence: Evidence) -> Decision:
        """What `record` would decide. Nothing is written."""
        return self._policy.decide(completed(evidence, self.store, self.verifiers))

    def record(self, evidence: Evidence, *, record_id: str | None = None) -> Result:
        """Check, decide and write one answer. The result holds only what the decision releases."""
        return self._record([(evidence, record_id)])[0]

    def record_many(self, evidences: Sequence[Evidence]) -> list[Result]:
        """Like `record`, in one transaction: all are written, or none."""
        return self._record([(evidence, None) for evidence in evidences])

    def _record(self, answers: Sequence[tuple[Evidence, str | None]]) -> list[Result]:
        policy, store, drafts = self._policy, self.store, []
        for evidence, record_id in answers:
            evidence = completed(evidence, store, self.verifiers)
            drafts.append((evidence, with_cases(store, record_id or new_id("rec"), evidence, policy.decide(evidence))))
        with self._writing(policy) as writer:
            for _, record_id in answers:
                if record_id and is_decided(writer.connection, record_id):
                    raise InputError(f"Record {record_id} is already decided. Call begin() for each stream.")
            for _, draft in drafts:
                draft.append_to(writer)
        results = [result_of(draft.id, from_micros(writer.now), seen, draft.decision) for seen, draft in drafts]
        for result in results:
            self._announce(result)
        return results

    @contextmanager
    def _writing(self, policy: Policy) -> Iterator[Writer]:
        """A transaction that may cite `policy`, whose text is therefore in the log."""
        with self.store.writing() as writer:
            if policy.digest not in self._kept:
                keep_policy(self.store, writer, policy.digest, policy.text)
            yield writer
        self._kept.add(policy.digest)

    def _usable(self, policy: Policy) -> Policy:
        return Policy.load(policy, signals=self.signals)

    def _deployed(self, writer: Writer) -> list[object]:
        return [step.facts["policy"] for step in steps_about(writer.connection, f"deployment:{self.deployment}")]

    def _deploy(self, policy: Policy, *, only_if_new: bool) -> None:
        """A replica that restarts with an old file must not make that the current policy again."""
        if self.deployment is None:
            return
        with self._writing(policy) as writer:
            history = self._deployed(writer)
            if policy.digest not in (history if only_if_new else history[-1:]):
                writer.append("deployed", key_text(f"deployment:{self.deployment}"), {"policy": policy.digest})

    def _require_current(self, writer: Writer, policy: Policy) -> None:
        if self.deployment is not None and (current := self._deployed(writer)[-1]) != policy.digest:
            raise PolicyError(
                f"This replica's policy {policy.digest[:12]} is out of date: deployment {self.deployment!r} now uses "
                f"{str(current)[:12]}. Nothing was run. Reload the policy here."
            )
