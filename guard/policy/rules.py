"""A policy's own rules: what is refused at load, and how one is applied."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from guard.evidence import Action, RuleMatch
from guard.policy.builtin import RESERVED_NAMES
from guard.policy.condition import CannotEvaluate, Condition, Variables, compile_condition
from guard.policy.document import RuleEntry
from guard.policy.reader import Location, PolicyFile
from guard.policy.shapes import PERSONAL_CHECK_NAMES, root_shapes
from guard.policy.syntax import ConditionError
from guard.policy.tool_names import ToolMention

PROFILE_CONCEPTS = ("manipulation",)
"""The watchlists that every profile carries."""

_FALLIBLE = frozenset({"signals", "refinement"})
_REDACTABLE = ("secrets", *PERSONAL_CHECK_NAMES)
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
    redacts: frozenset[str]
    """The checks whose findings it cuts out of the text. Its match then has the action `allow`."""
    blocked_reply: str

    @property
    def per_call(self) -> bool:
        """Whether it reads `tool`, and so runs once for each call and never affects the text."""
        return "tool" in self.condition.roots

    @property
    def needs_signals(self) -> bool:
        """Whether it reads `signals` or `refinement`."""
        return bool(self.condition.roots & _FALLIBLE)

    def reads_text_of(self, parts: Collection[str], recorded: Collection[str] = ()) -> bool:
        """Whether it reads free text in these fields of the evidence, so that masking there could change its result.

        Args:
            recorded: What was found in that text before it was masked, and will not be sought again: names of
                checks, and `origins`.
        """
        condition = self.condition
        if condition.reads_origins and "origins" not in recorded and ("request" in parts or "response" in parts):
            return True
        personal_checks = condition.names_under("checks").intersection(PERSONAL_CHECK_NAMES)
        if personal_checks.difference(recorded) and "response" in parts:
            return True
        roots = {"response" if root == "tool" else root for root in condition.roots}
        return bool(roots.intersection(parts) and condition.fields & _FREE_TEXT)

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
        require_new_name(file, ("rules", position, "name"), entry.name, rules)
        try:
            rules[entry.name] = _compile(entry, compile_condition(entry.when, roots))
            refuse_misspelt_tools(rules[entry.name].condition.tool_mentions, file.document.tools)
        except ConditionError as error:
            raise file.error(("rules", position, "when"), f"rule '{entry.name}': {error}") from None
    return tuple(rules.values())


def require_new_name(file: PolicyFile, location: Location, name: str, taken: Collection[str]) -> None:
    """Refuse the name of a rule or a limit that is `taken` or built in."""
    if name in taken or name in RESERVED_NAMES:
        owner = "an earlier" if name in taken else "a built-in"
        raise file.error(location, f"'{name}' names {owner} rule. Choose another name.")


def refuse_misspelt_tools(mentions: Iterable[ToolMention], tools: Mapping[str, Action]) -> None:
    """Raise `ConditionError` for a name that is not in `tools` and is spelt almost like one that is."""
    for mention in mentions:
        misspelling = mention.misspelling(tools)
        if misspelling:
            name, listed = misspelling
            raise ConditionError(
                f"the tool '{name}' is not listed. Did you mean '{listed}'? "
                f"If it is another tool, add '{name}: {tools.get('*', 'hold')}' under 'tools'."
            )


def _compile(entry: RuleEntry, condition: Condition) -> Rule:
    fallible = condition.roots & _FALLIBLE
    if entry.action in ("block", "redact") and fallible:
        raise ConditionError(
            f"a {entry.action} rule cannot read {min(fallible)}, because a signal can be wrong. Use 'action: hold'."
        )
    if entry.blocked_reply and (entry.action != "block" or "tool" in condition.roots):
        raise ConditionError("only a rule that blocks the text can have a 'blocked_reply'. Use 'reason'.")
    reason = entry.reason.strip()
    if entry.action != "redact":
        reason = reason or f"The condition of rule '{entry.name}' is met."
        match = RuleMatch(name=entry.name, action=entry.action, reason=reason)
        return Rule(match, entry.when, condition, frozenset(), entry.blocked_reply.strip())

    redacts = condition.names_under("checks").intersection(_REDACTABLE)
    if "tool" in condition.roots:
        raise ConditionError("a redact rule cannot read tool, because a call is never changed. Use 'action: hold'.")
    if not redacts:
        raise ConditionError(f"a redact rule cuts out what its checks found. Read one of: {', '.join(_REDACTABLE)}.")
    match = RuleMatch(name=entry.name, action="allow", reason=reason or "Part of the text was redacted.")
    return Rule(match, entry.when, condition, redacts, "")
