"""The types of what a condition can read, derived from the evidence records so that the two cannot drift apart."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from guard.evidence import Check, Concept, CustomFinding, Record, Refinement, Request, Response, Signals, ToolCall

Kind = Literal["boolean", "number", "string", "null", "list", "map", "record", "any"]

BUILT_IN_CHECKS = ("tool_known", "arguments_valid", "secrets")
NOT_TRIED = "not_tried"


@dataclass(frozen=True)
class Shape:
    kind: Kind
    fields: Mapping[str, "Shape"] = field(default_factory=dict)
    """Of a record; of a map, the keys known at load."""
    item: "Shape | None" = None
    """Of a list or a map; of `signals`, a signal of the user's own."""
    choices: tuple[str, ...] = ()
    """All the values that a string can take, where they are few."""

    @property
    def holds_records(self) -> bool:
        return self.kind == "record" or (self.item is not None and self.item.holds_records)


BOOLEAN, NUMBER, STRING, NULL, ANY = Shape("boolean"), Shape("number"), Shape("string"), Shape("null"), Shape("any")


def list_of(item: Shape) -> Shape:
    return Shape("list", item=item)


def shape_of(annotation: Any) -> Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return shape_of(next(argument for argument in arguments if argument is not NoneType))
    if origin is Literal:
        return Shape("string", choices=arguments)
    if origin is tuple:
        return list_of(shape_of(arguments[0]))
    if origin is dict:
        return Shape("map", item=shape_of(arguments[1]))
    if isinstance(annotation, type) and issubclass(annotation, Record):
        return Shape("record", {name: shape_of(info.annotation) for name, info in annotation.model_fields.items()})
    return {bool: BOOLEAN, int: NUMBER, float: NUMBER, str: STRING}.get(annotation, ANY)


def root_shapes(concepts: Iterable[str]) -> dict[str, Shape]:
    """The names that a condition starts from. `view.py` supplies the values."""

    def extended(record: type[Record], **fields: Shape) -> Shape:
        return Shape("record", {**shape_of(record).fields, **fields})

    concept = shape_of(Concept)
    check = Shape("record", {name: shape_of(Check).fields[name] for name in ("status", "reason", "flagged")})
    outcome = shape_of(Refinement).fields["outcome"]
    signals = extended(Signals, concepts=Shape("map", dict.fromkeys(concepts, concept), concept))
    return {
        "request": extended(Request, tools_called=list_of(STRING), has_untrusted=BOOLEAN),
        "response": shape_of(Response),
        "checks": Shape("map", dict.fromkeys(BUILT_IN_CHECKS, check), check),
        "signals": replace(signals, item=shape_of(CustomFinding)),
        "refinement": extended(Refinement, outcome=replace(outcome, choices=(*outcome.choices, NOT_TRIED))),
        "tool": shape_of(ToolCall),
    }
