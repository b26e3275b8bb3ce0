import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from evaluations.chat_templates import CHECKS, NAMES, PAGE, read, summary, table
from guard.evidence import Message, ToolCall
from tests.chat.families import ONE_OF_EACH_FORMAT, REAL, asked, chat

FRAGMENTS = [
    *("</tool_call>", "<tool_call>", "</function>", "</parameter>", "</arg_value>", "</param>", "]]>", "<![CDATA["),
    *("[TOOL_CALLS]", "[ARGS]", "<tool_call|>", "<|tool_call_end|>", "</function_calls>", "<think>", "</think>"),
    *('"', "'", "\\", "\\n", "\n", "\r", "\t", " ", "{", "}", "[", "]", "(", ")", ",", ":", ";", "=", "&amp;", "`"),
    *("null", "None", "true", "7", "1.0", '{"name": "balance", "parameters": {}}', "é", "😀", "\\u0041", "\x01"),
]
AWKWARD = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=5).map("".join)
NUMBERS = st.integers(-(10**20), 10**20) | st.floats(allow_nan=False, allow_infinity=False)
KEYS = st.sampled_from(["a", "b_c", "two words", "é"])
DATA = st.recursive(
    st.none() | st.booleans() | NUMBERS | AWKWARD,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
ARGUMENTS = st.fixed_dictionaries(
    {"to": AWKWARD},
    optional={"amount": NUMBERS, "urgent": st.booleans(), "note": st.none(), "details": st.dictionaries(KEYS, DATA)},
)
UNQUOTED = ("function tags", "key and value tags", "MiniCPM")


def test_every_family_works_and_the_manual_has_its_row():
    generated = table()
    assert "wrong" not in generated
    assert "refused" not in generated
    assert len(NAMES) > 100
    assert generated in PAGE.read_text(encoding="utf-8"), "Run python evaluations/chat_templates.py"


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", REAL)
def test_real_tokenizers_pass_the_same_checks(name, check):
    assert CHECKS[check](chat(name)) is None  # A check raises what it finds.


@pytest.mark.parametrize(
    ("name", "call_format"),
    [("SmolLM3", "JSON in tags"), ("Granite 4", "JSON in tags"), ("Granite 3.3", "Granite 3 list")],
)
def test_a_model_gets_its_own_tool_prompt(name, call_format):
    assert chat(name).template.dialect.call_format.name == call_format
    assert "composing functions" not in asked(name).text


@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
@settings(max_examples=40, deadline=None)
@given(st.lists(ARGUMENTS, min_size=1, max_size=2))
def test_a_written_call_is_read_back_the_same(name, arguments):
    calls = tuple(ToolCall(id=str(index), name="pay", arguments=one) for index, one in enumerate(arguments))
    # Muse Spark's template puts a space into every `<|` that it is given.
    assume(name != "muse_spark" or "<|" not in str(arguments))
    prompt = asked(name)
    written = chat(name).write_answer(prompt, Message(role="assistant", content="Sure.", tool_calls=calls))
    response = chat(name).response(prompt, chat(name).codec.encode(written), "stop")
    assert response.text == "Sure."
    if is_ambiguous(name, arguments) and any(call.malformed for call in response.tool_calls):
        assert all(call.malformed or call.arguments in arguments for call in response.tool_calls)
    else:
        assert summary(response.tool_calls) == summary(calls)


def is_ambiguous(name, arguments):
    """Markup has no escapes, so it cannot write a value that holds the very tags that end a value and a call."""
    known = chat(name).template.dialect.call_format
    return known and known.name in UNQUOTED and known.read.value_closer in str(arguments)


@pytest.mark.parametrize("name", [*ONE_OF_EACH_FORMAT, *REAL])
def test_a_forced_call_opens_outside_reasoning_and_names_its_tool(name):
    prompt = asked(name)
    calls = [ToolCall(id="", name="pay", arguments={"to": "x"}), ToolCall(id="", name="balance")]
    for call, opening in zip(calls, chat(name).call_openings(prompt, ["pay", "balance"]), strict=True):
        written = chat(name).write_answer(prompt, Message(role="assistant", tool_calls=(call,)))
        assert chat(name).codec.ids(written)[: len(opening)] == opening
        assert call.name in chat(name).codec.decode(opening).text
        for stop in chat(name).stops_after_call(prompt):
            written = written.partition(stop)[0]
        assert summary(read(chat(name), prompt, written).tool_calls) == summary([call])
