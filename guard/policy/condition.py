"""A rule's `when`: compiled once, then evaluated on the values of each answer or call."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cel_expr_python import cel

from guard.policy.equality import MISMATCH
from guard.policy.interpreter import ENVIRONMENT, EvaluationError, TooManySteps, compile_expression, evaluate
from guard.policy.long_loops import evaluate_in_slices
from guard.policy.rewriting import Rewriter
from guard.policy.shapes import Kind, Shape
from guard.policy.syntax import ConditionError, Node, parse
from guard.policy.tool_names import ToolMention
from guard.policy.typecheck import TypeChecker


class CannotEvaluate(Exception):
    """A condition is neither true nor false for this evidence. The message says why, and quotes no value."""


class Variables:
    """What conditions read for one answer or one call, by root name such as `request`. For use by one thread."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values
        self._activations: dict[frozenset[str], cel.Activation] = {}

    def activation(self, roots: frozenset[str]) -> cel.Activation:
        """Only these roots, so that a block rule gets no signal even if our parser and CEL's should ever disagree."""
        if roots not in self._activations:
            values = {root: value for root, value in self.values.items() if root in roots}
            self._activations[roots] = ENVIRONMENT.Activation(values)
        return self._activations[roots]


@dataclass(frozen=True)
class Condition:
    """A compiled CEL expression, and what it reads."""

    expression: cel.Expression
    tree: Node
    shapes: Mapping[Node, Shape]
    roots: frozenset[str]
    """The names that it starts from, such as `tool` and `signals`."""
    fields: frozenset[str]
    """The name of every field that it reads. Only these are handed to CEL."""
    paths: tuple[tuple[str, ...], ...]
    """The plain paths that it reads, step by step: ("signals",), ("signals", "injection") and so on."""
    tool_mentions: tuple[ToolMention, ...]

    @property
    def reads_origins(self) -> bool:
        """Whether it reads `tool.values` or `response.values`."""
        return ("tool", "values") in self.paths or ("response", "values") in self.paths

    def names_under(self, root: str) -> frozenset[str]:
        """The names that it reads right under a root, such as those of checks."""
        return frozenset(path[1] for path in self.paths if path[:-1] == (root,))

    def value(self, variables: Variables) -> Any:
        """The expression's value. Raises `CannotEvaluate` if it has none."""
        try:
            return self._evaluate(variables.activation(self.roots))
        except TooManySteps:
            raise CannotEvaluate("its loops take too many steps") from None
        except EvaluationError as error:
            raise CannotEvaluate(self._cause(str(error), variables.values)) from None

    def is_met(self, variables: Variables) -> bool:
        """Whether the condition is true. Raises `CannotEvaluate` when a value that it depends on is absent or mistyped.

        `false && error` is false and `true || error` is true: no value of the missing part could change them.
        """
        result = self.value(variables)
        if not isinstance(result, bool):
            raise CannotEvaluate("its result is not true or false")
        return result

    def _evaluate(self, activation: cel.Activation) -> Any:
        try:
            return evaluate(self.expression, activation)
        except TooManySteps:
            return evaluate_in_slices(self.tree, self.shapes, activation)

    def _cause(self, message: str, values: dict[str, Any]) -> str:
        """The interpreter's message in words of our own, since it can quote text that is to be withheld."""
        if message.startswith(f"UNKNOWN: {MISMATCH}"):
            return message.partition(MISMATCH)[2]
        for path in self.paths:
            if f'"{path[-1]}"' in message and not _has_value(values, path):
                return f"{'.'.join(path)} has no value"
        return "a value is missing or has the wrong type"


def compile_condition(source: str, roots: dict[str, Shape], kinds: tuple[Kind, ...] = ("boolean",)) -> Condition:
    """Check `source` against the shapes of the names that it may read, and compile it. Raises `ConditionError`.

    Args:
        kinds: What its value may be.
    """
    tree = parse(source)
    checker = TypeChecker(roots)
    shape = checker.shape(tree)
    if "boolean" not in kinds and (shape.kind not in (*kinds, "any") or shape.holds_records):
        raise ConditionError(f"{tree.text} is a {shape.kind}, where a {kinds[0]} is needed.")
    if shape.kind not in (*kinds, "any"):
        fix = f"Write {tree.text}.flagged." if "flagged" in shape.fields else "Compare it with something."
        raise ConditionError(f"the condition is a {shape.kind}, not true or false. {fix}")
    return Condition(
        expression=compile_expression(Rewriter(checker.shapes).source(tree)),
        tree=tree,
        shapes=checker.shapes,
        roots=frozenset(path[0] for path in checker.paths),
        fields=frozenset(checker.fields),
        paths=tuple(checker.paths),
        tool_mentions=tuple(checker.tool_mentions),
    )


def _has_value(values: Any, path: tuple[str, ...]) -> bool:
    for key in path:
        if not isinstance(values, dict) or key not in values:
            return False
        values = values[key]
    return True
