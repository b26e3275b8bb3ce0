"""Checks a condition against the evidence's types at load. CEL alone would find most mistakes only at run time."""

from dataclasses import dataclass

import cel

from guard.policy.shapes import ANY, BOOLEAN, NULL, NUMBER, STRING, Kind, Shape, list_of
from guard.policy.spelling import nearest, suggestion
from guard.policy.syntax import ConditionError, Node, parse

MAX_DEPTH = 100
MAX_LOOPS = 3

IN_ORDER = "_in_order"
"""CEL walks a map in a random order and stops at an error, so loops over maps get sorted keys from this function."""

_TYPE_NAMES = ("bool", "int", "uint", "double", "string", "bytes", "list", "map", "null_type")
_CONSTANTS = {"true": BOOLEAN, "false": BOOLEAN, "null": NULL, **dict.fromkeys(_TYPE_NAMES, ANY)}
_LOOPS = ("all", "exists", "exists_one", "filter", "map")
_STRING_TESTS = ("contains", "startsWith", "endsWith", "matches")
_CLOCK = ("getFullYear", "getMonth", "getDate", "getDayOfWeek", "getHours", "getMinutes", "getSeconds")
_CONVERSIONS = {
    **dict.fromkeys(("int", "uint", "double"), NUMBER),
    **dict.fromkeys(("type", "timestamp", "duration"), ANY),
    "string": STRING,
}


@dataclass(frozen=True)
class Condition:
    program: cel.Program
    roots: frozenset[str]
    fields: frozenset[str]
    """The name of every field that it reads. Only these are handed to CEL."""
    paths: tuple[tuple[str, ...], ...]
    """The plain paths that it reads, such as ("signals", "injection", "flagged")."""


def compile_condition(source: str, roots: dict[str, Shape]) -> Condition:
    checker = _Checker(roots)
    tree = parse(source)
    shape = checker.shape(tree)
    if shape.kind not in ("boolean", "any"):
        fix = f"Write {tree.text}.flagged." if "flagged" in shape.fields else "Compare it with something."
        raise ConditionError(f"the condition is a {shape.kind}, not true or false. {fix}")
    for end in sorted(checker.unordered, reverse=True):
        source = f"{source[:end]}.{IN_ORDER}(){source[end:]}"
    program = _compile(source)
    # The roots come from the evaluator itself, so rule 1 does not rest on our parser agreeing with it.
    used = frozenset(program.variables()) & roots.keys()
    return Condition(program, frozenset(used), frozenset(checker.fields), tuple(checker.paths))


def _compile(source: str) -> cel.Program:
    try:
        return cel.compile(source)
    except ValueError as error:
        fix = 'Write a pattern as r"...".' if "\\" in source else "See https://cel.dev for the syntax."
        cause = str(error).partition("ERROR: <input>:")[2].partition("\n")[0].partition(" ")[2]
        raise ConditionError(f"not valid CEL ({cause:.100}). {fix}") from None


def _literal(node: Node) -> str | None:
    value = _compile(node.word).execute() if node.kind == "string" else None
    return value if isinstance(value, str) else None


class _Checker:
    """A record can be read field by field and in no other way, so the fields that a condition needs are all known."""

    def __init__(self, roots: dict[str, Shape]) -> None:
        self.roots = roots
        self.loops: list[tuple[str, Shape]] = []
        self.fields: set[str] = set()
        self.paths: list[tuple[str, ...]] = []
        self.unordered: list[int] = []
        self.depth = 0

    def shape(self, node: Node) -> Shape:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ConditionError(f"more than {MAX_DEPTH} operations in a row. Use 'in [...]', or several rules.")
        shape: Shape = getattr(self, f"_{node.kind}")(node)
        self.depth -= 1
        if path := self._path(node):
            self.paths.append(path)
        return shape

    def _path(self, node: Node) -> tuple[str, ...]:
        if node.kind == "name":
            return (node.word,) if node.word in self.roots else ()
        key = node.word if node.kind == "field" else _literal(node.operands[1]) if node.kind == "index" else None
        return (*path, key) if key and (path := self._path(node.operands[0])) else ()

    def _require(self, node: Node, *kinds: Kind) -> Shape:
        shape = self.shape(node)
        if shape.kind not in (*kinds, "any"):
            fix = f" Write {node.text}.flagged." if "flagged" in shape.fields and "boolean" in kinds else ""
            raise ConditionError(f"{node.text} is a {shape.kind}, where a {' or '.join(kinds)} is needed.{fix}")
        return shape

    def _value(self, node: Node) -> Shape:
        shape = self.shape(node)
        if shape.holds_records:
            fix = suggestion("", shape.fields) if shape.kind == "record" else "Use .exists(x, ...) or .size()."
            raise ConditionError(f"{node.text} cannot be used as a whole, only by its fields. {fix}")
        return shape

    def _string(self, node: Node) -> Shape:
        return ANY if _literal(node) is None else STRING

    def _number(self, node: Node) -> Shape:
        return NUMBER

    def _list(self, node: Node) -> Shape:
        return list_of(_either([self._value(item) for item in node.operands]))

    def _map(self, node: Node) -> Shape:
        return Shape("map", item=_either([self._value(item) for item in node.operands][1::2]))

    def _name(self, node: Node) -> Shape:
        known = {**self.roots, **dict(self.loops)}
        if shape := known.get(node.word) or _CONSTANTS.get(node.word):
            return shape
        fix = f"Write {node.word.lower()}." if node.word.lower() in _CONSTANTS else suggestion(node.word, known)
        raise ConditionError(f"unknown name '{node.word}'. {fix} Text needs quotes.")

    def _field(self, node: Node) -> Shape:
        return self._select(node.operands[0], node.word)

    def _select(self, target: Node, name: str) -> Shape:
        shape = self._require(target, "record", "map")
        self.fields.add(name)
        if name in shape.fields:
            return shape.fields[name]
        if shape is self.roots["signals"]:
            _refuse_misspelt_signal(name, shape)
        elif shape.kind == "record":
            raise ConditionError(f"{target.text} has no field '{name}'. {suggestion(name, shape.fields)}")
        if shape is self.roots["signals"].fields["concepts"]:
            fix = suggestion(name, shape.fields)
            raise ConditionError(f"unknown concept '{name}'. {fix} Define a new one under 'concepts'.")
        # Any other check may be one of the user's verifiers, which a policy file does not know.
        if shape is self.roots["checks"] and (match := nearest(name, shape.fields, cutoff=0.85)):
            raise ConditionError(f"unknown check '{name}'. Did you mean '{match}'?")
        return shape.item or ANY

    def _index(self, node: Node) -> Shape:
        target, key = node.operands
        if (name := _literal(key)) is not None:
            return self._select(target, name)
        shape = self._require(target, "list", "map")
        self._require(key, "number", "string", "boolean")
        return shape.item or ANY

    def _operator(self, node: Node) -> Shape:
        operator, operands = node.word, node.operands
        if operator in ("!", "&&", "||"):
            for operand in operands:
                self._require(operand, "boolean")
            return BOOLEAN
        if operator == "?":
            self._require(operands[0], "boolean")
            return _either([self._value(operand) for operand in operands[1:]])
        if operator == "in":
            return self._membership(*operands)
        shapes = [self._value(operand) for operand in operands]
        if len(operands) == 2:
            _compare(operands[0], shapes[0], operands[1], shapes[1])
        return _either(shapes) if operator in "+-*/%" else BOOLEAN

    def _membership(self, item: Node, container: Node) -> Shape:
        shape, within = self._value(item), self.shape(container)
        if within.kind == "string":
            raise ConditionError(f"'in' does not search text. Write {container.text}.contains({item.text}).")
        if within.kind not in ("list", "map", "any"):
            raise ConditionError(f"{container.text} is a {within.kind}, and 'in' needs a list or a map.")
        if within.kind == "list" and within.holds_records:
            raise ConditionError(f"{container.text} is a list of records. Use .exists(x, ...) on their fields.")
        if within.kind == "list":
            for member in container.operands if container.kind == "list" and container.operands else [container]:
                _compare(item, shape, member, within.item or ANY)
        return BOOLEAN

    def _function(self, node: Node) -> Shape:
        name, known = node.word, ("has", "size", *_CONVERSIONS)
        if name not in known:
            fix = f"Write value.{name}(...)." if name in (*_STRING_TESTS, *_LOOPS) else suggestion(name, known)
            raise ConditionError(f"unknown function '{name}'. {'Write size(...).' if name == 'len' else fix}")
        _count(node, 1)
        operand = node.operands[0]
        if name == "has":
            if operand.kind != "field":
                raise ConditionError("has() takes a field, as in has(tool.arguments.cc).")
            self._field(operand)
            return BOOLEAN
        if name == "size":
            self._require(operand, "string", "list", "map")
            return NUMBER
        self._value(operand)
        return _CONVERSIONS[name]

    def _method(self, node: Node) -> Shape:
        name, target = node.word, node.operands[0]
        if name in _LOOPS:
            return self._loop(node)
        if name in _STRING_TESTS:
            _count(node, 1)
            for operand in node.operands:
                self._require(operand, "string")
            if name == "matches" and node.operands[1].kind == "string":
                _check_pattern(node.operands[1])
            return BOOLEAN
        if name not in ("size", *_CLOCK):
            fix = suggestion(name, (*_STRING_TESTS, "size", *_LOOPS))
            if name.lower().startswith(("lower", "upper", "tolower", "toupper")):
                fix = 'To ignore case, write .matches("(?i)...").'
            raise ConditionError(f"unknown function '{name}'. {fix}")
        _count(node, 0)
        if name == "size":
            self._require(target, "string", "list", "map")
        else:
            self._require(target, "any")
        return NUMBER

    def _loop(self, node: Node) -> Shape:
        _count(node, 2)
        target, variable, body = node.operands
        if variable.kind != "name" or variable.word in (*self.roots, *_CONSTANTS):
            raise ConditionError(f"'{variable.text}' cannot be a loop variable. Choose another name, such as x.")
        if len(self.loops) == MAX_LOOPS:
            raise ConditionError(f"more than {MAX_LOOPS} loops inside each other. Use a verifier for this.")
        over = self._require(target, "list", "map")
        if over.kind != "list":
            self.unordered.append(target.end)
        item = (over.item or ANY) if over.kind == "list" else ANY
        self.loops.append((variable.word, item))
        result = self.shape(body) if node.word == "map" else self._require(body, "boolean")
        self.loops.pop()
        return {"map": list_of(result), "filter": list_of(item)}.get(node.word, BOOLEAN)


def _refuse_misspelt_signal(name: str, signals: Shape) -> None:
    """Any other name may be one of the user's own signals, which a policy file does not know."""
    if name.removeprefix("concepts.") in signals.fields["concepts"].fields:
        raise ConditionError(f"'{name}' is a watchlist. Write signals.concepts.{name.removeprefix('concepts.')}.")
    match = nearest(name, signals.fields, cutoff=0.7)
    # `sql_injection` is a name of its own, and no slip of the hand.
    if match and match not in name.split("_"):
        raise ConditionError(f"signals has no field '{name}'. Did you mean '{match}'?")


def _either(shapes: list[Shape]) -> Shape:
    """What is known of a value that may be any of these."""
    return Shape(shapes[0].kind) if len({shape.kind for shape in shapes}) == 1 else ANY


def _count(node: Node, expected: int) -> None:
    given = len(node.operands) - (node.kind == "method")
    if given != expected:
        raise ConditionError(f"{node.word}() takes {expected} argument{'s' * (expected != 1)}, not {given}.")


def _compare(left: Node, left_shape: Shape, right: Node, right_shape: Shape) -> None:
    """Refuse a comparison whose result would be the same for all evidence."""
    kinds = {left_shape.kind, right_shape.kind}
    if len(kinds) == 2 and "any" not in kinds:
        fix = 'Missing text is "", and has(...) tests for other fields.' if "null" in kinds else "Check the quotes."
        raise ConditionError(f"{left.text} is a {left_shape.kind} and {right.text} is a {right_shape.kind}. {fix}")
    for node, shape, other in ((left, left_shape, right), (right, right_shape, left)):
        if shape.choices and (word := _literal(other)) is not None and word not in shape.choices:
            raise ConditionError(f"{node.text} is never '{word}'. {suggestion(word, shape.choices)}")


def _check_pattern(pattern: Node) -> None:
    try:
        _compile(f'"".matches({pattern.word})').execute()
    except RuntimeError as error:
        cause = str(error).rpartition("error: ")[2].strip().rstrip(".")
        raise ConditionError(f"the pattern {pattern.word:.60} is not valid ({cause}). Use RE2 syntax.") from None
