"""Telling the application about a decision that is already in the store."""

import inspect
import json
import logging
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import structlog

from guard.audit.chain import key_text
from guard.audit.credentials import mask
from guard.audit.store import Store
from guard.enforcement.ordering import WAITING
from guard.errors import InputError
from guard.evidence import Result
from guard.policy import UNLISTED_TOOL

Callback = Callable[[Result], object]

# Left unconfigured, structlog prints to standard output, which belongs to the application.
_STANDARD = structlog.stdlib.BoundLogger(
    logging.getLogger("guard"),
    [structlog.stdlib.filter_by_level, structlog.processors.LogfmtRenderer(key_order=["event"])],
    {},
)


def _logger() -> Any:
    return structlog.get_logger("guard") if structlog.is_configured() else _STANDARD


class Announcer:
    """Logs each decision, explains a tool's first hold on standard error, and calls the user's callbacks."""

    def __init__(self, store: Store, callbacks: Sequence[Callback]) -> None:
        if any(map(inspect.iscoroutinefunction, callbacks)):
            raise InputError("A callback cannot be async, since nothing would await it. Pass a plain function.")
        self._store = store
        self._callbacks = callbacks
        self._explained: set[str | None] = set()

    def __call__(self, result: Result) -> None:
        decision, request = result.decision, result.evidence.request
        # A name that was never offered is text that the model wrote.
        known = {tool.name for tool in request.tools} if request else {call.tool for call in decision.calls}
        _logger().info(
            "guard.decision",
            record_id=result.id,
            action=decision.action,
            rules=[rule.name for rule in decision.rules],
            tools=[call.tool for call in decision.calls if call.tool in known],
            review_id=decision.review_id,
            policy_digest=decision.policy_digest,
        )
        if decision.action in ("hold", "block"):
            with suppress(OSError):
                self._explain_first_holds(result)
        for callback in self._callbacks:
            try:
                callback(result)
            except Exception as error:
                # The type only: the message may quote the answer.
                name = getattr(callback, "__qualname__", type(callback).__name__)
                _logger().error("guard.callback_failed", record_id=result.id, callback=name, error=type(error).__name__)

    def approve_command(self, review_id: str) -> str:
        """The shell command that approves a case in this store."""
        option = "" if self._store.is_default else f" --store {shlex.quote(self._store.url)}"
        return f"guard review approve {review_id}{option}"

    def _explain_first_holds(self, result: Result) -> None:
        decision = result.decision
        if decision.text_action == "hold" and not decision.calls:
            self._explain(None, decision.review_id, unlisted=False)
        for call in decision.calls:
            if call.action == "hold" and WAITING not in call.rules:
                self._explain(
                    call.tool, call.review_id, unlisted=any(rule.name == UNLISTED_TOOL for rule in call.rules)
                )

    def _explain(self, tool: str | None, review_id: str | None, *, unlisted: bool) -> None:
        if tool in self._explained or review_id is None:
            return
        self._explained.add(tool)
        name = (
            tool if tool is None or re.fullmatch(r"[A-Za-z_]\w{3,80}", tool, re.ASCII) else json.dumps(key_text(tool))
        )
        lines = [
            f"depthguard: {f'a call to {name}' if tool else 'an answer'} is held for review. To approve it:",
            f"  {self.approve_command(review_id)}",
        ]
        if unlisted:
            lines += ["To allow the tool from now on, add this line under `tools:` in the policy:", f"  {name}: allow"]
        print(mask("\n".join(lines)), file=sys.stderr)
