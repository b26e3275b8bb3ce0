"""A CEL condition as a tree. The CEL package evaluates conditions but does not show their structure."""

import json
import re
from dataclasses import dataclass

MAX_LENGTH = 4000
MAX_TOKENS = 1000
MAX_NESTING = 24
LOOPS = ("all", "exists", "exists_one", "filter", "map")
_DATE_GETTERS = ("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear")
GETTERS = (*_DATE_GETTERS, "getHours", "getMinutes", "getSeconds", "getMilliseconds")

_TOKEN = re.compile(
    r"""
      (?P<space>\s+|//[^\n]*)
    | (?P<string>[bB]?(?:[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*')
        | "{3}(?:\\.|[^\\])*?"{3} | '{3}(?:\\.|[^\\])*?'{3} | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'))
    | (?P<number>0x[0-9a-fA-F]+[uU]?|(?:\d*\.)?\d+(?:[eE][+-]?\d+)?[uU]?)
    | (?P<name>[A-Za-z_]\w*)
    | (?P<mark>&&|\|\||[=!<>]=|.)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_BINARY = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_HABITS = {
    **dict.fromkeys(("and", "AND", "&"), "Write '&&'."),
    **dict.fromkeys(("or", "OR", "|"), "Write '||'."),
    **dict.fromkeys(("not", "NOT"), "Write '!(...)'."),
    **dict.fromkeys(("=", "is"), "Write '=='."),
    **dict.fromkeys("\"'", "Close the string. In YAML, ' #' starts a comment unless the whole value is quoted."),
    **dict.fromkeys("“”‘’", "Use straight quotes."),
}


class ConditionError(Exception):
    """What is wrong with a condition, and the fix. The loader adds the file and line."""


@dataclass(frozen=True, eq=False)
class Node:
    """One part of a condition, with the parts inside it."""

    kind: str
    """string, number, name, field, index, function, method, operator, list or map."""
    word: str
    """The name, the operator or the literal."""
    operands: tuple["Node", ...]
    """A field's, index's or method's target comes first."""
    text: str
    """As it was written, with any brackets around it."""
    start: int
    """Where `text` begins in the condition."""


def quoted(text: str) -> str:
    """`text` as a CEL string literal."""
    return json.dumps(text, ensure_ascii=False)


def parse(source: str) -> Node:
    """The tree of a condition. Raises `ConditionError` if its syntax is wrong or it is too large."""
    if len(source) > MAX_LENGTH:
        raise ConditionError(f"the condition is longer than {MAX_LENGTH} characters. Split it into several rules.")
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


def _without_raw_quotes(literal: str) -> str:
    """A raw string as an ordinary one. The interpreter refuses one that ends in a backslash, which CEL allows."""
    if literal[0] not in "rR":
        return literal
    width = 3 if literal[1:].startswith(('"""', "'''")) else 1
    return quoted(literal[1 + width : -width])


class _Parser:
    """Recursive descent over CEL's grammar, with one method for each level of precedence."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = [token for token in _TOKEN.finditer(source) if token.lastgroup != "space"]
        if len(self.tokens) > MAX_TOKENS:
            raise ConditionError(f"the condition has more than {MAX_TOKENS} parts. Split it into several rules.")
        self.position = 0
        self.nesting = 0

    @property
    def next(self) -> str:
        return self.tokens[self.position][0] if self.position < len(self.tokens) else ""

    def accept(self, *words: str) -> str:
        word = self.next if self.next in words else ""
        self.position += bool(word)
        return word

    def unexpected(self, fix: str) -> ConditionError:
        found = f"unexpected '{self.next:.40}'" if self.next else "the condition ends too early"
        return ConditionError(f"{found}. {_HABITS.get(self.next, fix)}")

    def expect(self, word: str) -> None:
        if self.next != word:
            raise self.unexpected(f"Expected '{word}'." if word else "Join conditions with '&&' or '||'.")
        self.position += 1

    def word(self, *kinds: str) -> tuple[str, str]:
        kind = self.tokens[self.position].lastgroup if self.next else None
        if kind not in kinds or self.next in _HABITS:
            raise self.unexpected(f"Expected a {' or '.join(kinds)}.")
        return str(kind), self.accept(self.next)

    def node(self, first: int, kind: str, word: str, *operands: Node) -> Node:
        start = self.tokens[first].start()
        end = self.tokens[self.position - 1].end()
        return Node(kind, word, operands, self.source[start:end], start)

    def expression(self) -> Node:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise ConditionError(f"the condition is nested more than {MAX_NESTING} levels deep. Flatten it.")
        first = self.position
        tree = self.binary(0)
        if self.accept("?"):
            chosen = self.binary(0)
            self.expect(":")
            tree = self.node(first, "operator", "?", tree, chosen, self.expression())
        self.nesting -= 1
        return tree

    def binary(self, level: int) -> Node:
        if level == len(_BINARY):
            return self.unary()
        first = self.position
        tree = self.binary(level + 1)
        while self.next in _BINARY[level]:
            operator = self.accept(self.next)
            tree = self.node(first, "operator", operator, tree, self.binary(level + 1))
        return tree

    def unary(self) -> Node:
        first = self.position
        operator = self.accept("!", "-")
        repeats = 0
        while operator and self.accept(operator):
            repeats += 1
        tree = self.member()
        # Any run of one sign means the same as one or two.
        if repeats % 2:
            tree = self.node(first + 1, "operator", operator, tree)
        return self.node(first, "operator", operator, tree) if operator else tree

    def member(self) -> Node:
        first = self.position
        tree = self.primary()
        while self.next in (".", "["):
            if self.accept(".", "[") == "[":
                key = self.expression()
                self.expect("]")
                tree = self.node(first, "index", "", tree, key)
                continue
            _, name = self.word("name")
            if self.accept("("):
                tree = self.node(first, "method", name, tree, *self.items(")"))
            else:
                tree = self.node(first, "field", name, tree)
        return tree

    def primary(self) -> Node:
        first = self.position
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return self.node(first, inner.kind, inner.word, *inner.operands)
        if self.accept("["):
            return self.node(first, "list", "", *self.items("]"))
        if self.accept("{"):
            return self.node(first, "map", "", *self.items("}"))
        kind, word = self.word("name", "number", "string")
        if kind == "name" and self.accept("("):
            return self.node(first, "function", word, *self.items(")"))
        return self.node(first, kind, _without_raw_quotes(word) if kind == "string" else word)

    def items(self, closing: str) -> list[Node]:
        items = []
        while self.next != closing:
            items.append(self.expression())
            if closing == "}":
                self.expect(":")
                items.append(self.expression())
            if not self.accept(","):
                break
        self.expect(closing)
        return items
