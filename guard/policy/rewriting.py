"""From a condition as its author wrote it to the source that the interpreter runs.

- Comparisons of arguments and metadata fail on a wrong type. See `equality.py`.
- Where CEL leaves a choice, loops take a map's keys in order, and `string` writes a double without an exponent.
- Timestamps and time zones are held to the specification's forms, which the interpreter reads loosely.
"""

from collections.abc import Iterator, Mapping

from guard.policy.shapes import ANY, Shape
from guard.policy.syntax import GETTERS, LOOPS, Node

_CHAINED = {"||": "==", "&&": "!="}
"""Chains of comparisons that say the same as `x in [...]` and `!(x in [...])`."""


class Rewriter:
    """Writes the source to run for a tree, given the shape that the type check found for each of its nodes."""

    def __init__(self, shapes: Mapping[Node, Shape]) -> None:
        self.shapes = shapes
        self.alternatives: dict[Node, list[str]] = {}
        """For a comparison in a chain, the literals that the chain compares the same value with."""

    def source(self, node: Node) -> str:
        """The source for a node and all under it."""
        if node.kind == "string":
            return node.word
        is_operator = node.kind == "operator"
        if is_operator and node.word in _CHAINED:
            self._note_alternatives(node)
        sources = [self.source(operand) for operand in node.operands]
        shapes = [self.shapes.get(operand, ANY) for operand in node.operands]

        if is_operator and node.word in ("==", "!=", "in") and _could_be_mistyped(shapes):
            return self._comparison(node, sources, shapes)
        if node.kind == "function" and node.word == "string" and shapes[0].kind in ("number", "any"):
            return bound(sources[0], "type(value) == double ? _decimal(value) : string(value)")
        if is_operator and node.word == "!" and node.operands[0].word == "!":
            # The interpreter drops `!!`, and with it the test that the operand is true or false.
            return f"(!({sources[0]}))"
        if node.kind == "function" and node.word == "timestamp":
            return bound(sources[0], "timestamp(type(value) == string ? _rfc3339(value) : value)")
        if node.kind == "method" and node.word in GETTERS:
            sources[1:] = [f"_time_zone({zone})" for zone in sources[1:]]
        if node.kind == "method" and node.word in LOOPS:
            if shapes[0].kind != "list":
                # CEL leaves the order of keys open, and a decision must come out the same on replay.
                sources[0] = bound(sources[0], "type(value) == map ? _sorted_keys(value) : value")
            return self.loop(node, sources)
        return _spliced(node, sources)

    def loop(self, node: Node, sources: list[str]) -> str:
        """The source for a loop, from those of its list, its variable and its body."""
        return _spliced(node, sources)

    def _comparison(self, node: Node, sources: list[str], shapes: list[Shape]) -> str:
        if node.word == "in":
            function = "_is_in_data" if shapes[1].untyped else "_is_in_choices"
            return f"{function}([{', '.join(sources)}])"
        value_first = sources if shapes[0].untyped else sources[::-1]
        operands = [*value_first, *self.alternatives.get(node, ())]
        call = f"_equals([{', '.join(operands)}])"
        return call if node.word == "==" else f"(!{call})"

    def _note_alternatives(self, chain: Node) -> None:
        by_value: dict[str, dict[str, str]] = {}
        comparisons = []
        for link in _links(chain, chain.word):
            if link.kind == "operator" and link.word == _CHAINED[chain.word] and link not in self.alternatives:
                value, literal = sorted(link.operands, key=_is_literal)
                if _is_literal(literal):
                    # One literal of each type is enough.
                    by_value.setdefault(value.text, {})[self.shapes[literal].kind] = literal.word
                    comparisons.append((link, value.text))
        for link, value_text in comparisons:
            self.alternatives[link] = list(by_value[value_text].values())


def _could_be_mistyped(shapes: list[Shape]) -> bool:
    """A comparison with `null` asks about the type itself, so no type is wrong for it."""
    return any(shape.untyped for shape in shapes) and all(shape.kind != "null" for shape in shapes)


def _is_literal(node: Node) -> bool:
    return node.kind in ("string", "number") or (node.kind == "name" and node.word in ("true", "false"))


def _links(node: Node, operator: str) -> Iterator[Node]:
    if node.kind == "operator" and node.word == operator:
        for operand in node.operands:
            yield from _links(operand, operator)
    else:
        yield node


def bound(value: str, expression: str) -> str:
    """`expression` with the name `value` bound. CEL has no `let`, and a copy for each use would multiply the work."""
    return f"[{value}].map(value, {expression})[0]"


def _spliced(node: Node, sources: list[str]) -> str:
    """The node's own text, with new source in the place of each operand."""
    pieces, position = [], 0
    for operand, source in zip(node.operands, sources, strict=True):
        start = operand.start - node.start
        pieces += [node.text[position:start], source]
        position = start + len(operand.text)
    return "".join([*pieces, node.text[position:]])
