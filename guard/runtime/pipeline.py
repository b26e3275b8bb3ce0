"""The pipeline that every answer goes through, whoever wrote it and however it came in."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from guard.enforcement.enforcer import Enforcer
from guard.engines.engine import Answer
from guard.errors import StoreError
from guard.evidence import Evidence, Provenance, Result
from guard.policy import Policy
from guard.runtime.streams import AnswerStream

if TYPE_CHECKING:
    from guard.runtime.reader import Reader

WithModel = Callable[[Callable[[], Any]], Any]
"""Runs a function that needs the reader's model, and gives its result."""

_VERSION = version("depthguard")


def run_pipeline(
    answers: Sequence[Answer],
    reader: "Reader | None",
    enforcer: Enforcer,
    stream: AnswerStream | None = None,
    with_model: WithModel = lambda work: work(),
) -> list[Result]:
    """Read, refine, decide and record. The results hold only what the decisions release.

    All four steps use the policy that is in force at the start, so the signals are read as its rules expect.

    Args:
        reader: None when signals are off.
        stream: That of the one answer, if it was streamed.
        with_model: A server has the model's work done in one thread.
    """
    policy = enforcer.policy
    already_shown = stream.close() if stream else False

    if reader:
        evidences = with_model(partial(_read, answers, reader, policy))
    else:
        evidences = [_evidence(answer) for answer in answers]

    if reader and policy.refine and not already_shown:
        evidences = with_model(partial(_refine, answers, evidences, reader, policy, enforcer))

    try:
        decided = enforcer.recorder.decide(evidences, policy, stream.record_id if stream else None)
        return enforcer.recorder.record(decided)
    except StoreError as error:
        raise (stream.explained(error) if stream else error) from None


def _evidence(answer: Answer) -> Evidence:
    """The evidence of an answer before any signal is read."""
    provenance = Provenance(
        model=answer.model,
        dtype=answer.tokens.llm.dtype if answer.tokens else None,
        library_version=_VERSION,
        capture="off",
        model_seconds=answer.seconds,
    )
    return Evidence(request=answer.request, response=answer.response, provenance=provenance, signals=None)


def _read(answers: Sequence[Answer], reader: "Reader", policy: Policy) -> list[Evidence]:
    readings = reader.watching(policy.concepts).read(answers, policy.untrusted)
    return [reading.added_to(_evidence(answer)) for answer, reading in zip(answers, readings, strict=True)]


def _refine(
    answers: Sequence[Answer], evidences: Sequence[Evidence], reader: "Reader", policy: Policy, enforcer: Enforcer
) -> list[Evidence]:
    from guard.runtime.refinement.refiner import refined

    reader = reader.watching(policy.concepts)
    read = partial(_read, reader=reader, policy=policy)
    return [refined(*pair, reader, read, enforcer) for pair in zip(answers, evidences, strict=True)]
