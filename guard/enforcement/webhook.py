"""Telling another service, such as a chat or a pager, that a case waits for a person."""

import atexit
import logging
import time
from contextlib import suppress
from threading import Lock, Thread
from typing import Any

import httpx
from cachetools import LRUCache

from guard.enforcement.ordering import WAITING
from guard.errors import InputError
from guard.evidence import Decision, Result, RuleMatch

MAX_PENDING = 200
"""The notices that may be on their way at once. Further ones are logged and dropped; their cases stay in the queue."""
PAUSES = (0, 1, 10)
"""The seconds before each attempt to deliver a notice."""
TIMEOUT_SECONDS = 5
"""For one attempt, and for all that are left when the program ends."""


class Webhook:
    """A callback that posts JSON to `url` once for each held case, with ids and rule names and nobody's text.

    It posts in the background, so a slow or broken receiver never delays or fails a request.
    """

    def __init__(self, url: str) -> None:
        self._url = http_url(url, "The webhook must be an HTTP URL, such as https://example.com/hook.")
        # No connection is kept, so a forked child shares none with its parent.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        # With a transport of its own, the client takes certificates from the environment, and no proxy.
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS, transport=httpx.HTTPTransport(limits=limits))
        self._lock = Lock()
        self._announced: LRUCache[str, bool] = LRUCache(10_000)
        self._deliveries: list[Thread] = []
        atexit.register(self.flush)

    def __call__(self, result: Result) -> None:
        """Start a notice for each case of `result` that is held and has had none."""
        for review_id, rules in _held_cases(result.decision).items():
            notice = {
                "event": "case.held",
                "text": f"An agent is waiting for a review. See: guard review show {review_id}",
                "review_id": review_id,
                "record_id": result.id,
                "created_at": result.created_at.isoformat(),
                "action": "hold",
                "rules": [rule.name for rule in rules],
            }
            self._start(notice)

    def flush(self) -> None:
        """Wait a few seconds at most for the notices that are on their way."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        for delivery in self._deliveries:
            delivery.join(max(0, deadline - time.monotonic()))

    def _start(self, notice: dict[str, Any]) -> None:
        with self._lock:
            # A case comes by again when a new policy has decided it anew.
            if notice["review_id"] in self._announced:
                return
            self._announced[notice["review_id"]] = True
            pending = [delivery for delivery in self._deliveries if delivery.is_alive()]
            if len(pending) >= MAX_PENDING:
                _report(notice, "backlog")
                return
            delivery = Thread(target=self._deliver, args=(notice,), name="guard-webhook", daemon=True)
            delivery.start()
            self._deliveries = [*pending, delivery]

    def _deliver(self, notice: dict[str, Any]) -> None:
        for pause in PAUSES:
            time.sleep(pause)
            try:
                with self._client.stream("POST", self._url, json=notice) as reply:
                    cause = str(reply.status_code)
            except httpx.HTTPError as error:
                cause = type(error).__name__
                continue
            if reply.is_success:
                return
            if not reply.is_server_error and reply.status_code != 429:
                break
        _report(notice, cause)


def http_url(url: str, advice: str) -> httpx.URL:
    """Parse an HTTP URL. Anything else raises `InputError` with `advice`, and without the URL, which may be secret."""
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise InputError(advice)


def _held_cases(decision: Decision) -> dict[str, tuple[RuleMatch, ...]]:
    """The rules behind each case that keeps something back, by review id."""
    cases = {}
    if decision.text_action == "hold" and decision.review_id:
        cases[decision.review_id] = tuple(rule for rule in decision.rules if rule != WAITING)
    for call in decision.calls:
        if call.action == "hold" and call.review_id:
            cases.setdefault(call.review_id, call.rules)
    return cases


def _report(notice: dict[str, Any], cause: str) -> None:
    logging.getLogger("guard").error("event=guard.webhook_failed review_id=%s cause=%s", notice["review_id"], cause)
