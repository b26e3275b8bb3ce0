"""The policy that decides right now, which may be replaced while the program runs and shared by replicas."""

from collections.abc import Iterator
from contextlib import contextmanager

from guard.audit.chain import Writer, key_text
from guard.audit.recording import keep_policy
from guard.audit.store import Store, steps_about
from guard.errors import PolicyError
from guard.policy import Policy


class PolicyInForce:
    """Holds the current policy, and keeps the text of each version that decides something in the log.

    Programs that give the same `deployment` name and store have one current policy: the newest version that any of
    them started with, or the last one passed to `replace`. Under another, they record but release nothing stored.
    """

    def __init__(self, policy: Policy, store: Store, deployment: str | None) -> None:
        self.current = policy
        self._store = store
        self._deployment = deployment
        self._logged: set[str] = set()
        self._deploy(policy, only_if_new=True)

    def replace(self, policy: Policy) -> None:
        """Make `policy` the current one, here and for the deployment."""
        self._deploy(policy, only_if_new=False)
        self.current = policy

    @contextmanager
    def recording(self, policy: Policy) -> Iterator[Writer]:
        """A transaction that may cite `policy`, whose text is therefore in the log."""
        with self._store.writing() as writer:
            if policy.digest not in self._logged:
                keep_policy(self._store, writer, policy.digest, policy.text)
            yield writer
        self._logged.add(policy.digest)

    @contextmanager
    def releasing(self, policy: Policy) -> Iterator[Writer]:
        """A transaction that may release something under `policy`. It is refused if the deployment has moved on."""
        with self.recording(policy) as writer:
            deployed = policy.digest if self._deployment is None else self._history(writer)[-1]
            if deployed != policy.digest:
                raise PolicyError(
                    f"This replica's policy {policy.digest[:12]} is out of date: deployment {self._deployment!r} now "
                    f"uses {deployed[:12]}. Nothing was run. Reload the policy here."
                )
            yield writer

    def _history(self, writer: Writer) -> list[str]:
        steps = steps_about(writer.connection, f"deployment:{self._deployment}")
        return [str(step.facts["policy"]) for step in steps]

    def _deploy(self, policy: Policy, *, only_if_new: bool) -> None:
        """A replica that restarts with an old file must not make that the current policy again."""
        if self._deployment is None:
            return
        with self.recording(policy) as writer:
            history = self._history(writer)
            if policy.digest not in (history if only_if_new else history[-1:]):
                writer.append("deployed", key_text(f"deployment:{self._deployment}"), {"policy": policy.digest})
