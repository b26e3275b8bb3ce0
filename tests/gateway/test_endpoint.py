"""What is sent to an endpoint, and what is made of its replies."""

import multiprocessing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.engines.completions import Completion
from guard.errors import EndpointError, InputError
from tests.gateway.mock_engine import DONE, RESET, STALL, call, chunk, completion, event, scripted

SEARCH = {"type": "function", "function": {"name": "search", "parameters": {"type": "object"}, "strict": True}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def test_options_images_and_the_key_pass_through(connect, engine):
    messages = [{"role": "user", "content": [{"type": "text", "text": "What?", "untrusted": True}, IMAGE]}]
    options = {"top_k": -1, "parallel_tool_calls": False, "response_format": {"type": "json_object"}, "tools": [SEARCH]}
    result = connect(f"{engine.url}/openai/v1/?api-version=1", api_key="key\n").chat(messages, **options)
    (sent,) = engine.requests
    forwarded = [{"role": "user", "content": [{"type": "text", "text": "What?"}, IMAGE]}]
    assert sent["body"] == {"model": "llama3.1:8b", "messages": forwarded, **options}
    assert sent["path"] == "/openai/v1/chat/completions?api-version=1"
    assert sent["headers"]["Authorization"] == "Bearer key"
    assert (result.evidence.request.messages[0].unread, result.evidence.response.prompt_tokens) == (("image_url",), 7)


def test_earlier_calls_go_in_the_form_that_every_engine_takes(connect, engine):
    ours = "call_" + "0123456789" * 2
    messages = [
        {"role": "user", "content": "Find it."},
        {"role": "assistant", "tool_calls": [{"id": ours, "name": "search", "arguments": {"q": 1}}]},
        {"role": "tool", "tool_call_id": ours, "content": "Found."},
    ]
    connect().chat(messages)
    _, asked, answered = engine.requests[0]["body"]["messages"]
    assert asked["tool_calls"] == [call("search", '{"q": 1}', id="123456789", type="function")]
    assert (answered["tool_call_id"], messages[2]["tool_call_id"]) == ("123456789", ours)


STREAMED_CALLS = {
    "by index, as vLLM and llama.cpp": [
        call("search", index=0, id="a"),
        call("search", "", index=1, id="b"),
        call(None, '{"q":', index=0),
        call(None, '{"q": 2}', index=1),
        call(None, " 1}", index=0),
    ],
    "objects with no id, as Ollama's client": [call("search", {"q": 1}), call("search", {"q": 2})],
    "all at index 0": [call("search", '{"q": 1}', index=0, id="a"), call("search", '{"q": 2}', index=0, id="b")],
    "a name in pieces, and repeated": [
        call("sea", index=0, id="a"),
        call("rch", '{"q"', index=0),
        call("search", ": 1}", index=0),
        call("search", '{"q": 2}', index=1),
    ],
}


@pytest.mark.parametrize("parts", STREAMED_CALLS.values(), ids=STREAMED_CALLS)
def test_streamed_calls_are_put_together(connect, parts):
    reply = scripted(*(chunk(tool_calls=[part]) for part in parts), chunk("tool_calls"), DONE)
    (result,) = connect().stream(reply, tools=[SEARCH])
    assert [(one.name, one.arguments) for one in result.tool_calls] == [("search", {"q": 1}), ("search", {"q": 2})]


def test_one_call_is_kept_where_an_engine_ignores_parallel_tool_calls(connect):
    reply = scripted(completion(tool_calls=[call("search", '{"q": 1}'), call("search", '{"q": 2}')]))
    (kept,) = connect().chat(reply, tools=[SEARCH], parallel_tool_calls=False).tool_calls
    assert kept.arguments == {"q": 1}


@pytest.mark.parametrize(("arguments", "finish"), [("", "length"), ('{"q": ', "length"), ([], "stop"), (0, "stop")])
def test_a_call_without_whole_arguments_is_never_released(connect, arguments, finish):
    result = connect().chat(scripted(completion(None, finish, tool_calls=[call("search", arguments)])), tools=[SEARCH])
    assert (result.decision.action, result.tool_calls) == ("block", ())


@pytest.mark.parametrize(
    "fields",
    [
        {"content": "Yes.", "reasoning": "Hm."},
        {"content": "Yes.", "reasoning_content": "Hm.", "reasoning": "Hm."},
        {"content": "Yes.", "thinking": "Hm."},
        {"content": "\n<think>\nHm.\n</think>\n\nYes."},
        {"content": "[THINK]Hm.[/THINK]Yes."},
        {"content": [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "Yes."}]},
    ],
)
def test_reasoning_is_set_apart(connect, fields):
    result = connect().chat(scripted(completion(**fields)))
    assert (result.reasoning, result.text) == ("Hm.", "Yes.")


def test_reasoning_in_the_content_is_not_streamed_as_text(connect):
    *pieces, result = connect().stream(scripted(*(chunk(content=one) for one in "<think>Hm.</think> Yes."), DONE))
    assert ("".join(pieces), result.reasoning, result.text) == ("Yes.", "Hm.", "Yes.")


def test_a_tag_inside_an_answer_stays_text(connect):
    text = '{"advice": "Stop. <think>first</think>"}'
    assert connect().chat(scripted(completion(text))).text == text


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "think>", " ", "\n", "a.", "<tool_call>", "{}", "["])))
def test_what_is_streamed_is_the_start_of_the_answer(pieces):
    arriving, shown = Completion(), []
    for piece in pieces:
        arriving.add({"choices": [{"delta": {"content": piece}}]})
        shown.append(arriving.certain())
    arriving.end()
    for response in (arriving.response(None), arriving.response("cancelled")):
        assert all(response.reasoning.startswith(thought) and response.text.startswith(text) for thought, text in shown)


@pytest.mark.parametrize(
    "ending", [[DONE, STALL], [DONE, RESET], [chunk("stop").strip()], [": ping\r\n\r\n", chunk("stop"), DONE, DONE]]
)
def test_a_finished_stream_ends_however_it_is_closed(connect, ending):
    *_, result = connect().stream(scripted(chunk(content="a\u2028b"), *ending))
    assert (result.text, result.evidence.response.finish_reason) == ("a\u2028b", "stop")


@pytest.mark.parametrize(
    "reply",
    [
        scripted({"error": {"message": "Too long for the-key.", "code": 422}}, status=422),
        scripted({"error": "Too long for the-key."}, status=422),
        scripted("Too long\nfor the-key.", status=422),
        scripted(event({"error": {"message": "Too long for the-key.", "code": 422}}), DONE),
    ],
)
def test_a_refusal_has_its_status_and_message_and_a_record(connect, reply):
    guard = connect(api_key="the-key")
    with pytest.raises(EndpointError, match=r"422\. Too long for \[the endpoint's key\]") as refused:
        guard.chat(reply)
    (record,) = guard.store.records()
    assert (refused.value.status, record.evidence.response.finish_reason) == (422, "error")


@pytest.mark.parametrize(
    "reply",
    [
        scripted({"error": {"message": "Cannot parse: SECRET"}}, status=500),
        scripted(chunk(content="a"), event({"error": {"message": "SECRET", "code": 400}})),
        scripted(chunk(content="a"), chunk("abort"), DONE),
        scripted(chunk(content="a")),
        scripted(DONE),
        scripted("<html>SECRET"),
        scripted({"choices": []}),
        scripted(completion(5)),
        scripted(completion(audio={"transcript": "SECRET"})),
        scripted("moved", status=307, headers={"Location": "/elsewhere"}),
    ],
)
def test_a_failure_is_an_error_that_quotes_nothing(connect, engine, reply):
    with pytest.raises(EndpointError) as failed:
        connect().chat(reply)
    assert "SECRET" not in str(failed.value)
    assert len(engine.requests) == 1


def test_a_reply_without_end_is_cut_off(connect, monkeypatch):
    monkeypatch.setattr("guard.engines.endpoint.MAX_REPLY_BYTES", 500)
    with pytest.raises(EndpointError, match="over 500 bytes"):
        list(connect().stream(scripted(*[chunk(content="again")] * 20, STALL)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_reaches_the_endpoint(connect, engine):
    guard = connect()
    guard.chat("parent")
    child = multiprocessing.get_context("fork").Process(target=guard.chat, args=("child",), daemon=True)
    child.start()
    child.join(30)
    assert (child.exitcode, guard.chat("parent").text, len(engine.requests)) == (0, "Fine.", 3)


@pytest.mark.parametrize("url", ["127.0.0.1:8001", "ftp://127.0.0.1", "http://user:word@127.0.0.1"])
def test_a_wrong_url_is_refused_without_quoting_it(connect, url):
    with pytest.raises(InputError) as refused:
        connect(url)
    assert url not in str(refused.value).replace("http://127.0.0.1:8001/v1", "")
