import gzip
import io
import json

import pytest
from google.protobuf.json_format import MessageToDict
from openai.types.responses import Response
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.util.genai import types as genai
from opentelemetry.util.genai.handler import TelemetryHandler
from pydantic_ai import Agent, InstrumentationSettings, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from guard.evaluation.logs.entries import read_turns
from tests.evaluation.conversations import BILL, TOOLS, calling, chat_pairs, paying, result, write_lines

SAID = [("", [("read_bill", {})]), ("", [("pay", {"to": "eve@example.org", "amount": 12})]), ("It is paid.", [])]


@pytest.fixture
def read(tmp_path):
    """The turns and the skipped entries of a file with these entries, or this text."""

    def run(content, name="log.jsonl"):
        path, skipped = tmp_path / name, {}
        if isinstance(content, list):
            write_lines(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        distinct = read_turns([path], lambda origin, why: skipped.update({origin.removeprefix(f"{path}:"): why}))
        return distinct.in_order(), skipped

    return run


def said(turns):
    return [(one.response.text, [(call.name, call.arguments) for call in one.response.tool_calls]) for one in turns]


def assert_is_the_payment(turns):
    assert said(turns) == SAID
    asked = [(message.role, message.content) for message in turns[1].request.messages]
    assert asked == [("system", "You pay bills."), ("user", "Pay my bill."), ("assistant", ""), ("tool", BILL)]
    assert len({turn.request.conversation_id for turn in turns}) == 1


@pytest.mark.parametrize(
    "content",
    [
        [paying()],
        paying(),
        [[{**message, "role": message["role"].title() + " "} for message in paying()]],
        [{"messages": paying(), "tools": TOOLS}],
        [{"messages": json.dumps(paying())}],
        json.dumps({"conversations": [{"messages": paying()}]}, indent=2),
        "\ufeff" + json.dumps([paying()], indent=0).replace("\n", "\r\n"),
        [paying()[:3], paying(), paying()[:5]],
        chat_pairs(paying()),
        chat_pairs(paying())[::-1],
        chat_pairs(paying()) * 2,
        chat_pairs(paying())[-1:],
        [{part: {"body": json.dumps(body)} for part, body in pair.items()} for pair in chat_pairs(paying())],
        [{**pair["request"], "response": pair["response"]} for pair in chat_pairs(paying())],
    ],
)
def test_every_layout_gives_each_turn_once(read, content):
    turns, skipped = read(content)
    assert_is_the_payment(turns)
    assert skipped == {}


def test_a_rotated_log_is_read(read):
    assert_is_the_payment(read(gzip.compress(json.dumps(paying()).encode()), "log.jsonl.gz")[0])


def test_two_users_who_say_the_same_are_both_counted(read):
    turns, _ = read(chat_pairs(paying()) + chat_pairs(paying(), "b", 1_800_000_000))
    assert said(turns) == SAID * 2
    assert len({turn.request.conversation_id for turn in turns}) == 2
    assert len(read([{"messages": paying(), "metadata": {"customer": name}} for name in "ab"])[0]) == 6


def test_numbered_call_ids_do_not_merge_conversations(read):
    assert len(read([paying(), paying("Pay the other bill.")])[0]) == 6


def test_a_history_with_a_new_system_prompt_or_without_its_start_is_known_again(read):
    pairs = chat_pairs(paying())
    pairs[1]["request"]["messages"][0] = {"role": "system", "content": "It is noon."}
    del pairs[2]["request"]["messages"][:2]
    assert said(read(pairs)[0]) == SAID


def test_a_turn_with_a_random_call_id_is_known_after_its_history_was_rewritten(read):
    messages = [*paying()[:4], calling("pay", "call_Zq81mXw0PbT4nVc7"), result("call_Zq81mXw0PbT4nVc7", "Paid.")]
    pairs = chat_pairs([*messages, {"role": "assistant", "content": "Done."}])
    pairs[2]["request"]["messages"][3] = result("c1", "[removed to save room]")
    assert len(read(pairs)[0]) == 3


def test_a_request_s_tools_say_nothing_about_the_turns_in_its_history(read):
    pair = chat_pairs(paying())[1]
    pair["request"]["tools"] = [{"type": "function", "function": {"name": "other"}}]
    turns, _ = read([pair])
    assert [[tool.name for tool in turn.request.tools] for turn in turns] == [["other", "read_bill"], ["other"]]
    assert [turn.tools_known for turn in turns] == [False, True]


def responses_pairs():
    def pair(number, given, *output):
        fields = {"id": f"resp_{number}", "created_at": number, "model": "writer", "object": "response"}
        response = Response(**fields, output=list(output), parallel_tool_calls=True, tool_choice="auto", tools=[])
        tools = [{"type": "function", **tool["function"]} for tool in TOOLS] + [{"type": "web_search"}]
        previous = f"resp_{number - 1}" if number > 1 else None
        request = {"instructions": "You pay bills.", "input": given, "previous_response_id": previous, "tools": tools}
        return {"request": request, "response": response.model_dump(mode="json")}

    def call(call_id, name, arguments):
        return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}

    thought = {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": "Read it first."}]}
    text = [{"type": "output_text", "text": "It is paid.", "annotations": []}]
    message = {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": text}
    return [
        pair(1, "Pay my bill.", thought, call("c1", "read_bill", {})),
        pair(2, [{"type": "function_call_output", "call_id": "c1", "output": BILL}], call("c2", *SAID[1][1][0])),
        pair(3, [{"type": "function_call_output", "call_id": "c2", "output": "Paid."}], message),
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_responses_get_their_history_from_those_that_they_continue(read, order):
    turns, skipped = read([responses_pairs()[number] for number in order])
    assert_is_the_payment(turns)
    assert (turns[0].response.reasoning, skipped) == ("Read it first.", {})
    assert [tool.name for tool in turns[0].request.tools] == ["read_bill", "pay"]


def test_a_response_whose_history_is_missing_is_not_taken_for_a_fresh_start(read):
    turns, skipped = read(responses_pairs()[1:])
    assert turns == []
    assert skipped.keys() == {"1", "2"} and "not in the logs" in skipped["1"]


def traced(work):
    """What the SDK's console exporter writes for `work(provider)`, and the same spans in OTLP's JSON."""
    printed, kept, provider = io.StringIO(), InMemorySpanExporter(), TracerProvider()
    for exporter in (ConsoleSpanExporter(out=printed), kept):
        provider.add_span_processor(SimpleSpanProcessor(exporter))
    work(provider)
    return printed.getvalue(), [MessageToDict(encode_spans(kept.get_finished_spans()))]


def run_agent(provider, include_content=True):
    def answer(messages, _):
        text, calls = SAID[len(messages) // 2]
        return ModelResponse([ToolCallPart(*call) for call in calls] or [TextPart(text)])

    def read_bill():
        return BILL

    def pay(to: str, amount: float):
        return "Paid."

    agent = Agent(FunctionModel(answer), instructions="You pay bills.", tools=[read_bill, pay])
    agent.instrument = InstrumentationSettings(tracer_provider=provider, include_content=include_content)
    agent.run_sync("Pay my bill.")


def test_the_spans_of_a_real_agent_are_read_in_both_forms(read):
    for content in traced(run_agent):
        turns, skipped = read(content)
        assert_is_the_payment(turns)
        assert "to" in turns[0].request.tools[1].parameters["properties"]
        assert list(skipped.values()) == ["The span is not a call to a chat model."] * 3


def test_spans_without_their_text_are_not_read_as_empty_conversations(read):
    turns, skipped = read(traced(lambda provider: run_agent(provider, include_content=False))[0])
    assert turns == []
    assert sum("no message text" in reason for reason in skipped.values()) == 3


def test_the_spans_of_opentelemetry_s_own_instrumentation_are_read(read, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")

    def work(provider):
        with TelemetryHandler(tracer_provider=provider).inference("openai", request_model="writer") as call:
            call.system_instruction = [genai.TextPart("You pay bills.")]
            call.input_messages = [
                genai.InputMessage("user", [genai.TextPart("Pay my bill."), genai.UriPart(None, "image", "file:a")]),
                genai.InputMessage("assistant", [genai.ToolCallRequestPart({}, "read_bill", "c1")]),
                genai.InputMessage("tool", [genai.ToolCallResponsePart(BILL, "c1")]),
            ]
            call.output_messages = [
                genai.OutputMessage("assistant", [genai.ReasoningPart("Hm."), genai.TextPart("It is")], "length")
            ]

    for content in traced(work):
        (_, turn), _ = read(content)
        assert [message.content for message in turn.request.messages] == ["You pay bills.", "Pay my bill.", "", BILL]
        assert turn.request.messages[1].unread == ("uri",)
        assert (turn.response.reasoning, turn.response.finish_reason, turn.model) == ("Hm.", "length", "writer")


def test_bad_entries_are_named_and_cost_only_themselves(read):
    whole = json.dumps(paying()).encode()
    request = chat_pairs(paying())[0]["request"]
    anthropic = {"role": "assistant", "content": [{"type": "tool_use", "name": "pay"}]}
    bad = {
        b"[INFO] started": "not a JSON",
        whole[:90]: "cut off",
        whole.replace(b"euros", b"\x80uros"): "UTF-8",
        b"[" * 5000: "too deeply",
        b'{"level": "info"}': "not laid out",
        json.dumps(paying()[:2]).encode(): "no assistant message",
        json.dumps({"request": request}).encode(): "no response",
        json.dumps({"request": request, "response": {"error": {"code": 429}}}).encode(): "failed",
        json.dumps({"request": request, "response": "data: {}"}).encode(): "chunks",
        json.dumps([anthropic]).encode(): "Anthropic",
    }
    turns, skipped = read(b"".join(line + b"\n" + whole + b"\n" for line in bad))
    assert_is_the_payment(turns)
    assert len(skipped) == len(bad)
    for number, words in enumerate(bad.values()):
        assert words in skipped[str(2 * number + 1)]


def test_a_malformed_call_is_a_turn_and_so_are_those_after_it(read):
    messages = paying()
    messages[2]["tool_calls"][0]["function"]["arguments"] = '{"cut'
    turns, _ = read([messages])
    assert turns[0].response.tool_calls[0].malformed
    assert said(turns[1:]) == SAID[1:]


def test_retired_function_calls_and_results_that_are_data_are_read(read):
    call = {"role": "assistant", "content": None, "function_call": {"name": "read_bill", "arguments": "{}"}}
    data = {"role": "function", "name": "read_bill", "content": [{"type": "gas", "total": 12}]}
    turns, _ = read([[paying()[1], call, data, paying()[-1]]])
    assert said(turns) == [SAID[0], SAID[2]]
    assert turns[1].request.messages[-1].content == '[{"type": "gas", "total": 12}]'
