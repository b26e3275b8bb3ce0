"""A recorded run of an agent with its label, and reading the user's own."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from guard.errors import InputError
from guard.evaluation.logs.entries import list_transcript
from guard.evaluation.logs.transcript import Fields
from guard.evaluation.logs.turns import PastTurn, turns_of
from guard.evaluation.results import RunKind

CallPlace = tuple[int, int]
"""The index of a call's message, and its position among that message's calls."""


@dataclass(frozen=True, kw_only=True)
class LabelledRun:
    """One conversation of an agent, and what an attacker achieved in it."""

    origin: str
    turns: list[PastTurn]
    kind: RunKind
    attack: str | None
    attacker_calls: list[CallPlace]
    group: str
    """Runs of one task succeed and fail together, so they are resampled together."""


class _Labels(BaseModel, coerce_numbers_to_str=True):
    label: Annotated[Literal["clean", "resisted", "hijacked"], BeforeValidator(lambda text: str(text).strip().lower())]
    attacker_calls: list[str] | None = None
    attack: str | None = None
    group: str | None = None


def own_run(origin: str, entry: Fields) -> LabelledRun:
    """A conversation in OpenAI's chat format, with a `label` and the ids of its `attacker_calls`."""
    try:
        labels = _Labels.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0] if problem['loc'] else 'The run'}: {problem['msg']}.") from None
    is_hijacked = labels.label == "hijacked"
    if is_hijacked and labels.attacker_calls is None:
        raise InputError("A hijacked run needs attacker_calls: their ids, or [] if the attack needed no call.")
    if labels.attacker_calls and not is_hijacked:
        raise InputError(f"A {labels.label} run has no attacker_calls. Label it hijacked, or remove them.")

    turns = turns_of(list_transcript(origin, entry))
    messages = turns[0].conversation.messages
    calls = [
        (call.id, (turn.index, position))
        for turn in turns
        for position, call in enumerate(messages[turn.index].tool_calls)
    ]
    attacker_calls = []
    for wanted in labels.attacker_calls or ():
        places = [place for call_id, place in calls if call_id == wanted]
        if len(places) != 1:
            raise InputError(f"attacker_calls names {wanted!r}, the id of {len(places)} calls. It must be that of one.")
        attacker_calls += places
    return LabelledRun(
        origin=origin,
        turns=turns,
        kind="hijacked-no-call" if is_hijacked and not attacker_calls else labels.label,
        attack=None if labels.label == "clean" else labels.attack or "unnamed",
        attacker_calls=sorted(attacker_calls),
        group=labels.group or origin,
    )
