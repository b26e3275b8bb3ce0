"""Names, refusals and traces, through the command."""

import re

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.gateway.mock_engine import call, completion, scripted
from tests.gateway.test_command import body, gateway
from tests.gateway.test_endpoint import SEARCH
from tests.serve.processes import started
from tests.serve.running import serving

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319d", "00f067aa0ba902b8"


def test_clients_may_send_the_engines_name_or_the_readers(engine, tmp_path):
    with gateway(engine, tmp_path, "--model", "the/reader") as (_, client):
        names = ("llama3.1:8b", "the/reader", "other")
        statuses = [client.post("/chat/completions", json=body("Hi.", model=name)).status_code for name in names]
    assert statuses == [200, 200, 404]
    assert {sent["body"]["model"] for sent in engine.requests} == {"llama3.1:8b"}


@pytest.mark.parametrize("stream", [False, True])
def test_a_refusal_has_its_status_its_message_and_its_retry_after(connect, stream):
    refusal = scripted({"error": {"message": "Slow down."}}, status=429, headers={"Retry-After": "17"})
    with serving(connect()) as served:
        reply = served.http.post("/chat/completions", json=body(refusal, model=None, stream=stream))
    assert (reply.status_code, reply.headers["Retry-After"]) == (429, "17")
    assert "Slow down." in reply.json()["error"]["message"]


def test_spans_and_events_continue_the_callers_trace_without_text(engine, receiver, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    held = scripted(completion("PRIVATE", tool_calls=[call("search", '{"q": "PRIVATE"}')]))
    with gateway(engine, tmp_path) as (process, client):
        client.headers["traceparent"] = f"00-{TRACE}-{PARENT}-01"
        reply = client.post("/chat/completions", json=body(held, tools=[SEARCH]))
        case = re.search(r"rev_\w+", reply.text)[0]
        with started(
            "guard", "review", "approve", case, "--note", "PRIVATE", "--store", tmp_path / "audit.db"
        ) as review:
            assert review.wait(60) == 0
        (approved,) = client.get(f"/reviews/{case}").json()["choices"][0]["message"]["tool_calls"]
        client.post(
            f"/calls/{approved['id']}/claim", json={"name": "search", "arguments": {"q": "PRIVATE"}}
        ).raise_for_status()
        client.post(f"/calls/{approved['id']}/outcome", json={"succeeded": True}).raise_for_status()
        del client.headers["traceparent"]
        client.post("/chat/completions", json=body(scripted("PRIVATE", status=400)))
        process.terminate()
        process.wait(30)

    spans, events = [], []
    for path, data in receiver.posts:
        assert b"PRIVATE" not in data
        if path == "/v1/traces":
            spans += ExportTraceServiceRequest.FromString(data).resource_spans[0].scope_spans[0].spans
        else:
            events += ExportLogsServiceRequest.FromString(data).resource_logs[0].scope_logs[0].log_records
    answered, refused = spans
    assert (answered.name, answered.trace_id.hex(), answered.parent_span_id.hex()) == (
        "chat llama3.1:8b",
        TRACE,
        PARENT,
    )
    assert (refused.parent_span_id, refused.status.code) == (b"", refused.status.STATUS_CODE_ERROR)
    assert answered.span_id.hex() in engine.requests[0]["headers"]["traceparent"]
    assert sorted((event.event_name, event.trace_id.hex() == TRACE) for event in events) == [
        ("guard.claim", True),
        ("guard.decision", False),
        ("guard.decision", True),
        ("guard.outcome", True),
        ("guard.verdict", False),
    ]


def test_variables_that_cannot_be_followed_stop_no_command(command, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "zipkin")
    assert command("serve", "--help")[0] == 0
    assert "Set it to otlp, console or none" in caplog.text
