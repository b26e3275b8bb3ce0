"""A loaded policy, and the decision that it makes."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

from guard import locations
from guard.errors import PolicyError
from guard.evidence import (
    ACTIONS,
    CONCEPT_PREFIX,
    Action,
    CallDecision,
    Decision,
    Evidence,
    Role,
    RuleMatch,
    Signals,
    ToolResult,
)
from guard.forks import no_fork
from guard.policy import builtin
from guard.policy.condition import Variables
from guard.policy.limits import LimitUse, compile_limits
from guard.policy.reader import PolicyFile, read_text
from guard.policy.rules import PROFILE_CONCEPTS, Rule, compile_rules
from guard.policy.shapes import BUILT_IN_CHECKS, PERSONAL_CHECK_NAMES
from guard.policy.spelling import suggestion
from guard.policy.view import View

_SIGNALS_OPTIONAL = ("default", "support-agent")
"""The ready policies that do their job without signals too."""


class Policy:
    """The rules that turn evidence into a decision.

    Make one with `load` or `from_text`. It does not change afterwards, and threads can share it.
    """

    def __init__(self, text: str, origin: str, path: Path | None = None) -> None:
        self._file = PolicyFile(text, origin)
        document = self._file.document
        self.text = text
        """All that a decision depends on besides the evidence: `from_text(text)` decides alike."""
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        self.origin = origin
        self.path = path
        self.concepts = document.concepts
        self.untrusted: frozenset[Role] = frozenset(("tool", *document.untrusted))
        self.tools = document.tools
        self.unlisted: Action = self.tools.get("*", "hold")
        self.sample = document.sample
        self.refine = document.refine
        self.examples = document.examples
        self.rules = compile_rules(self._file)
        self.limits = compile_limits(self._file, [rule.match.name for rule in self.rules])
        self._answer_rules = [rule for rule in self.rules if not rule.per_call and not rule.redacts]
        self._redact_rules = [rule for rule in self.rules if rule.redacts]
        self._call_rules = [rule for rule in self.rules if rule.per_call]
        withholding = (rule.match.name for rule in self.rules if not rule.per_call and rule.match.action != "review")
        self.buffered_by = next(withholding, builtin.REFINED.name if self.refine else None)
        """The first rule that can withhold or replace text, and so makes a stream wait for the decision."""
        self.redactable = frozenset(check for rule in self.rules for check in rule.redacts)
        """The checks whose findings a rule may cut out of the text."""
        self.personal_checks = self._names_read("checks").intersection(PERSONAL_CHECK_NAMES)
        """The checks for personal data that the rules read. No others are run."""
        self.verifiers = self._names_read("checks").difference(BUILT_IN_CHECKS, PERSONAL_CHECK_NAMES)
        """The user's own checks that the rules read."""
        self.extra_signals = self._names_read("signals").difference(Signals.model_fields)
        """The user's own signals that the rules read."""
        self._expected_signals = [*(CONCEPT_PREFIX + name for name in self.concepts), *sorted(self.extra_signals)]
        conditions = [rule.condition for rule in self.rules]
        conditions += [condition for limit in self.limits for condition in limit.conditions]
        fields = frozenset(field for condition in conditions for field in condition.fields)
        paths = {path for condition in conditions for path in condition.paths}
        self.reads_results = ("request", "results") in paths
        """Whether `decide` needs the tool results as data."""
        self._view = View(fields, paths, self.untrusted, self._expected_signals)
        self._check_examples()

    @classmethod
    def load(cls, source: "str | Path | Policy | None" = None, *, signals: bool = True) -> "Policy":
        """Read and check a policy. Raises `PolicyError`, with the line and a fix, for a mistake in it.

        Args:
            source: A file, or the name of a ready policy. None is the default policy.
            signals: Whether signals will be on. If not, the ready policies `default` and `support-agent` drop the
                rules that need them, and any other policy that has such rules is refused.
        """
        if isinstance(source, Policy):
            policy = source
        elif source is None or (isinstance(source, str) and source in _ready()):
            name = source or "default"
            policy = cls(_read(_ready()[name]), name)
        else:
            path = Path(source).expanduser()
            policy = cls(_read(path), str(source), path.absolute())
        return policy if signals else policy._without_signals()

    @classmethod
    def from_text(cls, text: str, *, origin: str = "policy", signals: bool = True) -> "Policy":
        """Like `load`, for YAML in a string. Errors give `origin` in the place of a file's name."""
        return cls.load(cls(text, origin), signals=signals)

    @no_fork()
    def decide(
        self, evidence: Evidence, draw: float | None = None, results: Sequence[ToolResult] | None = None
    ) -> Decision:
        """The actions for an answer's text and for each of its calls, before limits, which need counts.

        Args:
            evidence: The answer, with its checks already run.
            draw: `sample_draw(record_id)`. The answer is in the random sample when this is below `sample`.
                Without a draw it is not.
            results: What rules read as `request.results`. Without it, that has no value.
        """
        values = self._view.of_answer(evidence, results)
        shared = _matches(self._answer_rules, values)
        if self._redact_rules:
            of_text = [check for check in evidence.checks if check.call_id is None]
            shared += _matches(self._redact_rules, values | {"checks": self._view.of_checks(of_text)})
        shared += builtin.for_answer(evidence, self._expected_signals)
        shared += builtin.for_sample(evidence, self.sample, draw)

        calls = []
        for call in evidence.response.tool_calls:
            checks = [check for check in evidence.checks if check.call_id in (None, call.id)]
            call_values = {**values, "tool": self._view.of_call(evidence, call), "checks": self._view.of_checks(checks)}
            matches = [*builtin.for_call(call, checks, evidence.request), *shared]
            matches += builtin.for_tool(self.tools.get(call.name), self.unlisted)
            matches += _matches(self._call_rules, call_values)
            rules = _strictest_first(matches)
            calls.append(CallDecision(call_id=call.id, tool=call.name, action=_action(rules), rules=rules))

        rules = _strictest_first([*shared, *(match for call in calls for match in call.rules)])
        text_action = _action(_strictest_first(shared))
        matched = {match.name for match in shared}
        redacted = {check for rule in self._redact_rules if rule.match.name in matched for check in rule.redacts}
        return Decision(
            action=_action(rules),
            text_action=text_action,
            redacted=tuple(sorted(redacted)),
            blocked_reply="" if text_action == "allow" else self._blocked_reply(shared),
            rules=rules,
            calls=tuple(calls),
            policy_digest=self.digest,
        )

    def limit_uses(self, evidence: Evidence, results: Sequence[ToolResult] | None) -> dict[str, list[LimitUse]]:
        """What each call would add to the limits that cover it, by the call's id. `results` is as for `decide`."""
        values = self._view.of_answer(evidence, results)
        uses = {}
        for call in evidence.response.tool_calls:
            variables = Variables(values | {"tool": self._view.of_call(evidence, call)})
            uses[call.id] = [limit.use_by(variables) for limit in self.limits if limit.covers(call.name)]
        return uses

    def _blocked_reply(self, matches: Sequence[RuleMatch]) -> str:
        """The wording of the first rule in the file that matched and has one, or else the policy's."""
        own = (rule.blocked_reply for rule in self.rules if rule.blocked_reply and rule.match in matches)
        return next(own, self._file.document.blocked_reply.strip())

    def _names_read(self, root: str) -> frozenset[str]:
        return frozenset(name for rule in self.rules for name in rule.condition.names_under(root))

    def _without_signals(self) -> "Policy":
        if self.refine:
            raise self._file.error(("refine",), "refinement needs signals, which are off. Remove it or turn them on.")
        needy = [position for position, rule in enumerate(self.rules) if rule.needs_signals]
        if not needy:
            return self
        ready = next((name for name in _SIGNALS_OPTIONAL if self.text == _read(_ready()[name])), None)
        if ready is None:
            name = self.rules[needy[0]].match.name
            raise self._file.error(
                ("rules", needy[0], "when"), f"rule '{name}' needs signals, which are off. Remove it or turn them on."
            )
        # A text of its own, so that the log holds the rules that were really applied.
        document = self._file.document.model_dump(mode="json", exclude={"examples"}, exclude_defaults=True)
        document["rules"] = [rule for position, rule in enumerate(document["rules"]) if position not in needy]
        text = f"# The {ready} policy without the rules that need signals.\n" + yaml.safe_dump(
            document, sort_keys=False
        )
        return Policy(text, self.origin, self.path)

    def _check_examples(self) -> None:
        """A misspelt name would let an example pass without testing what it claims to."""
        rules = [rule.match.name for rule in self.rules] + [limit.match.name for limit in self.limits]
        rules += sorted(builtin.RESERVED_NAMES)
        signals = [*Signals.model_fields, *sorted(self.extra_signals)]
        for position, example in enumerate(self.examples):
            for call in example.earlier:
                if not any(limit.covers(call.name) for limit in self.limits):
                    message = f"no limit counts '{call.name}'. Put a call that rules should see under 'messages'."
                    raise self._file.error(("examples", position, "earlier"), message)
            for kind, key, names, known in (
                ("rule", "rules", example.rules or (), rules),
                ("signal", "signals", example.signals.model_extra or (), signals),
                ("concept", "signals", example.signals.concepts, [*self.concepts, *PROFILE_CONCEPTS]),
                ("check", "checks", example.checks, [*BUILT_IN_CHECKS, *sorted(self.personal_checks | self.verifiers)]),
            ):
                for name in names:
                    if name not in known:
                        message = f"unknown {kind} '{name}'. {suggestion(name, known)}"
                        raise self._file.error(("examples", position, key), message)


def _matches(rules: Iterable[Rule], values: dict[str, Any]) -> list[RuleMatch]:
    variables = Variables(values)
    outcomes = (rule.apply(variables) for rule in rules)
    return [match for match in outcomes if match]


def _strictest_first(matches: Iterable[RuleMatch]) -> tuple[RuleMatch, ...]:
    return tuple(sorted(dict.fromkeys(matches), key=lambda match: -ACTIONS.index(match.action)))


def _action(strictest_first: tuple[RuleMatch, ...]) -> Action:
    return strictest_first[0].action if strictest_first else "allow"


def _ready() -> dict[str, Path]:
    return {path.stem: path for path in sorted(locations.shipped("policies").glob("*.yaml"))}


def _read(path: Path) -> str:
    if not path.exists():
        raise PolicyError(f"There is no policy file {path}. Give a path, or a ready policy: {', '.join(_ready())}.")
    return read_text(path, PolicyError)
