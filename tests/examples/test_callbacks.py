import json
import os
import subprocess
import sys

from guard.audit.store import Store
from tests.examples.conftest import EXAMPLES
from tests.gateway.mock_engine import MockEngine, Receiver, running
from tests.integrations.scripted import calling, held_cases

MAIL = calling(("send_email", {"to": "sales@example.com", "subject": "1042", "body": "Friday."}))


def test_an_answer_becomes_a_span_in_the_programs_trace_without_content(tmp_path):
    environment = os.environ | {"GUARD_STORE": f"sqlite:///{tmp_path}/audit.db"}
    with running(MockEngine()) as engine:
        command = [sys.executable, EXAMPLES / "opentelemetry_events.py", engine.url, "llama3.1:8b"]
        printed = subprocess.check_output(command, env=environment, text=True)
    exported = json.loads("[" + printed.replace("\n}\n{", "},{") + "]")
    answer, outer = (each for each in exported if "context" in each)
    (record,) = Store(tmp_path / "audit.db").records()
    assert (answer["name"], answer["parent_id"]) == ("chat llama3.1:8b", outer["context"]["span_id"])
    assert answer["attributes"]["gen_ai.response.id"] == record.id
    assert answer["context"]["span_id"].removeprefix("0x") in engine.requests[0]["headers"]["traceparent"]
    assert [word for word in ("Middlemarch", "Fine") if word in printed] == []


def test_a_hold_pages_a_reviewer_without_content(example, tmp_path):
    with running(Receiver()) as webhook:
        example("paging_webhook.py", webhook.url, answers=["Nothing to hold."])
        example("paging_webhook.py", webhook.url, answers=["Sending." + MAIL])
    ((_, page),), (case,) = webhook.posts, held_cases(Store(tmp_path / "audit.db"))
    assert json.loads(page)["review_id"] == case.id
    assert [word for word in (b"Sending", b"sales", b"Friday") if word in page] == []
