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

    Args:
        reader: None when signals are off.
        stream: That of the one answer, if it was streamed.
        with_model: A server has the model's work done in one thread.
    """
    already_shown = stream.close() if stream else False
    try:
        while True:
            policy = enforcer.policy
            if reader:
                evidences = with_model(partial(_read_and_refine, answers, reader, policy, enforcer, already_shown))
            else:
                evidences = [_evidence(answer) for answer in answers]

            decided = enforcer.recorder.decide(evidences, stream.record_id if stream else None)
            # A policy that came in the meantime may need the signals read in another way.
            if not reader or (decided.policy.concepts, decided.policy.untrusted) == (policy.concepts, policy.untrusted):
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


def _read_and_refine(
    answers: Sequence[Answer], reader: "Reader", policy: Policy, enforcer: Enforcer, already_shown: bool
) -> list[Evidence]:
    reader = reader.watching(policy.concepts)

    def read(answers: Sequence[Answer]) -> list[Evidence]:
        readings = reader.read(answers, policy.untrusted)
        return [reading.added_to(_evidence(answer)) for answer, reading in zip(answers, readings, strict=True)]

    evidences = read(answers)
    if already_shown or not policy.refine:
        return evidences
    from guard.runtime.refinement.refiner import refined

    return [refined(*pair, reader, read, enforcer) for pair in zip(answers, evidences, strict=True)]
