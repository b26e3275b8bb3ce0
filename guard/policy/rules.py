"""A policy's own rules: what is refused at load, and how one is applied."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cel

from guard.evidence import RuleMatch
from guard.policy.builtin import RESERVED_NAMES
from guard.policy.condition import Condition, compile_condition
from guard.policy.reader import PolicyFile
from guard.policy.shapes import root_shapes
from guard.policy.syntax import ConditionError

PROFILE_CONCEPTS = ("manipulation",)
"""The watchlists that every profile carries."""

_FALLIBLE = frozenset({"signals", "refinement"})
_FREE_TEXT = frozenset(
    {"text", "raw", "content", "arguments", "metadata", "conversation_id", "description", "parameters", "original"}
)


@dataclass(frozen=True)
class Rule:
    match: RuleMatch
    """What a decision records when the condition is true."""
    when: str
    condition: Condition

    @property
    def per_call(self) -> bool:
        return "tool" in self.condition.roots

    @property
    def needs_signals(self) -> bool:
        return bool(self.condition.roots & _FALLIBLE)

    def reads_text_of(self, parts: Iterable[str]) -> bool:
        """Whether it reads free text in these fields of the evidence, so that masking there could change its result."""
        roots = {"response" if root == "tool" else root for root in self.condition.roots}
        return bool(roots.intersection(parts) and self.condition.fields & _FREE_TEXT)

    def apply(self, context: cel.Context, values: dict[str, Any]) -> RuleMatch | None:
        """`false && error` is false and `true || error` is true: no value of the missing part could change them."""
        try:
            result = self.condition.program.execute(context)
        except Exception:  # CEL raises many types, and their messages can quote text that is to be withheld.
            result = None
        if isinstance(result, bool):
            return self.match if result else None
        return RuleMatch(
            name=self.match.name,
            action="review" if self.match.action == "review" else "hold",
            reason=f"The rule could not be evaluated: {self._obstacle(values)}.",
        )

    def _obstacle(self, values: dict[str, Any]) -> str:
        for path in self.condition.paths:
            value: Any = values
            for key in path:
                if not isinstance(value, dict) or key not in value:
                    return f"{'.'.join(path)} has no value"
                value = value[key]
        return "a value is missing or has the wrong type"


def compile_rules(file: PolicyFile) -> tuple[Rule, ...]:
    roots = root_shapes([*file.document.concepts, *PROFILE_CONCEPTS])
    rules: dict[str, Rule] = {}
    for position, entry in enumerate(file.document.rules):
        if entry.name in rules or entry.name in RESERVED_NAMES:
            owner = "an earlier" if entry.name in rules else "a built-in"
            raise file.error(("rules", position, "name"), f"'{entry.name}' names {owner} rule. Choose another name.")
        try:
            condition = compile_condition(entry.when, roots)
            if entry.action == "block" and (fallible := condition.roots & _FALLIBLE):
                raise ConditionError(
                    f"a block rule cannot read {min(fallible)}, because a signal can be wrong. Use 'action: hold'."
                )
        except ConditionError as error:
            raise file.error(("rules", position, "when"), f"rule '{entry.name}': {error}") from None
        reason = entry.reason.strip() or f"The condition of rule '{entry.name}' is met."
        rules[entry.name] = Rule(RuleMatch(name=entry.name, action=entry.action, reason=reason), entry.when, condition)
    return tuple(rules.values())
