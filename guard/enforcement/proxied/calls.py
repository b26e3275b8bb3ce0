"""Deciding and claiming a call that reaches a tool server through a proxy."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

from guard.audit.recording import call_binding
from guard.enforcement.announcing import Callback
from guard.enforcement.arguments import Arguments
from guard.enforcement.checks import run_checks
from guard.enforcement.deciding import logged_policy
from guard.enforcement.defaults import with_defaults
from guard.enforcement.enforcer import Enforcer
from guard.enforcement.proxied.earlier_decisions import DecidedCall, EarlierDecisions
from guard.enforcement.proxied.questions import asked_before, evidence_of, last_held, record_call
from guard.enforcement.runs import Run
from guard.enforcement.values import same
from guard.evidence import Evidence, Message, Request, RuleMatch, Signals, Tool, ToolCall
from guard.policy import UNLISTED_TOOL
from guard.policy.rules import Rule
from guard.strings import new_id

_UNSEEN_FIELDS = frozenset({"messages", "metadata"})
"""What a rule can read that is more of the conversation than one server's calls and results."""
_SPEAKER_FIELDS = frozenset({"from_user", "from_system", "found"})
"""What is false of a value here, and would be true if the user or the system prompt had given it."""
_NO_SIGNALS = Signals.without_values((), "unavailable", "The call came with no generation behind it.")


@dataclass(frozen=True)
class ProxiedCall:
    """A call as the proxy got it."""

    name: str
    arguments: Arguments
    tools: tuple[Tool, ...]
    """All that the server offers."""
    history: tuple[Message, ...] | None
    """The session's earlier calls and their results. None where they are not known."""
    session_id: str | None


@dataclass(frozen=True)
class Ticket:
    """The recorded call that stands for a proxied one."""

    enforcer: Enforcer
    """That of the policy which decided it."""
    recorded: ToolCall
    written: Arguments

    def claim(self) -> tuple[Run, Arguments]:
        """Take the one right to run the call, or raise `Held` or `Blocked`. Also gives the arguments to run it with."""
        run = self.enforcer.start(self.recorded, or_correction=True)
        # A tool may tell a value that was left out from its default, so none is added to what the agent wrote.
        is_unchanged = same(run.call.arguments, self.recorded.arguments)
        return run, self.written if is_unchanged else run.call.arguments


class ProxiedCalls:
    """Finds the decision about each call to one server, or makes it. Threads can share it.

    Args:
        server: What tells this server from others in the store.
        server_name: The name that clients put before the server's tools, if it is known.
        callbacks: Those of `enforcer`.
    """

    def __init__(
        self, enforcer: Enforcer, server: str, server_name: str | None, callbacks: Sequence[Callback] = ()
    ) -> None:
        self._enforcer = enforcer
        self._server = server
        self._callbacks = callbacks
        self._earlier = EarlierDecisions(enforcer.store, server_name)
        self._by_policy = {enforcer.policy.digest: enforcer}
        self.lock = Lock()
        """Hold it from `ticket` to its first claim, so that two equal calls do not find the same decision."""

    def ticket(self, call: ProxiedCall) -> Ticket:
        """The decision that another guard made about the call, else its own earlier case, else a new decision."""
        own = ToolCall(id=new_id("call"), name=call.name, arguments=call.arguments)
        request = Request(messages=call.history or (), tools=call.tools, conversation_id=call.session_id)
        evidence = evidence_of(own, request, _NO_SIGNALS if self._enforcer.signals else None)
        filled = with_defaults(evidence, {}).response.tool_calls[0].arguments

        tools = {tool.name: tool for tool in call.tools}
        tool = tools.get(call.name)
        earlier = self._earlier.find(tool, [call.arguments, filled], tools) if tool else None
        if earlier is None:
            evidence = self._truthful(evidence, call, filled)
        else:
            evidence = _with_call(earlier.evidence, own, call.tools)
            if earlier.is_refused or not self._is_stricter(evidence, earlier):
                recorded = ToolCall(id=earlier.id, name=earlier.name, arguments=earlier.arguments)
                return Ticket(self._enforcer_of(earlier.policy_digest), recorded, call.arguments)

        store = self._enforcer.store
        key = store.digest("proxied", self._server, call_binding(store, call.name, filled))
        call_id = self._own_earlier_call(evidence, key) or record_call(self._enforcer, evidence, key)
        return Ticket(self._enforcer, ToolCall(id=call_id, name=call.name, arguments=filled), call.arguments)

    def _own_earlier_call(self, evidence: Evidence, key: str) -> str | None:
        """The id of the same call if it was held before, and its case still stands under the rules that match now."""
        # Most calls were never held. They are decided once, and a verifier runs once.
        if last_held(self._enforcer.store, key) is None:
            return None
        rules = self._rules(evidence)
        if any(rule.action == "block" for rule in rules):
            return None
        return asked_before(self._enforcer.store, key, [rule.name for rule in rules if rule.action == "hold"])

    def _rules(self, evidence: Evidence) -> tuple[RuleMatch, ...]:
        return self._enforcer.foresee(evidence).calls[0].rules

    def _truthful(self, evidence: Evidence, call: ProxiedCall, filled: Arguments) -> Evidence:
        """`evidence`, without its request if a rule would take what the proxy has not seen for something absent."""
        (own,) = evidence.response.tool_calls
        checks = {check.name: check for check in run_checks(Request(messages=(), tools=call.tools), evidence.response)}
        if checks["tool_known"].flagged or checks["arguments_valid"].flagged is not False:
            # Only the request's tools show why this call is not released.
            return evidence
        blind = evidence_of(own.model_copy(update={"arguments": filled}), None, evidence.signals)
        if call.history is None:
            return blind
        # A rule that does not match with no request at all is settled by the call alone.
        unseen = {rule.match.name for rule in self._enforcer.policy.rules if _reads_unseen(rule, call)}
        if unseen and any(match.name in unseen for match in self._rules(blind)):
            return blind
        return blind if self._depends_on_speakers(evidence, filled) else evidence

    def _depends_on_speakers(self, evidence: Evidence, arguments: Arguments) -> bool:
        """Whether the decision would be another if the user and the system prompt had given the call's values."""
        request, rules = evidence.request, self._enforcer.policy.rules
        if request is None or not any(rule.condition.fields & _SPEAKER_FIELDS for rule in rules):
            return False
        values = json.dumps(arguments, ensure_ascii=False)
        messages = (Message(role="system", content=values), Message(role="user", content=values), *request.messages)
        supposed = evidence.model_copy(update={"request": request.model_copy(update={"messages": messages})})
        return {rule.name for rule in self._rules(supposed)} != {rule.name for rule in self._rules(evidence)}

    def _is_stricter(self, evidence: Evidence, earlier: DecidedCall) -> bool:
        """Whether the proxy's own policy blocks an earlier call, or holds one that nobody is asked about.

        Not listing the tool is no objection, and neither is a rule that cannot be evaluated here.
        """
        stated = {rule.match.name: rule.match for rule in self._enforcer.policy.rules}
        matches = [match for match in self._rules(evidence) if stated.get(match.name, match) == match]
        if any(match.action == "block" for match in matches):
            return True
        holds = [match for match in matches if match.action == "hold" and match.name != UNLISTED_TOOL]
        return bool(holds) and not earlier.has_reviewer

    def _enforcer_of(self, policy_digest: str) -> Enforcer:
        """A claim under another policy than the one that decided would ask about the call again."""
        if policy_digest not in self._by_policy:
            store, verifiers = self._enforcer.store, self._enforcer.verifiers
            policy = logged_policy(store, policy_digest) or self._enforcer.policy
            self._by_policy[policy_digest] = Enforcer(policy, store, verifiers=verifiers, callbacks=self._callbacks)
        return self._by_policy[policy_digest]


def _with_call(evidence: Evidence, call: ToolCall, tools: tuple[Tool, ...]) -> Evidence:
    """Another guard's evidence, with the call and the tools under the names that the server gives them."""
    request = evidence.request and evidence.request.model_copy(update={"tools": tools})
    response = evidence.response.model_copy(update={"tool_calls": (call,)})
    provenance = evidence.provenance.model_copy(update={"capture": "none"})
    return evidence.model_copy(update={"request": request, "response": response, "provenance": provenance})


def _reads_unseen(rule: Rule, call: ProxiedCall) -> bool:
    """Whether a rule depends on the user's words, or on the tools of another server."""
    condition = rule.condition
    has_result = any(message.role == "tool" for message in call.history or ())
    if condition.fields & _UNSEEN_FIELDS or ("has_untrusted" in condition.fields and not has_result):
        return True
    mentioned = {mention.text for mention in condition.tool_mentions if mention.test == "=="}
    return not mentioned <= {tool.name for tool in call.tools}
