"""Evidence as conditions see it. Handing a whole record to CEL is slow, so only the fields in use are converted."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

from guard.evidence import CONCEPT_PREFIX, Check, Evidence, Finding, Parts, Record, Request, Role, Signals
from guard.policy.shapes import BUILT_IN_CHECKS, NOT_TRIED

FAILED = ("unavailable", "error")

# Where there was nothing to read, `score > x` must be false for every x, not an error that holds the call.
_NOTHING_READ = {"score": -math.inf, "threshold": math.inf, "parts": dict.fromkeys(Parts.model_fields, -math.inf)}
_NOT_READ = Finding.without_values("unavailable", "not read")


@cache
def _fields_in_use(record: type[Record], wanted: frozenset[str]) -> tuple[tuple[str, bool], ...]:
    """Each field's name, and whether it is optional text."""
    return tuple((name, info.annotation == str | None) for name, info in record.model_fields.items() if name in wanted)


class View:
    """What is unavailable is left out, so a condition that depends on it fails instead of reading it as clean."""

    def __init__(self, fields: frozenset[str], untrusted: frozenset[Role], expected_signals: Iterable[str]) -> None:
        self._fields = fields
        self._untrusted = untrusted
        self._expected_signals = tuple(expected_signals)

    def of_answer(self, evidence: Evidence) -> dict[str, Any]:
        values = {
            "response": self.plain(evidence.response),
            "checks": self.of_checks(evidence.checks),
            "refinement": self.plain(evidence.refinement or {"outcome": NOT_TRIED, "attempts": []}),
        }
        if evidence.request is not None:
            values["request"] = self._request(evidence.request)
        if evidence.signals is not None:
            values["signals"] = self._signals(evidence.signals)
        return values

    def of_checks(self, checks: Iterable[Check]) -> dict[str, Any]:
        """One entry a name: a finding outranks a failure, which outranks a pass."""
        ranked = sorted(checks, key=lambda check: (bool(check.flagged), check.status in FAILED, check.status == "ok"))
        values: dict[str, Any] = {name: {"status": "unavailable", "reason": "not run"} for name in BUILT_IN_CHECKS}
        for check in ranked:
            values[check.name] = {"status": check.status, "reason": self.plain(check.reason)}
            if check.status not in FAILED:
                values[check.name]["flagged"] = bool(check.flagged)
        return values

    def plain(self, value: Any) -> Any:
        if isinstance(value, str):
            # One lone surrogate would make CEL refuse the whole context.
            return value if value.isascii() else value.encode(errors="replace").decode()
        if isinstance(value, tuple | list):
            return [self.plain(item) for item in value]
        if isinstance(value, dict):
            return {self.plain(key): self.plain(item) for key, item in value.items()}
        if isinstance(value, int) and value.bit_length() > 1000:
            # JSON has whole numbers that not even a double can hold.
            return math.inf if value > 0 else -math.inf
        if value is None or isinstance(value, int | float):
            return value
        fields = {}
        for name, is_text in _fields_in_use(value.__class__, self._fields):
            if (item := getattr(value, name)) is not None:
                fields[name] = self.plain(item)
            elif is_text:
                fields[name] = ""
        return fields

    def _request(self, request: Request) -> dict[str, Any]:
        values: dict[str, Any] = self.plain(request)
        if "tools_called" in self._fields:
            names = [call.name for message in request.messages for call in message.tool_calls]
            names += [message.name for message in request.messages if message.role == "tool" and message.name]
            values["tools_called"] = self.plain(list(dict.fromkeys(names)))
        if "has_untrusted" in self._fields:
            values["has_untrusted"] = any(
                message.role in self._untrusted or message.untrusted for message in request.messages
            )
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
