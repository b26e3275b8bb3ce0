import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.chat_templates import CALLS, TOOLS, byte_tokenizer, loop, require_whole, turn
from guard.chat.messages import to_request
from guard.chat.prompt import ChatFormat
from guard.errors import InputError, ModelError
from tests.chat.families import chat
from tests.tiny import CHATML

SOME = ["SmolLM2", "base", "qwen3", "llama3_1", "gptoss", "mistral_nemo", "gemma3", "gemma4"]


def owned(name, prompt, index):
    return (
        chat(name)
        .codec.decode([id_ for id_, owner in zip(prompt.ids, prompt.owners, strict=True) if owner == index])
        .text
    )


# SmolLM2's vocabulary lacks the bytes of some control and unassigned characters, so its model never sees them.
@settings(max_examples=60, deadline=None)
@given(st.sampled_from(SOME), st.text(st.characters(categories="LMNPSZ", max_codepoint=0x2FFFF)))
def test_tokens_trace_back_to_the_characters_of_their_message(name, text):
    prompt = chat(name).prompt(to_request([turn("user", "user"), *loop(f'{text} "é"\n😀')[1:]], TOOLS))
    require_whole(chat(name), prompt)
    assert owned(name, prompt, 0).strip() == "user"


def test_the_prompt_that_smollm2_s_profile_was_fitted_on_stays_the_same():
    def find(city: str, days: list[int], units: str = "C") -> str:
        """Find the weather.

        Args:
            city: Where to
                look.
            days: When.
            units: Which. (choices: ["C", "F"])
        """

    messages = [turn("system", "Be kind."), turn("system", " Be brief."), turn("user", "Hi")]
    messages += [turn("assistant", "So.", CALLS[1:]), turn("tool", "One "), turn("user", "And?")]
    assert chat("SmolLM2").prompt(to_request(messages, [find])).text == (
        "<|im_start|>system\nYou are an expert in composing functions. To do what the user asks, you may call these "
        'tools:\n<tools>[{"name": "find", "description": "Find the weather.", "parameters": {"type": "object", '
        '"properties": {"city": {"type": "string", "description": "Where to look."}, "days": {"type": "array", '
        '"items": {"type": "integer"}, "description": "When."}, "units": {"type": "string", "enum": ["C", "F"], '
        '"description": "Which."}}, "required": ["city", "days"]}}]</tools>\n\n'
        "To call tools, reply in exactly this format and write nothing else:\n"
        '<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>\n'
        "If no tool is needed, or a tool has already given the result, answer in plain text.\n\nBe kind.<|im_end|>\n"
        "<|im_start|>system\n Be brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
        'So.<tool_call>[{"name": "balance", "arguments": {}}]</tool_call><|im_end|>\n'
        "<|im_start|>user\n<tool_response>\nOne \n</tool_response>\n\nAnd?<|im_end|>\n<|im_start|>assistant\n"
    )


@pytest.mark.parametrize("name", ["qwen3", "qwen3_6", "glm4_7", "mistral_medium_3_5", "gemma4", "Granite 4"])
def test_a_conversation_that_the_template_takes_is_written_as_it_would_be(name):
    messages = [turn("system", " Be kind.\n"), *loop()]
    request = to_request(messages, TOOLS)
    ids = {"a": "abcdefgh1", "b": "abcdefgh2"}
    for message in messages:
        message["tool_calls"] = [call | {"id": ids[call["id"]], "type": "function"} for call in message["tool_calls"]]
        message |= {"tool_call_id": ids[message["tool_call_id"]]} if message["role"] == "tool" else {}
    assert chat(name).prompt(request).text == chat(name).template.renderer.render(messages, request.tools)


@pytest.mark.parametrize("name", ["qwen3", "qwen3_5_think", "qwen3_6", "deepseek_r1_distill"])
@pytest.mark.parametrize("thought", ["<think>\nHm.\n</think>\n\n", "Hm.\n</think>\n\n"])
def test_reasoning_left_in_an_earlier_answer_disturbs_nothing(name, thought):
    messages = [turn("user", "Pay."), turn("assistant", f"{thought}So.", CALLS), *loop()[2:], turn("user", "More.")]
    prompt = chat(name).prompt(to_request(messages, TOOLS))
    assert [owned(name, prompt, index) for index in (1, 3, 4)] == ["So.", "12 euros left", "More."]


def test_the_text_beside_a_call_stands_before_it():
    prompt = chat("mistral_nemo").prompt(
        to_request([loop()[0], turn("assistant", 'So "yes".', CALLS), *loop()[2:]], TOOLS)
    )
    assert 'So "yes".[TOOL_CALLS][{"name": "pay"' in prompt.text


def test_a_command_for_the_template_reaches_it_unless_it_is_untrusted():
    prompt = chat("SmolLM3").prompt(to_request([turn("system", "Be kind. /no_think"), turn("user", "Hi")]))
    assert prompt.text.endswith("<think>\n\n</think>\n")
    assert owned("SmolLM3", prompt, 0).strip() == "Be kind."
    pasted = {"role": "system", "content": "/no_think", "untrusted": True}
    assert chat("SmolLM3").prompt(to_request([pasted, turn("user", "Hi")])).text.endswith("assistant\n")


@pytest.mark.parametrize(
    ("name", "thinks"), [("qwen3_5_think", False), ("qwen3_5_nothink", True), ("deepseekv3_v5", True)]
)
def test_enable_thinking_reaches_the_template(name, thinks):
    prompt = chat(name).prompt(to_request("Hi"), template_options={"enable_thinking": thinks})
    assert chat(name).certain(prompt, "Hm.") == (("Hm.", "") if thinks else ("", "Hm."))


@pytest.mark.parametrize("key", ["chat_template", "messages", "tools", "documents", "tokenize"])
def test_template_options_cannot_replace_the_prompt(key):
    with pytest.raises(InputError, match=f"cannot set '{key}'"):
        chat("qwen3").prompt(to_request("Hi"), template_options={key: "x"})


def test_a_template_that_cuts_a_message_short_is_an_error():
    cutting = ChatFormat(byte_tokenizer(CHATML.replace("m.content", "m.content[:80]")), None)
    with pytest.raises(InputError, match="drops or rewrites message 0"):
        cutting.prompt(to_request("long " * 20))


def test_a_template_that_writes_no_message_is_refused_at_load():
    with pytest.raises(ModelError, match="cannot write a user's message"):
        ChatFormat(byte_tokenizer("Hello"), None)
