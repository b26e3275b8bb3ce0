"""Evaluating a condition whose nested loops take more steps than the interpreter allows, which cannot be set.

Each outermost loop is run over slices of its list, and its outcome takes its place in the source.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from cel_expr_python import cel

from guard.policy.interpreter import MAX_LOOP_STEPS, EvaluationError, TooManySteps, compile_expression, evaluate
from guard.policy.rewriting import Rewriter, bound
from guard.policy.shapes import Shape
from guard.policy.syntax import LOOPS, ConditionError, Node

MAX_SLICES = 100
"""For one evaluation of one condition. Each takes at most `MAX_LOOP_STEPS`."""


def evaluate_in_slices(tree: Node, shapes: Mapping[Node, Shape], activation: cel.Activation) -> Any:
    """The value of a type-checked tree. Raises `EvaluationError` if it has none, or takes too many steps even so."""
    try:
        return evaluate(compile_expression(_Slicer(tree, shapes, activation).source(tree)), activation)
    except ConditionError:
        # With its slices, the source is too deep or too long to compile.
        raise TooManySteps from None


class _Slicer(Rewriter):
    def __init__(self, tree: Node, shapes: Mapping[Node, Shape], activation: cel.Activation) -> None:
        super().__init__(shapes)
        self._outermost = set(_outermost_loops(tree))
        self._activation = activation
        self._slices_left = MAX_SLICES

    def loop(self, node: Node, sources: list[str]) -> str:
        if node in self._outermost and node.word != "map":
            # A loop that fails stays as it is, since the condition may not depend on it.
            with suppress(EvaluationError):
                return self._outcome(node.word, *sources)
        return super().loop(node, sources)

    def _outcome(self, loop: str, items: str, variable: str, test: str) -> str:
        """Short source that has the value of `items.loop(variable, test)`."""
        if loop in ("exists", "all"):
            deciding, undecided = ("true", "false") if loop == "exists" else ("false", "true")
            for value in self._over_slices(items, f"{loop}({variable}, {test})"):
                if isinstance(value, EvaluationError):
                    # An error, unless a later item decides.
                    undecided = "(1 / 0 == 0)"
                elif value is (loop == "exists"):
                    return deciding
            return undecided

        passed: list[bool] = []
        for value in self._over_slices(items, f"map({variable}, ({test}) ? true : false)"):
            if isinstance(value, EvaluationError):
                raise value
            passed += value
        places = [place for place, has_passed in enumerate(passed) if has_passed]
        if loop == "exists_one":
            return "true" if len(places) == 1 else "false"
        return bound(items, f"{places}.map(place, value[place])")

    def _over_slices(self, items: str, call: str) -> Iterator[Any]:
        """The value or the error of `call` on each slice of `items`. A slice that takes too many steps is halved."""
        count = self._value(f"size({items} + [])")
        start, length = 0, count
        while start < count:
            if count >= MAX_LOOP_STEPS or not length or not self._slices_left:
                raise TooManySteps
            self._slices_left -= 1
            end = min(start + length, count)
            try:
                value = self._value(f"{items}.slice({start}, {end}).{call}")
            except TooManySteps:
                length //= 2
                continue
            except EvaluationError as error:
                value = error
            yield value
            start = end

    def _value(self, source: str) -> Any:
        return evaluate(compile_expression(source), self._activation)


def _outermost_loops(node: Node) -> Iterator[Node]:
    """The loops that are in no other loop's body, and so read no variable of one."""
    is_loop = node.kind == "method" and node.word in LOOPS
    if is_loop:
        yield node
    for operand in node.operands[:1] if is_loop else node.operands:
        yield from _outermost_loops(operand)
