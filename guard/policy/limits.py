"""A policy's limits: what one call adds to each, and whether that is too much. The counts are kept elsewhere."""

import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from decimal import MAX_PREC, Context, Decimal
from typing import Any, NamedTuple

from guard.evidence import RuleMatch
from guard.policy.condition import CannotEvaluate, Condition, Variables, compile_condition
from guard.policy.document import CONVERSATION, LimitEntry, duration
from guard.policy.reader import PolicyFile
from guard.policy.rules import refuse_misspelt_tools, require_new_name
from guard.policy.shapes import Kind, root_shapes
from guard.policy.syntax import ConditionError
from guard.policy.tool_names import ToolMention

_EXACT = Context(prec=MAX_PREC)
_READABLE = frozenset({"request", "response", "tool"})


class Tally(NamedTuple):
    """Some calls, and the exact sum of their amounts."""

    calls: int = 0
    total: Decimal = Decimal(0)

    def plus(self, amount: Decimal, calls: int = 1) -> "Tally":
        """This tally with more calls, each of this amount."""
        return Tally(self.calls + calls, _EXACT.fma(amount, calls, self.total))


@dataclass(frozen=True)
class Limit:
    """One entry under `limits`, compiled."""

    match: RuleMatch
    """What a decision records for a call that would pass it."""
    tools: frozenset[str]
    key: Condition
    is_per_conversation: bool
    window: timedelta | None
    calls: int | None
    amount: Condition | None
    at_most: Decimal | None
    summary: str
    """What it allows, in words."""

    @property
    def conditions(self) -> list[Condition]:
        """The expressions that it evaluates."""
        return [self.key, self.amount] if self.amount else [self.key]

    def covers(self, tool: str) -> bool:
        """Whether it counts the calls of this tool."""
        return tool in self.tools or "*" in self.tools

    def use_by(self, variables: Variables) -> "LimitUse":
        """What the call in `variables` would add."""
        key = _key_text(_value(self.key, variables))
        amount = _decimal(_value(self.amount, variables)) if self.amount else Decimal(0)
        problem = ""
        if key is None:
            problem = "it has no conversation id" if self.is_per_conversation else "its key ('per') has no value"
        elif amount is None:
            problem = "its amount is missing, negative or no number"
        return LimitUse(self, key, amount or Decimal(0), problem)


@dataclass(frozen=True)
class LimitUse:
    """What one call adds to one limit."""

    limit: Limit
    key: str | None
    """None if the call has none, so that it cannot be counted."""
    amount: Decimal
    problem: str
    """Why the limit cannot be applied to the call, if it cannot."""

    def apply(self, counted: Tally) -> RuleMatch | None:
        """The limit's match if this call, after those that are `counted`, would pass it. A problem holds the call."""
        limit, tally = self.limit, counted.plus(self.amount)
        too_many = limit.calls is not None and tally.calls > limit.calls
        too_much = limit.at_most is not None and tally.total > limit.at_most
        is_passed = self.key is not None and (too_many or too_much)
        if self.problem and not (is_passed and limit.match.action == "block"):
            reason = f"The call cannot be counted against this limit: {self.problem}."
            return RuleMatch(name=limit.match.name, action="hold", reason=reason)
        return limit.match if is_passed else None


def compile_limits(file: PolicyFile, rule_names: Collection[str]) -> tuple[Limit, ...]:
    """The file's limits. Raises `PolicyError`, with the line, for the first mistake in one."""
    limits: dict[str, Limit] = {}
    for position, entry in enumerate(file.document.limits):
        require_new_name(file, ("limits", position, "name"), entry.name, [*rule_names, *limits])
        limits[entry.name] = _compile(file, position, entry)
    return tuple(limits.values())


def _compile(file: PolicyFile, position: int, entry: LimitEntry) -> Limit:
    def expression(source: str, kinds: tuple[Kind, ...], *keys: str) -> Condition:
        try:
            compiled = compile_condition(source, root_shapes(()), kinds)
            if not compiled.roots <= _READABLE:
                raise ConditionError(f"it cannot read {min(compiled.roots - _READABLE)}. Use request or tool.")
            refuse_misspelt_tools(compiled.tool_mentions, file.document.tools)
        except ConditionError as error:
            raise file.error(("limits", position, *keys), f"limit '{entry.name}': {error}") from None
        return compiled

    try:
        for name in entry.tool:
            if name != "*" and re.search("[*,]", name):
                raise ConditionError(f"'{name}' is not one tool. Write a list, such as [a, b].")
        refuse_misspelt_tools([ToolMention(name) for name in entry.tool], file.document.tools)
        if entry.calls is None and entry.total is None:
            raise ConditionError("it limits nothing. Add 'calls', 'total' or both.")
    except ConditionError as error:
        raise file.error(("limits", position, "tool"), f"limit '{entry.name}': {error}") from None

    total, summary = entry.total, _summary(entry)
    reason = entry.reason.strip() or f"The call would pass the limit of {summary}."
    return Limit(
        match=RuleMatch(name=entry.name, action=entry.action, reason=reason),
        tools=frozenset(entry.tool),
        key=expression(entry.per, ("string", "number", "list"), "per"),
        is_per_conversation=entry.per == CONVERSATION,
        window=duration(entry.within) if entry.within else None,
        calls=entry.calls,
        amount=expression(total.of, ("number",), "total", "of") if total else None,
        at_most=_decimal(total.at_most) if total else None,
        summary=summary,
    )


def _summary(entry: LimitEntry) -> str:
    amounts = []
    if entry.calls is not None:
        amounts.append("1 call" if entry.calls == 1 else f"{entry.calls:,} calls")
    if entry.total is not None:
        amounts.append(f"a total of {entry.total.at_most:,}")
    scope = "in one conversation" if entry.per == CONVERSATION else f"for each {entry.per.strip()}"
    return f"{' or '.join(amounts)} {scope}" + (f" within {entry.within}" if entry.within else "")


def _value(expression: Condition, variables: Variables) -> Any:
    try:
        return expression.value(variables)
    except CannotEvaluate:
        return None


def _decimal(value: Any) -> Decimal | None:
    """A number as it was written, so that 0.1 and 0.2 make 0.3. None for anything that is no amount."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        return None
    return Decimal(repr(abs(value)))


def _key_text(value: Any) -> str | None:
    """A key as text. The model chooses the types of arguments, so 7, 7.0 and "7" are one key."""
    if isinstance(value, list):
        parts = [_key_text(item) for item in value]
        return json.dumps(parts) if parts and all(parts) else None
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return repr(value).removesuffix(".0")
