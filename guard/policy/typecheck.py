"""Checks a condition against the evidence's types at load. CEL alone would find most mistakes only at run time."""

from dataclasses import replace

from guard.policy.interpreter import EvaluationError, compile_expression, evaluate, literal_text
from guard.policy.shapes import ANY, BOOLEAN, NULL, NUMBER, STRING, TIME, TYPE, Kind, Shape, either, list_of
from guard.policy.spelling import nearest, suggestion
from guard.policy.syntax import GETTERS, LOOPS, ConditionError, Node, quoted
from guard.policy.tool_names import ToolMention

MAX_DEPTH = 100
MAX_LOOPS = 3

_TYPE_NAMES = ("bool", "int", "uint", "double", "string", "bytes", "list", "map", "null_type", "type")
_CONSTANTS = {"true": BOOLEAN, "false": BOOLEAN, "null": NULL, **dict.fromkeys(_TYPE_NAMES, TYPE)}
_TIME_TYPES = ("google.protobuf.Timestamp", "google.protobuf.Duration")
_STRING_TESTS = ("contains", "startsWith", "endsWith", "matches")
_CONVERSIONS = {
    **dict.fromkeys(("int", "uint", "double"), NUMBER),
    **dict.fromkeys(("timestamp", "duration"), TIME),
    **{"string": STRING, "bool": BOOLEAN, "bytes": ANY, "dyn": ANY, "type": TYPE},
}
_TIME_FORMS = {
    "timestamp": ("timestamp(_rfc3339({}))", '"2026-03-14T09:30:00Z"'),
    "duration": ("duration({})", '"1h30m", with h, m, s, ms, us or ns'),
}


class TypeChecker:
    """Finds the shape of each part of one condition, and notes what the condition reads.

    A record can be read field by field and in no other way, so the fields that a condition needs are all known.
    """

    def __init__(self, roots: dict[str, Shape]) -> None:
        self.shapes: dict[Node, Shape] = {}
        self.fields: set[str] = set()
        self.paths: list[tuple[str, ...]] = []
        self.tool_mentions: list[ToolMention] = []
        self._roots = roots
        self._loops: list[tuple[str, Shape]] = []
        self._depth = 0

    def shape(self, node: Node) -> Shape:
        """What is known of the node's value. Raises `ConditionError` for a mistake in it."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ConditionError(f"more than {MAX_DEPTH} operations in a row. Use 'in [...]', or several rules.")
        self.shapes[node] = getattr(self, f"_{node.kind}")(node)
        self._depth -= 1
        path = self._path(node)
        if path:
            self.paths.append(path)
        return self.shapes[node]

    def _path(self, node: Node) -> tuple[str, ...]:
        if node.kind == "name":
            return (node.word,) if node.word in self._roots else ()
        if node.kind not in ("field", "index"):
            return ()
        key = node.word if node.kind == "field" else literal_text(node.operands[1])
        parent = self._path(node.operands[0])
        return (*parent, key) if parent and key else ()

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
        text = literal_text(node)
        return ANY if text is None else Shape("string", literals=(text,))

    def _number(self, node: Node) -> Shape:
        return NUMBER

    def _list(self, node: Node) -> Shape:
        return list_of(either([self._value(item) for item in node.operands]))

    def _map(self, node: Node) -> Shape:
        shapes = [self._value(item) for item in node.operands]
        keys, values = either(shapes[::2]), either(shapes[1::2])
        return Shape("map", item=values, untyped=keys.untyped or values.untyped, literals=keys.literals)

    def _name(self, node: Node) -> Shape:
        known = {**self._roots, **dict(self._loops)}
        shape = known.get(node.word) or _CONSTANTS.get(node.word)
        if shape:
            return shape
        fix = f"Write {node.word.lower()}." if node.word.lower() in _CONSTANTS else suggestion(node.word, known)
        raise ConditionError(f"unknown name '{node.word}'. {fix} Text needs quotes.")

    def _field(self, node: Node) -> Shape:
        return TYPE if node.text in _TIME_TYPES else self._select(node.operands[0], node.word)

    def _select(self, target: Node, name: str) -> Shape:
        shape = self._require(target, "record", "map")
        self.fields.add(name)
        if name in shape.fields:
            return shape.fields[name]
        if shape is self._roots["signals"]:
            _refuse_misspelt_signal(name, shape)
        elif shape.kind == "record":
            raise ConditionError(f"{target.text} has no field '{name}'. {suggestion(name, shape.fields)}")
        elif shape is self._roots["signals"].fields["concepts"]:
            fix = suggestion(name, shape.fields)
            raise ConditionError(f"unknown concept '{name}'. {fix} Define a new one under 'concepts'.")
        elif shape is self._roots["checks"]:
            # Any other check may be one of the user's verifiers, which a policy file does not know.
            match = nearest(name, shape.fields, cutoff=0.85)
            if match:
                raise ConditionError(f"unknown check '{name}'. Did you mean '{match}'?")
        return shape.member

    def _index(self, node: Node) -> Shape:
        target, key = node.operands
        name = literal_text(key)
        if name is not None:
            return self._select(target, name)
        shape = self._require(target, "list", "map")
        self._note_tools(self._require(key, "number", "string", "boolean"), shape)
        return shape.member

    def _operator(self, node: Node) -> Shape:
        operator, operands = node.word, node.operands
        if operator in ("!", "&&", "||"):
            for operand in operands:
                self._require(operand, "boolean")
            return BOOLEAN
        if operator == "?":
            self._require(operands[0], "boolean")
            return either([self._value(operand) for operand in operands[1:]])
        if operator == "in":
            return self._membership(*operands)
        shapes = [self._value(operand) for operand in operands]
        if len(operands) == 2:
            _require_same_kind(operands[0], shapes[0], operands[1], shapes[1])
        if operator in ("==", "!="):
            _require_possible(operands[0], shapes[0], operands[1])
            _require_possible(operands[1], shapes[1], operands[0])
            self._note_tools(shapes[0], shapes[1])
        if operator not in ("+", "-", "*", "/", "%"):
            return BOOLEAN
        result = either(shapes)
        if result.kind == "list":
            return result
        is_constant_text = result.kind == "string" and all(len(shape.literals) == 1 for shape in shapes)
        literals = ("".join(result.literals),) if is_constant_text else ()
        return Shape(result.kind, untyped=result.untyped, literals=literals)

    def _membership(self, item: Node, container: Node) -> Shape:
        shape, within = self._value(item), self.shape(container)
        if within.kind == "string":
            raise ConditionError(f"'in' does not search text. Write {container.text}.contains({item.text}).")
        if within.kind not in ("list", "map", "any"):
            raise ConditionError(f"{container.text} is a {within.kind}, and 'in' needs a list or a map.")
        if within.kind == "list" and within.holds_records:
            raise ConditionError(f"{container.text} is a list of records. Use .exists(x, ...) on their fields.")
        if within.kind == "list":
            written = container.operands if container.kind == "list" else ()
            for member in written or [container]:
                _require_same_kind(item, shape, member, within.member)
                _require_possible(item, shape, member)
                _require_possible(member, within.member, item)
        self._note_tools(shape, within)
        return BOOLEAN

    def _note_tools(self, one: Shape, other: Shape, test: str = "==") -> None:
        for name, written in ((one, other), (other, one)):
            if name.names_tool:
                self.tool_mentions += [ToolMention(text, test) for text in written.literals]

    def _function(self, node: Node) -> Shape:
        name, known = node.word, ("has", "size", *_CONVERSIONS)
        if name == "matches" and len(node.operands) == 2:
            return self._string_test(node)
        if name not in known:
            fix = f"Write value.{name}(...)." if name in (*_STRING_TESTS, *LOOPS) else suggestion(name, known)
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
        shape = self._value(operand)
        if name in _TIME_FORMS and operand.kind == "string":
            expression, form = _TIME_FORMS[name]
            _try(expression.format(operand.word), f"the {name} {operand.word:.60}", f"Write it as {form}.")
        return replace(either([shape]), kind="any") if name == "dyn" else _CONVERSIONS[name]

    def _method(self, node: Node) -> Shape:
        name, target = node.word, node.operands[0]
        if name in LOOPS:
            return self._loop(node)
        if name in _STRING_TESTS:
            _count(node, 1)
            return self._string_test(node)
        if name in GETTERS:
            return self._getter(node)
        if name != "size":
            fix = suggestion(name, GETTERS if name.startswith("get") else (*_STRING_TESTS, "size", *LOOPS))
            if name.lower().startswith(("lower", "upper", "tolower", "toupper")):
                fix = 'To ignore case, write .matches("(?i)...").'
            raise ConditionError(f"unknown function '{name}'. {fix}")
        _count(node, 0)
        self._require(target, "string", "list", "map")
        return NUMBER

    def _string_test(self, node: Node) -> Shape:
        text, sought = (self._require(operand, "string") for operand in node.operands)
        if node.word == "matches":
            for pattern in sought.literals:
                _try(f'"".matches({quoted(pattern)})', f"the pattern {pattern!r:.60}", "Use RE2 syntax.")
        if text.names_tool:
            self._note_tools(text, sought, node.word)
        return BOOLEAN

    def _getter(self, node: Node) -> Shape:
        _count(node, 0, 1)
        self._require(node.operands[0], "time")
        for operand in node.operands[1:]:
            for zone in self._require(operand, "string").literals:
                fix = 'Write it as "Europe/Paris" or "+01:00".'
                _try(f"timestamp(0).getHours(_time_zone({quoted(zone)}))", f"the time zone {zone!r:.60}", fix)
        return NUMBER

    def _loop(self, node: Node) -> Shape:
        _count(node, *((2, 3) if node.word == "map" else (2,)))
        target, variable, *tests, body = node.operands
        is_taken = variable.word in (*self._roots, *_CONSTANTS) and variable.word != "type"
        if variable.kind != "name" or is_taken:
            raise ConditionError(f"'{variable.text}' cannot be a loop variable. Choose another name, such as x.")
        if len(self._loops) == MAX_LOOPS:
            raise ConditionError(f"more than {MAX_LOOPS} loops inside each other. Use a verifier for this.")
        over = self._require(target, "list", "map")
        item = over.member if over.kind == "list" else replace(either([over]), kind="any")
        self._loops.append((variable.word, item))
        for test in tests:
            self._require(test, "boolean")
        result = self.shape(body) if node.word == "map" else self._require(body, "boolean")
        self._loops.pop()
        return {"map": list_of(result), "filter": list_of(item)}.get(node.word, BOOLEAN)


def _refuse_misspelt_signal(name: str, signals: Shape) -> None:
    """Any other name may be one of the user's own signals, which a policy file does not know."""
    watchlist = name.removeprefix("concepts.")
    if watchlist in signals.fields["concepts"].fields or watchlist != name:
        raise ConditionError(f"'{watchlist}' is a watchlist. Write signals.concepts.{watchlist}.")
    match = nearest(name, signals.fields, cutoff=0.7)
    # `sql_injection` is a name of its own, and no slip of the hand.
    if match and match not in name.split("_"):
        raise ConditionError(f"signals has no field '{name}'. Did you mean '{match}'?")


def _count(node: Node, *allowed: int) -> None:
    given = len(node.operands) - (node.kind == "method")
    if given not in allowed:
        plural = "s" * (allowed != (1,))
        raise ConditionError(f"{node.word}() takes {' or '.join(map(str, allowed))} argument{plural}, not {given}.")


def _require_same_kind(left: Node, left_shape: Shape, right: Node, right_shape: Shape) -> None:
    """Refuse a comparison whose result would be the same for all evidence."""
    kinds = {left_shape.kind, right_shape.kind}
    if len(kinds) == 2 and "any" not in kinds:
        fix = 'Missing text is "", and has(...) tests for other fields.' if "null" in kinds else "Check the quotes."
        raise ConditionError(f"{left.text} is a {left_shape.kind} and {right.text} is a {right_shape.kind}. {fix}")


def _require_possible(node: Node, shape: Shape, other: Node) -> None:
    word = literal_text(other)
    if shape.choices and word is not None and word not in shape.choices:
        raise ConditionError(f"{node.text} is never '{word}'. {suggestion(word, shape.choices)}")


def _try(expression: str, what: str, fix: str) -> None:
    """Refuse a literal that would fail on every evaluation."""
    try:
        evaluate(compile_expression(expression))
    except EvaluationError as error:
        cause = " ".join(str(error).partition(": ")[2].split())
        raise ConditionError(f"{what} is not valid ({cause:.100}). {fix}") from None
