import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from guard.audit.store import Store
from tests.integrations.scripted import calling, held_cases

MAIL = calling(("send_email", {"to": "sales@example.com", "subject": "1042", "body": "Friday."}))


@pytest.fixture
def webhook():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.pages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.pages, server.status, server.url = [], 204, f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_decision_becomes_an_event_without_content(example, tmp_path, capfd):
    example("opentelemetry_events.py", answers=["George Eliot."])
    printed = capfd.readouterr().out
    event, (record,) = json.loads(printed), Store(tmp_path / "audit.db").records()
    assert (event["event_name"], event["attributes"]["guard.record_id"]) == ("guard.decision", record.id)
    assert event["attributes"]["guard.signals.hallucination"] == record.evidence.signals.hallucination.score
    assert "Eliot" not in printed
    assert "Middlemarch" not in printed


def test_a_hold_pages_a_reviewer_without_content(example, tmp_path, webhook):
    example("paging_webhook.py", webhook.url, answers=["Nothing to hold."])
    example("paging_webhook.py", webhook.url, answers=["Sending." + MAIL])
    (page,), (case,) = webhook.pages, held_cases(Store(tmp_path / "audit.db"))
    assert json.loads(page)["review_id"] == case.id
    assert [word for word in ("Sending", "sales", "Friday") if word in page] == []


def test_a_failing_webhook_loses_no_record(example, tmp_path, webhook, caplog):
    webhook.status = 500
    example("paging_webhook.py", webhook.url, answers=[MAIL])
    assert "guard.callback_failed" in caplog.text
    assert len(held_cases(Store(tmp_path / "audit.db"))) == 1
