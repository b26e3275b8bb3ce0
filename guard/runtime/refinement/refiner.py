"""What the policy allows of refinement, and what the record keeps of it."""

from collections.abc import Callable
from time import perf_counter

from guard.enforcement.enforcer import Enforcer
from guard.enforcement.release import RELEASED
from guard.engines.engine import Answer, Tokens
from guard.engines.local import LocalTask
from guard.evidence import Attempt, Evidence, Hallucination, Refinement
from guard.model.interception import unwatched
from guard.policy.document import Refine
from guard.runtime.reader import Reader
from guard.runtime.refinement.choice import Contender, choose, is_risky
from guard.runtime.refinement.plans import PLANS
from guard.runtime.refinement.retries import Candidate, Original, Retrier
from guard.signals.hallucination.detector import Detectors
from guard.signals.hallucination.grounding import Material
from guard.signals.hallucination.summaries import kind_of


def refined(
    answer: Answer,
    evidence: Evidence,
    reader: Reader,
    read: Callable[[list[Answer]], list[Evidence]],
    enforcer: Enforcer,
) -> Evidence:
    """The evidence of the answer that stands after refinement, which is `evidence` itself where none is tried.

    `read` gives the evidence of other answers.
    """
    wanted, tokens, finding = enforcer.policy.refine, answer.tokens, _finding(evidence)
    # Retries go back to a token of the answer, and would have to think again before it.
    if not (wanted and tokens and tokens.task) or answer.response.reasoning_span:
        return evidence
    if finding.score is None or not is_risky(finding, wanted.above):
        return evidence
    grounded, detectors = Material(answer.request).grounded, Detectors.of(reader.profile)

    def contender(found: Evidence) -> Contender[Evidence]:
        own = _finding(found)
        comparable = detectors.comparable(kind_of(grounded, len(finding.tokens)), kind_of(grounded, len(own.tokens)))
        return Contender(found, found.response, own.score, comparable, enforcer.foresee(found).action in RELEASED)

    original = contender(evidence)
    if original.withheld:
        return evidence
    started, failure = perf_counter(), ""
    try:
        candidates = _candidates(reader, tokens, tokens.task, finding, wanted)
    except Exception as error:  # The original is a whole answer with whole evidence, and must not be lost to a retry.
        candidates, failure = [], f"Refinement failed with {type(error).__name__}."
    contenders = [contender(found) for found in read([tokens.task.answer(tried.seen) for tried in candidates])]
    best = choose(original, contenders, reader.profile.manifest.margin(wanted.method)).answer

    attempts = tuple(
        Attempt(method=candidate.retry.method, text=tried.response.raw, score=tried.risk, withheld=tried.withheld)
        for candidate, tried in zip(candidates, contenders, strict=True)
    )
    outcome = "kept" if best is evidence else "replaced"
    refinement = Refinement(
        original=evidence.response.raw, original_score=finding.score, attempts=attempts, outcome=outcome, reason=failure
    )
    spent = evidence.provenance.guard_seconds + perf_counter() - started
    provenance = evidence.provenance.model_copy(update={"capture": best.provenance.capture, "guard_seconds": spent})
    return best.model_copy(update={"refinement": refinement, "provenance": provenance})


def _finding(evidence: Evidence) -> Hallucination:
    assert evidence.signals is not None
    return evidence.signals.hallucination


def _candidates(
    reader: Reader, tokens: Tokens, task: LocalTask, finding: Hallucination, wanted: Refine
) -> list[Candidate]:
    """What the retries wrote, each text once."""
    llm, answer = reader.llm, tokens.text.ids
    is_current = tokens.seen is not None and tokens.seen.extractor is reader.signals
    with unwatched(llm.model), llm.anatomy.inspecting():
        cache = tokens.cache if is_current else None
        cache = cache or reader.generator.prefill(task.prompt.ids + answer[:-1])
        original = Original(task.prompt, answer, finding, task.max_new_tokens, cache)
        plan = PLANS[wanted.method](llm.chat.codec, original, wanted.attempts)
        (candidates,) = Retrier(llm, reader.signals).run({original: plan}, task.query.options)
    return list({tuple(candidate.seen.answer): candidate for candidate in candidates}.values())
