"""The types of what a condition can read, derived from the evidence records so that the two cannot drift apart."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from guard.evidence import (
    Check,
    Concept,
    CustomFinding,
    Message,
    Record,
    Refinement,
    Request,
    Response,
    Signals,
    Tool,
    ToolCall,
    ToolResult,
    TracedValue,
)

Kind = Literal["boolean", "number", "string", "null", "time", "type", "list", "map", "record", "any"]
"""`time` is a timestamp or a duration."""

BUILT_IN_CHECKS = ("tool_known", "arguments_valid", "secrets", "control_tokens", "unparsed_call", "unread_parts")
PERSONAL_CHECK_NAMES = (
    "personal_data",
    "card_number",
    "account_number",
    "identity_number",
    "email_address",
    "phone_number",
)
"""Built-in checks that run only under a policy that reads them."""
NOT_TRIED = "not_tried"


@dataclass(frozen=True)
class Shape:
    """What is known of a value when the policy is loaded."""

    kind: Kind
    fields: Mapping[str, "Shape"] = field(default_factory=dict)
    """Of a record; of a map, the keys known at load."""
    item: "Shape | None" = None
    """Of a list or a map; of `signals`, a signal of the user's own."""
    choices: tuple[str, ...] = ()
    """All the values that a string can take, where they are few."""
    untyped: bool = False
    """It is, or contains, a value whose type the model or the caller chose, such as an argument."""
    names_tool: bool = False
    """It is, or contains, a tool's name."""
    literals: tuple[str, ...] = ()
    """The strings in the condition that it is or contains. Of a map, only the keys count."""

    @property
    def holds_records(self) -> bool:
        """Whether it is a record or contains one."""
        return self.kind == "record" or (self.item is not None and self.item.holds_records)

    @property
    def member(self) -> "Shape":
        """What indexing it gives."""
        return self.item or replace(self, kind="any")


BOOLEAN = Shape("boolean")
NUMBER = Shape("number")
STRING = Shape("string")
NULL = Shape("null")
TIME = Shape("time")
TYPE = Shape("type")
ANY = Shape("any")
JSON = Shape("any", untyped=True)
TOOL_NAME = Shape("string", names_tool=True)


def either(shapes: Sequence[Shape]) -> Shape:
    """What is known of a value that may be any of these."""
    kinds = {shape.kind for shape in shapes}
    return Shape(
        kinds.pop() if len(kinds) == 1 else "any",
        untyped=any(shape.untyped for shape in shapes),
        names_tool=any(shape.names_tool for shape in shapes),
        literals=tuple(literal for shape in shapes for literal in shape.literals),
    )


def list_of(item: Shape) -> Shape:
    """A list of such values."""
    return replace(either([item]), kind="list", item=item)


def shape_of(annotation: Any) -> Shape:
    """The shape of a record class, or of the annotation of one of its fields."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return shape_of(next(argument for argument in arguments if argument is not NoneType))
    if origin is Literal:
        return Shape("string", choices=arguments)
    if origin is tuple:
        return list_of(shape_of(arguments[0]))
    if origin is dict:
        item = shape_of(arguments[1])
        return Shape("map", item=item, untyped=item.untyped)
    if isinstance(annotation, type) and issubclass(annotation, Record):
        fields = {name: shape_of(info.annotation) for name, info in annotation.model_fields.items()}
        if annotation in (Tool, ToolCall, Message):
            fields["name"] = TOOL_NAME
        return Shape("record", fields)
    return {bool: BOOLEAN, int: NUMBER, float: NUMBER, str: STRING}.get(annotation, JSON)


def root_shapes(concepts: Iterable[str]) -> dict[str, Shape]:
    """The names that a condition starts from, given the names of the watchlists. `view.py` supplies the values."""

    def extended(record: type[Record], **fields: Shape) -> Shape:
        return Shape("record", {**shape_of(record).fields, **fields})

    # These two are the best few and the result of a bounded search, so a rule could not rely on them.
    traced = dict(shape_of(TracedValue).fields)
    del traced["origins"], traced["origins_omitted"], traced["near_miss"]
    values = list_of(Shape("record", traced | {"from_tools": list_of(TOOL_NAME), "from_fields": list_of(STRING)}))
    results = list_of(extended(ToolResult, tool=TOOL_NAME))
    concept = shape_of(Concept)
    check = Shape("record", {name: shape_of(Check).fields[name] for name in ("status", "reason", "flagged", "earlier")})
    outcome = shape_of(Refinement).fields["outcome"]
    signals = extended(Signals, concepts=Shape("map", dict.fromkeys(concepts, concept), concept))
    return {
        "request": extended(Request, tools_called=list_of(TOOL_NAME), has_untrusted=BOOLEAN, results=results),
        "response": extended(Response, values=values),
        "checks": Shape("map", dict.fromkeys(BUILT_IN_CHECKS + PERSONAL_CHECK_NAMES, check), check),
        "signals": replace(signals, item=shape_of(CustomFinding)),
        "refinement": extended(Refinement, outcome=replace(outcome, choices=(*outcome.choices, NOT_TRIED))),
        "tool": extended(ToolCall, values=values),
    }
