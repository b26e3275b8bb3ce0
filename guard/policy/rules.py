"""A policy's own rules: what is refused at load, and how one is applied."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from guard.evidence import Action, RuleMatch
from guard.policy.builtin import RESERVED_NAMES
from guard.policy.condition import CannotEvaluate, Condition, Variables, compile_condition
from guard.policy.reader import PolicyFile
from guard.policy.shapes import root_shapes
from guard.policy.syntax import ConditionError

PROFILE_CONCEPTS = ("manipulation",)
"""The watchlists that every profile carries."""

_FALLIBLE = frozenset({"signals", "refinement"})
_FREE_TEXT = frozenset(
    {"text", "reasoning", "raw", "content", "original", "reason", "malformed"}
    | {"arguments", "metadata", "conversation_id", "description", "parameters", "data"}
)


@dataclass(frozen=True)
class Rule:
    """One entry under `rules`, compiled."""

    match: RuleMatch
    """What a decision records when the condition is true."""
    when: str
    """The condition as it was written."""
    condition: Condition

    @property
    def per_call(self) -> bool:
        """Whether it reads `tool`, and so runs once for each call and never affects the text."""
        return "tool" in self.condition.roots

    @property
    def needs_signals(self) -> bool:
        """Whether it reads `signals` or `refinement`."""
        return bool(self.condition.roots & _FALLIBLE)

    @property
    def reads_origins(self) -> bool:
        """Whether it reads `tool.values` or `response.values`."""
        return not {("tool", "values"), ("response", "values")}.isdisjoint(self.condition.paths)

    def reads_text_of(self, parts: Iterable[str]) -> bool:
        """Whether it reads free text in these fields of the evidence, so that masking there could change its result."""
        roots = {"response" if root == "tool" else root for root in self.condition.roots}
        if self.reads_origins and not {"request", "response"}.isdisjoint(parts):
            return True
        return bool(roots.intersection(parts) and self.condition.fields & _FREE_TEXT)

    def apply(self, variables: Variables) -> RuleMatch | None:
        """The rule's match, or None. A rule that cannot be evaluated asks a person: it neither passes nor blocks."""
        try:
            return self.match if self.condition.is_met(variables) else None
        except CannotEvaluate as cause:
            action: Action = "review" if self.match.action == "review" else "hold"
            return RuleMatch(name=self.match.name, action=action, reason=f"The rule could not be evaluated: {cause}.")


def compile_rules(file: PolicyFile) -> tuple[Rule, ...]:
    """The file's rules. Raises `PolicyError`, with the line, for the first mistake in one."""
    roots = root_shapes([*file.document.concepts, *PROFILE_CONCEPTS])
    rules: dict[str, Rule] = {}
    for position, entry in enumerate(file.document.rules):
        if entry.name in rules or entry.name in RESERVED_NAMES:
            owner = "an earlier" if entry.name in rules else "a built-in"
            raise file.error(("rules", position, "name"), f"'{entry.name}' names {owner} rule. Choose another name.")
        try:
            condition = compile_condition(entry.when, roots)
            _refuse_blocking_on_signals(condition, entry.action)
            _refuse_misspelt_tools(condition, file.document.tools)
        except ConditionError as error:
            raise file.error(("rules", position, "when"), f"rule '{entry.name}': {error}") from None
        reason = entry.reason.strip() or f"The condition of rule '{entry.name}' is met."
        rules[entry.name] = Rule(RuleMatch(name=entry.name, action=entry.action, reason=reason), entry.when, condition)
    return tuple(rules.values())


def _refuse_blocking_on_signals(condition: Condition, action: Action) -> None:
    fallible = condition.roots & _FALLIBLE
    if action == "block" and fallible:
        raise ConditionError(
            f"a block rule cannot read {min(fallible)}, because a signal can be wrong. Use 'action: hold'."
        )


def _refuse_misspelt_tools(condition: Condition, tools: Mapping[str, Action]) -> None:
    for mention in condition.tool_mentions:
        misspelling = mention.misspelling(tools)
        if misspelling:
            name, listed = misspelling
            raise ConditionError(
                f"the tool '{name}' is not listed. Did you mean '{listed}'? "
                f"If it is another tool, add '{name}: {tools.get('*', 'hold')}' under 'tools'."
            )
