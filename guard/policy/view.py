"""Evidence as conditions see it. Handing a whole record to CEL is slow, so only the fields in use are converted."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from guard.evidence import (
    CONCEPT_PREFIX,
    Check,
    Evidence,
    Finding,
    Parts,
    Record,
    Request,
    Role,
    Signals,
    ToolCall,
    ToolResult,
)
from guard.policy.interpreter import cel_map, cel_string
from guard.policy.shapes import BUILT_IN_CHECKS, NOT_TRIED
from guard.policy.tool_history import ToolHistory

FAILED = ("unavailable", "error")

# Where there was nothing to read, `score > x` must be false for every x, not an error that holds the call.
_NOTHING_READ = {"score": -math.inf, "threshold": math.inf, "parts": dict.fromkeys(Parts.model_fields, -math.inf)}
_NOT_READ = Finding.without_values("unavailable", "not read")


@cache
def _fields_in_use(record: type[Record], wanted: frozenset[str]) -> tuple[tuple[str, bool], ...]:
    """Each field's name, and whether it is optional text."""
    return tuple((name, info.annotation == str | None) for name, info in record.model_fields.items() if name in wanted)


class View:
    """Turns evidence into CEL values. What is unavailable is left out, so a condition that depends on it fails.

    Args:
        fields: The name of every field that some condition reads.
        paths: Every plain path that some condition reads.
        untrusted: The roles whose whole text is untrusted.
        expected_signals: The signals that count as unavailable where the evidence lacks them.
    """

    def __init__(
        self,
        fields: frozenset[str],
        paths: Collection[tuple[str, ...]],
        untrusted: frozenset[Role],
        expected_signals: Iterable[str],
    ) -> None:
        self._fields = fields
        self._paths = paths
        self._untrusted = untrusted
        self._expected_signals = tuple(expected_signals)

    def of_answer(self, evidence: Evidence, results: Sequence[ToolResult] | None) -> dict[str, Any]:
        """The value of every root but `tool`. `results` is the conversation's tool results, if they were read."""
        values = {
            "response": self.plain(evidence.response) | self._traced("response", evidence, None),
            "checks": self.of_checks(evidence.checks),
            "refinement": self.plain(evidence.refinement or {"outcome": NOT_TRIED, "attempts": []}),
        }
        if evidence.request is not None:
            values["request"] = self._request(evidence.request, results)
        if evidence.signals is not None:
            values["signals"] = self._signals(evidence.signals)
        return values

    def of_call(self, evidence: Evidence, call: ToolCall) -> dict[str, Any]:
        """The value of `tool`."""
        return {**self.plain(call), **self._traced("tool", evidence, call.id)}

    def of_checks(self, checks: Iterable[Check]) -> dict[str, Any]:
        """The value of `checks`, with one entry a name: a finding outranks a failure, which outranks a pass."""
        ranked = sorted(checks, key=lambda check: (bool(check.flagged), check.status in FAILED, check.status == "ok"))
        values: dict[str, Any] = {name: {"status": "unavailable", "reason": "not run"} for name in BUILT_IN_CHECKS}
        for check in ranked:
            values[check.name] = {"status": check.status, "reason": self.plain(check.reason)}
            if check.status not in FAILED:
                values[check.name] |= {"flagged": bool(check.flagged), "earlier": check.earlier}
        return values

    def plain(self, value: Any) -> Any:
        """A record or a JSON value as the lists, maps and scalars that the interpreter takes."""
        if isinstance(value, str):
            return cel_string(value)
        if isinstance(value, tuple | list):
            return [self.plain(item) for item in value]
        if isinstance(value, dict):
            return cel_map({key: self.plain(item) for key, item in value.items()})
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            return _nearest_double(value)
        if value is None or isinstance(value, int | float):
            return value
        fields = {}
        for name, is_text in _fields_in_use(value.__class__, self._fields):
            item = getattr(value, name)
            if item is not None:
                fields[name] = self.plain(item)
            elif is_text:
                fields[name] = ""
        return fields

    def _traced(self, root: str, evidence: Evidence, call_id: str | None) -> dict[str, Any]:
        """The field `values` of `tool` or `response`, if it is in use and the origins are known."""
        origins = evidence.origins
        if (root, "values") not in self._paths or origins is None or origins.status != "ok":
            return {}
        return {"values": [self.plain(value) for value in origins.values if value.call_id == call_id]}

    def _request(self, request: Request, results: Sequence[ToolResult] | None) -> dict[str, Any]:
        values: dict[str, Any] = self.plain(request)
        if results is not None:
            values["results"] = [self._result(result) for result in results]
        reads_names = {"messages", "name"} <= self._fields
        if reads_names or "tools_called" in self._fields:
            history = ToolHistory(request.messages)
            if history.tools_called is not None:
                values["tools_called"] = self.plain(history.tools_called)
            for index, pairing in history.results.items() if reads_names else ():
                if pairing.tool:
                    values["messages"][index]["name"] = self.plain(pairing.tool)
                else:
                    del values["messages"][index]["name"]
        values["has_untrusted"] = any(
            message.role in self._untrusted or message.untrusted for message in request.messages
        )
        return values

    def _result(self, result: ToolResult) -> dict[str, Any]:
        values: dict[str, Any] = self.plain(result)
        if result.tool is None:
            values.pop("tool", None)
        if result.data is None:
            values["data"] = None
        return values

    def _signals(self, signals: Signals) -> dict[str, Any]:
        findings = dict.fromkeys(self._expected_signals, _NOT_READ) | signals.named()
        values: dict[str, Any] = {"concepts": {}}
        for name, finding in findings.items():
            group = values["concepts"] if name.startswith(CONCEPT_PREFIX) else values
            group[name.removeprefix(CONCEPT_PREFIX)] = self._signal(finding)
        return values

    def _signal(self, signal: Finding) -> dict[str, Any]:
        if signal.status in FAILED:
            return {"status": signal.status, "reason": self.plain(signal.reason)}
        values: dict[str, Any] = self.plain(signal)
        return _NOTHING_READ | values if signal.status == "not_applicable" else values


def _nearest_double(number: int) -> float:
    """JSON has whole numbers that CEL's cannot hold, and some that not even a double can."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
