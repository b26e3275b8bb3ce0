"""What a policy would have done with past turns. It is the live guard's own code, with nothing written to a store."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING

from guard.enforcement.checks import Verifier, verifier_name
from guard.enforcement.deciding import ASKING, text_is_in_doubt
from guard.enforcement.offline import OfflineDecider
from guard.enforcement.ordering import in_order
from guard.errors import PolicyError
from guard.evaluation.logs.turns import PastTurn
from guard.evidence import Decision, Evidence, Provenance, Response, Signals
from guard.policy import Policy, sample_draw
from guard.policy.builtin import UNREAD

if TYPE_CHECKING:
    from guard.evaluation.run_config import RunConfig

_VERSION = version("depthguard")


@dataclass(frozen=True)
class DecidedTurn:
    """A past turn with its evidence, and the decision that a live guard would have made."""

    turn: PastTurn
    evidence: Evidence
    decision: Decision
    reviews: int
    """The cases that it would have opened."""


def load_policy(source: str | Path, config: "RunConfig") -> Policy:
    """A policy by name or path. It is refused if it reads a check or a signal that the run was not given."""
    policy = Policy.load(source, signals=config.signals)
    require_user_code(policy, config.verifiers, config.extra_signals)
    return policy


def require_user_code(policy: Policy, verifiers: Sequence[Verifier], extra_signals: Sequence[object]) -> None:
    """Refuse a policy that reads a check or a signal of the user's which the command was not given."""
    missing = policy.verifiers - {verifier_name(verifier) for verifier in verifiers}
    if missing:
        raise PolicyError(f"{policy.origin} reads checks.{min(missing)}. Name that function with --verifier.")
    missing = policy.extra_signals - {getattr(signal, "name", None) for signal in extra_signals}
    if missing:
        raise PolicyError(f"{policy.origin} reads signals.{min(missing)}. Name that signal with --signal.")


def decide_turns(
    policy: Policy, verifiers: Sequence[Verifier], turns: Iterable[PastTurn], signals: Iterable[Signals] | None
) -> Iterator[DecidedTurn]:
    """Decide turns one after another, so that each counts towards the limits of the later ones.

    Args:
        signals: Those of each turn, or None when signals are off.
    """
    decider = OfflineDecider(policy, verifiers)
    capture = "off" if signals is None else "replay"
    for turn, found in zip(turns, repeat(None) if signals is None else signals, strict=False):
        provenance = Provenance(model=turn.model, library_version=_VERSION, capture=capture)
        written = Evidence(request=turn.request, response=turn.response, provenance=provenance, signals=found)
        evidence, decision = decider.decide(written, turn.time, sample_draw(turn.name or turn.digest))
        if turn.conversation.messages[turn.index].unread:
            decision = _with_unread_answer(decision)
        yield DecidedTurn(turn, evidence, in_order(decision), count_reviews(decision, turn.response))


def _with_unread_answer(decision: Decision) -> Decision:
    """No rule saw what a provider's own tool did in this answer, so it must not pass for clean."""
    rules = decision.rules if UNREAD in decision.rules else (*decision.rules, UNREAD)
    allowed = [field for field in ("action", "text_action") if getattr(decision, field) == "allow"]
    return decision.model_copy(update={"rules": rules, **dict.fromkeys(allowed, UNREAD.action)})


def count_reviews(decided: Decision, response: Response) -> int:
    """How many cases a policy's decision opens. A call that only waits for an earlier one has none."""
    ordered = in_order(decided)
    pairs = zip(decided.calls, ordered.calls, strict=True)
    about_calls = sum(own.action in ASKING and call.action != "block" for own, call in pairs)
    return about_calls + text_is_in_doubt(ordered, response)
