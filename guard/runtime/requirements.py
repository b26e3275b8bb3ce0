"""Whether a guard has all that a policy needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from guard.enforcement.checks import Verifier, verifier_name
from guard.errors import PolicyError
from guard.policy import Policy

if TYPE_CHECKING:
    from guard.signals.signal import Signal

PolicySource = str | Path | Policy | None


def usable_policy(
    source: PolicySource,
    signals: bool,
    verifiers: Sequence[Verifier],
    extra_signals: "Sequence[Signal]",
    reads_live: bool,
) -> Policy:
    """Load a policy, and refuse it if it needs what is not there. `reads_live` says that the writer is the reader."""
    policy = Policy.load(source, signals=signals)
    missing = policy.verifiers - {verifier_name(verifier) for verifier in verifiers}
    if missing:
        raise PolicyError(f"{policy.origin} reads checks.{min(missing)}. Pass it in verifiers=, or with --verifier.")
    missing = policy.extra_signals - {getattr(signal, "name", None) for signal in extra_signals}
    if missing:
        raise PolicyError(f"{policy.origin} reads signals.{min(missing)}. Pass it in extra_signals=, or with --signal.")
    if policy.refine and not reads_live:
        raise PolicyError(
            f"{policy.origin} refines answers, which needs a model that is its own reader. Remove refine."
        )
    return policy
