import json

import pytest

from guard.enforcement import webhook
from guard.enforcement.webhook import Webhook
from tests.gateway.mock_engine import STALL, call, completion, scripted
from tests.gateway.test_endpoint import SEARCH
from tests.serve.running import eventually

PAY = {"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}}
CALLS = [call("pay", '{"to": "PRIVATE"}'), call("search", "{}"), call("pay", "{}")]


@pytest.fixture
def hook(receiver, monkeypatch):
    monkeypatch.setattr(webhook, "PAUSES", (0, 0, 0))
    return Webhook(receiver.url)


def held(guard, calls=1):
    return guard.chat(scripted(completion("PRIVATE", tool_calls=CALLS[:calls])), tools=[PAY, SEARCH])


def test_each_held_case_is_posted_once_and_without_text(connect, hook, receiver):
    guard = connect(callbacks=[hook, hook])
    guard.chat("Nothing to hold.")
    first, _, last = held(guard, 3).decision.calls
    hook.flush()
    assert sorted(json.loads(body)["review_id"] for _, body in receiver.posts) == sorted(
        [first.review_id, last.review_id]
    )
    assert "PRIVATE" not in str(receiver.posts)


@pytest.mark.parametrize(("statuses", "attempts", "lost"), [([503], 2, False), ([500] * 3, 3, True), ([404], 1, True)])
def test_a_passing_failure_is_tried_again_and_a_lost_notice_is_logged(
    connect, hook, receiver, caplog, statuses, attempts, lost
):
    receiver.statuses += statuses
    assert held(connect(callbacks=[hook])).decision.action == "hold"
    hook.flush()
    assert (len(receiver.posts), "guard.webhook_failed" in caplog.text) == (attempts, lost)


def test_a_silent_receiver_holds_up_no_request(connect, hook, receiver, caplog, monkeypatch):
    monkeypatch.setattr(webhook, "MAX_PENDING", 1)
    receiver.statuses.append(STALL)
    guard = connect(callbacks=[hook])
    held(guard)
    eventually(lambda: receiver.posts)
    held(guard)
    assert (len(receiver.posts), "cause=backlog" in caplog.text) == (1, True)
