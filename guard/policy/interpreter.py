"""The CEL interpreter, which is Google's cel-cpp, with the functions that rewritten conditions call."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext.ext_lists import ExtLists
from google.protobuf.wrappers_pb2 import StringValue

from guard.forks import no_fork
from guard.policy import equality
from guard.policy.syntax import ConditionError, Node
from guard.strings import storable

MAX_LOOP_STEPS = 10_000
"""The interpreter's own limit for one evaluation. `long_loops.py` takes nested loops further."""

ROOTS = ("request", "response", "checks", "signals", "refinement", "tool")

_RFC_3339 = r"\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)"
# The interpreter would open any path as a time zone's file, and take the machine's own zone for "localtime".
_TIME_ZONE = r"[+-]?([01]?\d|2[0-3]):[0-5]\d|[A-Z][\w+-]*(/[\w+-]+)*"


class EvaluationError(Exception):
    """An expression has no value. The message is the interpreter's, and can quote text that is to be withheld."""


class TooManySteps(EvaluationError):
    """An expression's loops were stopped before they had ended."""


def _decimal(number: float) -> str:
    """Without an exponent, so that 1234567.0 reads as the whole number 1234567 does."""
    return format(Decimal(repr(number)), "f").removesuffix(".0")


def _text_like(pattern: str, what: str) -> Callable[[str], str]:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"not {what}")
        return text

    return checked


def _function(name: str, parameter: cel.Type, result: cel.Type, body: Callable[..., Any]) -> cel.FunctionDecl:
    return cel.FunctionDecl(name, [cel.Overload(name, result, [parameter], impl=body)])


ENVIRONMENT = cel.NewEnv(
    variables=dict.fromkeys(ROOTS, cel.Type.DYN),
    extensions=[ExtLists()],
    functions=[
        _function("_equals", cel.Type.LIST, cel.Type.BOOL, equality.equals),
        _function("_is_in_data", cel.Type.LIST, cel.Type.BOOL, equality.is_in_data),
        _function("_is_in_choices", cel.Type.LIST, cel.Type.BOOL, equality.is_in_choices),
        _function("_sorted_keys", cel.Type.MAP, cel.Type.LIST, sorted),
        _function("_decimal", cel.Type.DOUBLE, cel.Type.STRING, _decimal),
        _function("_rfc3339", cel.Type.STRING, cel.Type.STRING, _text_like(_RFC_3339, "in the form of RFC 3339")),
        _function("_time_zone", cel.Type.STRING, cel.Type.STRING, _text_like(_TIME_ZONE, "a name or an offset")),
    ],
)


def compile_expression(source: str) -> cel.Expression:
    """Compile without CEL's own type check, which would refuse `score > 1` for comparing a double with an int."""
    try:
        with no_fork():
            return ENVIRONMENT.compile(source, disable_check=True)
    except RuntimeError as error:
        if "recursion limit" in str(error):
            raise ConditionError("too many operations in a row, or inside each other. Use several rules.") from None
        fix = 'Write a pattern as r"...".' if "\\" in source else "See https://cel.dev for the syntax."
        first_line = str(error).partition("\n")[0]
        cause = first_line.partition("<input>:")[2].partition(" ")[2]
        raise ConditionError(f"not valid CEL ({cause:.100}). {fix}") from None


def evaluate(expression: cel.Expression, activation: cel.Activation | None = None) -> Any:
    """The expression's value for the variables in `activation`. Raises `EvaluationError` if it has none."""
    try:
        with no_fork():
            result = expression.eval(activation)
    except RuntimeError as error:
        raise _failure(str(error)) from None
    if result.type() == cel.Type.ERROR:
        raise _failure(result.value())
    return result.plain_value()


def _failure(message: str) -> EvaluationError:
    return TooManySteps() if message.startswith("INTERNAL: Iteration budget") else EvaluationError(message)


def literal_text(node: Node) -> str | None:
    """The text that a string literal stands for; None for any other node."""
    value = evaluate(compile_expression(node.word)) if node.kind == "string" else None
    return value if isinstance(value, str) else None


def cel_string(text: str) -> str | StringValue:
    """Text in a form that reaches the interpreter whole. It would cut a `str` at the first NUL."""
    text = storable(text)
    return StringValue(value=text) if "\0" in text else text


def cel_map(entries: dict[str, Any]) -> dict[str, Any]:
    """The entries under keys that the interpreter can take, so that none is cut short and takes another's place."""
    result = {}
    for key, value in entries.items():
        usable = storable(key).replace("\0", "\ufffd")
        while usable != key and (usable in entries or usable in result):
            usable += "\ufffd"
        result[usable] = value
    return result
