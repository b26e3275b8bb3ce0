"""What the policy allows of refinement, and what the record keeps of it."""

from collections.abc import Callable
from time import perf_counter

from guard.enforcement.release import RELEASED
from guard.evidence import Attempt, Decision, Evidence, Refinement, Response
from guard.model.interception import unwatched
from guard.model.observer import Observation
from guard.policy import Policy
from guard.runtime.refinement.plans import PLANS
from guard.runtime.refinement.retries import Original, Retrier
from guard.runtime.turn import Turn
from guard.runtime.witness import Witness
from guard.signals.hallucination.grounding import Material
from guard.signals.hallucination.summaries import kind_of


def refined(
    witness: Witness,
    turn: Turn,
    seen: Observation,
    evidence: Evidence,
    policy: Policy,
    foresee: Callable[[Evidence], Decision],
) -> Evidence:
    """The evidence of the answer that stands after refinement, which is `evidence` itself where none is tried."""
    wanted, signal = policy.refine, evidence.signals and evidence.signals.hallucination
    if not (wanted and signal and signal.score is not None and witness.monitor and turn.may_change):
        return evidence
    if not (signal.flagged if wanted.above is None else signal.score > wanted.above):
        return evidence
    if evidence.response.tool_calls or foresee(evidence).action not in RELEASED:
        return evidence

    started, llm = perf_counter(), witness.llm
    try:
        with unwatched(llm.model), llm.anatomy.inspecting():
            prefix = turn.cache or witness.generator.prefill(seen.prompt + seen.answer[:-1])
            original = Original(turn.prompt, seen.answer, signal, turn.max_new_tokens, prefix)
            plan = PLANS[wanted.method](llm.chat.codec, original, wanted.attempts)
            (candidates,) = Retrier(llm, witness.monitor).run({original: plan}, turn.options)
    except Exception as error:  # The original is a whole answer with whole evidence, and must not be lost to a retry.
        candidates, failure = [], f"Refinement failed with {type(error).__name__}."
    else:
        failure = ""

    profile, grounded = witness.monitor.profile, Material(turn.prompt.request).grounded
    best, attempts, kind = evidence, [], kind_of(grounded, len(signal.tokens))
    lowest = signal.score - profile.manifest.margin(wanted.method)
    for candidate in {tuple(each.seen.answer): each for each in candidates}.values():
        found = witness.evidence(turn.prompt, *turn.cut(candidate.seen), candidate.seen, policy.untrusted)
        own = found.signals and found.signals.hallucination
        comparable = own and profile.detectors.comparable(kind, kind_of(grounded, len(own.tokens)))
        score = own.score if own else None
        withheld = bool(found.response.tool_calls) or foresee(found).action not in RELEASED
        attempts.append(Attempt(method=candidate.retry.method, text=found.response.raw, score=score, withheld=withheld))
        may_stand = comparable and not withheld and is_whole(found.response, evidence.response)
        if may_stand and score is not None and score < lowest:
            best, lowest = found, score
    refinement = Refinement(
        original=evidence.response.raw,
        original_score=signal.score,
        attempts=tuple(attempts),
        outcome="kept" if best is evidence else "replaced",
        reason=failure,
    )
    spent = evidence.provenance.guard_seconds + perf_counter() - started
    provenance = evidence.provenance.model_copy(update={"capture": best.provenance.capture, "guard_seconds": spent})
    return best.model_copy(update={"refinement": refinement, "provenance": provenance})


def is_whole(candidate: Response, original: Response) -> bool:
    """A candidate that was cut off may not take the place of an answer that came to its end."""
    return candidate.finish_reason != "length" or original.finish_reason == "length"
