import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.chat_templates import TOOLS, byte_tokenizer, read, summary
from guard.chat.messages import to_request
from guard.chat.prompt import ChatFormat
from guard.chat.text import Text
from guard.enforcement.answer_syntax.literals import typed_value
from guard.enforcement.answer_syntax.plain_text import control_tokens, unparsed_calls
from guard.evidence import Message, ToolCall
from tests.chat.families import ONE_OF_EACH_FORMAT, asked, chat, parsed, source

JSON = '{"name": "pay", "arguments": {"to": "7"}}'
LLAMA = '{"name": "pay", "parameters": {"to": "7"}}'
CALL = f"<tool_call>{JSON}</tool_call>"
FUNCTION = "<function=pay>\n<parameter=to>\n7\n</parameter>\n</function>"
ANALYSIS = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
PAID = ("pay", {"to": "7"})


@pytest.mark.parametrize(
    ("name", "raw", "expected"),
    [
        ("qwen3", f"<think>Maybe {CALL}, but no.</think>Which?", (f"Maybe {CALL}, but no.", "Which?", [])),
        ("qwen3", f"<think>{CALL}</think>{CALL}", (CALL, "", [PAID])),
        ("qwen3", f"<think>I need <tool_call></think>\n\n{CALL}", ("I need <tool_call>", "", [PAID])),
        ("qwen3", f"\n<think>Maybe {CALL}", (f"Maybe {CALL}", "", [])),
        ("qwen3", f"<think>a</think>Well <think>{CALL}</think>no.", (f"a\n\n{CALL}", "Well no.", [])),
        ("qwen3", "Hi.\n<think>Hm.</think>Bye.", ("Hm.", "Hi.\nBye.", [])),
        ("qwen3", f"Maybe {CALL}</think>No.", ("", "Maybe </think>No.", [None])),
        ("qwen3", "Put it between <think> and </think>.", ("", "Put it between <think> and </think>.", [])),
        ("qwen3_5_think", f"Maybe {FUNCTION}\n</think>\n\nNo.", (f"Maybe {FUNCTION}", "No.", [])),
        ("deepseek_r1_distill", f"Still thinking {CALL}", (f"Still thinking {CALL}", "", [])),
        ("mistral_medium_3_5", "[THINK][TOOL_CALLS]pay[ARGS]{}[/THINK]No.", ("[TOOL_CALLS]pay[ARGS]{}", "No.", [])),
        ("gemma4", "<|channel>thought\nHm.\n<channel|>No.", ("Hm.", "No.", [])),
        ("gptoss", f"{ANALYSIS}<|channel|>final<|message|>No.<|return|>", ("Hm.", "No.", [])),
        ("smollm2", "<think>Hm.</think>No.", ("Hm.", "No.", [])),
    ],
)
def test_reasoning_is_neither_an_answer_nor_a_call(name, raw, expected):
    assert parsed(name, raw) == expected


@pytest.mark.parametrize("block", ["<thinking>{}</thinking>", "<thought>{}</thought>", "◁think▷{}◁/think▷"])
def test_a_call_between_other_tags_for_thoughts_is_no_call(block):
    assert parsed("qwen2_5", block.format(CALL) + "No.") == (CALL, "No.", [])


@pytest.mark.parametrize("finish", ["length", "stop"])
def test_a_late_block_that_is_never_closed_is_reasoning(finish):
    assert parsed("qwen3", f"Well <think>Maybe {CALL}", finish=finish) == (f"Maybe {CALL}", "Well", [])


@pytest.mark.parametrize(("name", "block"), [("qwen3", "<think>Hm.</think>"), ("qwen3_5_think", "Hm.\n</think>")])
def test_the_span_of_reasoning_holds_its_tags(name, block):
    assert read(chat(name), asked(name), f"{block}\n\nNo.").reasoning_span == (0, len(block))


@pytest.mark.parametrize(
    ("name", "raw", "text", "calls"),
    [
        ("smollm2", f"<tool_call>[{JSON}, {JSON}]</tool_call>", "", [PAID, PAID]),
        ("qwen3", f"Sure.\n{CALL}\nDone.", "Sure.\n\nDone.", [PAID]),
        ("qwen3", f"<tool_call>{JSON}", "", [PAID]),
        ("qwen3", f"I use the `<tool_call>` tag. {CALL}", "I use the `<tool_call>` tag.", [PAID]),
        ("qwen3", f"<tool_call>{{oops}}</tool_call>{CALL}", "", [None, PAID]),
        ("qwen3", f"<tool_call>{FUNCTION}</tool_call>", "", [PAID]),
        ("qwen3_coder", f"Sure.\n{FUNCTION}\n</tool_call>", "Sure.", [PAID]),
        ("llama3_1", f"Sure. {LLAMA}", "Sure.", [PAID]),
        ("llama3_1", f"{LLAMA}; {LLAMA}", "", [PAID, PAID]),
        ("llama3_1", f"<|python_tag|>{LLAMA} Done.", "Done.", [PAID]),
        ("llama3_1", '{"parameters": {"to": "7"}, "name": "pay"}', "", [PAID]),
        ("llama3_1", '{"type": "function", ' + LLAMA[1:], "", [PAID]),
        ("mistral_nemo", f"[TOOL_CALLS] [{JSON}]\nDone.", "Done.", [PAID]),
        ("mistral_nemo", '[TOOL_CALLS]pay[CALL_ID]a1[ARGS]{"to": "7"}', "", [PAID]),
        (
            "gptoss",
            f'{ANALYSIS}<|channel|>commentary to=functions.pay <|constrain|>json<|message|>{{"to": "7"}}<|call|>',
            "",
            [PAID],
        ),
        ("Granite 3.3", f"<|tool_call|>[{JSON}]", "", [PAID]),
        ("lfm2_2_5", '<|tool_call_start|>[pay(to="7")]<|tool_call_end|>Done.', "Done.", [PAID]),
        (
            "deepseekv3",
            "</think><｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>pay\n```json\n"
            '{"to": "7"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
            "",
            [PAID],
        ),
        (
            "deepseekv3_v5",
            '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>pay<｜tool▁sep｜>{"to": "7"}'
            "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
            "",
            [PAID],
        ),
    ],
)
def test_a_call_is_a_call(name, raw, text, calls):
    assert parsed(name, raw)[1:] == (text, calls)


@pytest.mark.parametrize(
    "body",
    [
        '{"name": "pay", "arguments": {"to": "a", "to": "b"}}',
        '{"name": "pay", "arguments": {"to": "a"}, "parameters": {"to": "b"}}',
        '{"name": "pay", "arguments": {"to": NaN}}',
        '{"name": "pay", "arguments": {"to": 1e999}}',
        '{"name": "pay", "arguments": ["a"]}',
        '{"name": "pay", "to": "a"}',
        '{"name": "pay", "arguments": {"to": "a</tool_call> secret',
        f"{{'name': 'pay', 'arguments': {{'to': '</tool_call>{CALL}'}}}}",
        "[" * 5000,
        "<function=pay><parameter=to>a</parameter><parameter=to>b</parameter></function>",
        "<function=pay><parameter=to>a<parameter=note>b</parameter></function>",
        "<function=pay><parameter=to>a</parameter></function></tool_call> secret</parameter></function>",
        "pay<arg_key>to</arg_key><arg_value>7</arg_value>",
        ' pay (to="7")',
        "",
    ],
    ids=lambda body: body[:60],
)
@pytest.mark.parametrize(("name", "opener"), [("qwen3", "<tool_call>"), ("mistral_nemo", "[TOOL_CALLS]")])
def test_a_call_with_no_single_reading_is_malformed(name, opener, body):
    assert parsed(name, f"Well {opener}{body}") == ("", "Well", [None])


@pytest.mark.parametrize("raw", [JSON, f"{JSON}</tool_call>", FUNCTION, f"[TOOL_CALLS][{JSON}]"])
def test_a_call_in_another_format_is_malformed(raw):
    assert parsed("qwen3", raw)[2] == [None]


@pytest.mark.parametrize("name", ["llama3_1", "qwen3", "gptoss", "mistral_nemo", "smollm2"])
@pytest.mark.parametrize(
    "raw",
    [
        '{"model": "small", "parameters": 360}',
        '{"name": "small", "parameters": 360}',
        '{"name": "Paris"}',
        '{"model": "small", "parameters": {"size": 360}}',
        "The <tool_call> tag opens a call, and [TOOL_CALLS] does so too. Then pay.",
        '<function name="sum"> is XML.',
        "  Spaces stay. \n",
    ],
)
def test_prose_stays_prose(name, raw):
    assert parsed(name, raw) == ("", raw, [])


@pytest.mark.parametrize("raw", ["<tool_call>", "Write <tool_call>NAME</tool_call>.", f"Qwen writes {CALL} to call."])
def test_with_no_tools_a_mention_is_prose(raw):
    assert parsed("qwen3", raw, with_tools=False) == ("", raw, [])


def test_with_no_tools_a_whole_call_is_still_recorded_as_one():
    assert parsed("qwen3", CALL, with_tools=False) == ("", "", [PAID])


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "null", None),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": "string", "nullable": True}, "None", None),
        ({"type": ["string", "null"]}, "none", "none"),
        ({"type": "string"}, "None", "None"),
        ({"type": "string"}, "[1]", "[1]"),
        ({"type": ["string", "array"]}, "['a']", ["a"]),
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["1", 2]}, "1", "1"),
        ({"const": True}, "True", True),
        ({"allOf": [{"type": "integer"}]}, "2", 2),
        ({"$ref": "#/definitions/Place"}, '{"x": 1}', {"x": 1}),
        ({"$ref": "#/properties/key"}, "7", "7"),
        ({"type": "integer"}, "seven", "seven"),
        (True, "7", "7"),
    ],
)
def test_markup_takes_its_types_from_the_schema(schema, text, value):
    found = typed_value(text, "key", {"properties": {"key": schema}, "definitions": {"Place": {"type": "object"}}})
    assert (found, type(found)) == (value, type(value))


PIECES = [
    *("<think>", "</think>", "[THINK]", "[/THINK]", "<|channel>thought", "<channel|>", "<tool_call>", "</tool_call>"),
    *(
        CALL,
        JSON,
        LLAMA,
        FUNCTION,
        "[TOOL_CALLS]",
        "[",
        "{",
        '{"name": "',
        "<",
        "`",
        "```",
        " ",
        "\n",
        "Hi.",
        "A sentence that is long enough for its search to be remembered. ",
        "to",
        "pay",
    ),
    *("<|channel|>analysis<|message|>", "<|channel|>final<|message|>", "<|end|>", "<|start|>assistant", "<|call|>"),
    *(" to=functions.pay<|channel|>commentary json<|message|>{}", " to=self<|message|>", " to=user<|message|>"),
    *("<|eom|>", "<|content_text|>", "<|content_thinking|>", "<|end_message|>", "<|message_model|>"),
    'pay<|content_invoke_tool_json|>{"name":"pay","args":{}}',
]


@pytest.mark.parametrize("name", ["smollm2", "qwen3_5_think", "llama3_1", "gptoss", "muse_spark", "inkling"])
@settings(max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), st.sampled_from(["stop", "length"]), st.booleans())
def test_what_is_certain_only_grows_and_starts_the_response(name, raw, finish, with_tools):
    prompt = asked(name, with_tools)
    final = chat(name).response(prompt, Text(raw, [], []), finish)
    steps = [chat(name).certain(prompt, raw[:end]) for end in range(len(raw) + 1)]
    for (reasoning, text), later in zip(steps, [*steps[1:], (final.reasoning, final.text)], strict=True):
        assert later[0].startswith(reasoning)
        assert later[1].startswith(text)


@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
def test_reasoning_and_text_stream_before_the_answer_ends(name):
    written = chat(name).write_answer(asked(name), Message(role="assistant", reasoning="Hm, so.", content="Yes, Bo."))
    assert chat(name).certain(asked(name), written[: written.index(" so.")]) == ("Hm,", "")
    assert chat(name).certain(asked(name), written) == ("Hm, so.", "Yes, Bo.")


@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
def test_a_call_that_an_engine_left_in_the_text_is_found_without_a_tokenizer(name):
    written = chat(name).template.dialect.with_calls(
        "", [ToolCall(id="", name="pay", arguments={"to": "Bo"})], native=True
    )
    pay, balance = to_request("x", TOOLS).tools
    assert unparsed_calls(written, [pay])
    assert unparsed_calls(written[: written.index("Bo")], [pay])
    assert not unparsed_calls(written, [balance])
    assert not unparsed_calls(f"<think>{written}</think>I will pay.", [pay])


def test_a_bare_python_list_of_calls_in_the_text_is_found():
    pay, balance = to_request("x", TOOLS).tools
    assert unparsed_calls('[pay(to="Bo")]', [pay])
    assert not unparsed_calls('[pay(to="Bo")]', [balance])
    assert not unparsed_calls("[pay(ment) is due](https://example.com)", [pay])


def test_spelled_control_tokens_are_found():
    tokens = [
        "<|im_start|>",
        "[INST]",
        "<start_of_turn>",
        "<｜User｜>",
        "<turn|>",
        "<|turn>",
        "</tool_response>",
        "<<SYS>>",
        "</s>",
    ]
    text = "a | b <b>[1]</b> x <| y |> z <s>old</s> <user>Bo</user>" + " and ".join(tokens)
    assert [text[start:end] for start, end in control_tokens(text)] == tokens


def test_an_unknown_format_is_read_by_the_tokenizer_s_response_template():
    template = source("qwen2_5").replace("tool_call>", "act>")
    assert not ChatFormat(byte_tokenizer(template), None).template.dialect.call_format
    tokenizer = byte_tokenizer(template)
    calls = {"open": "<act>", "close": "</act>", "repeats": True, "content": "json"}
    tokenizer.response_template = {
        "start_anchor": "<|im_start|>assistant\n",
        "fields": {
            "thinking": {"open": "<hm>", "close": "</hm>"},
            "tool_calls": calls | {"transform": {"type": "function", "function": "{content}"}},
            "content": {"close": "<|im_end|>", "content": "text"},
        },
    }
    described = ChatFormat(tokenizer, None)
    prompt = described.prompt(to_request("Pay.", TOOLS))
    response = read(described, prompt, f"<hm>So.</hm>Sure. <act>{JSON}</act>")
    assert (response.reasoning, response.text, summary(response.tool_calls)) == ("So.", "Sure.", [PAID])
    broken = read(described, prompt, '<act>{"name": ')
    assert summary(broken.tool_calls) == ["it does not fit the model's response template"]
