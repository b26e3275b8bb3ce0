"""Real chat templates: those that trl ships, on a tokenizer of bytes, and a few real tokenizers."""

from functools import cache

from transformers import AutoTokenizer

from evaluations.chat_templates import FOLDER, TOOLS, chat_format, read, summary
from guard.chat.messages import to_request
from guard.chat.prompt import ChatFormat
from tests.tiny import tiny_tokenizer

REAL = {
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "SmolLM3": "HuggingFaceTB/SmolLM3-3B",
    "Granite 4": "ibm-granite/granite-4.0-350m",
    "Granite 3.3": "ibm-granite/granite-3.3-2b-instruct",
}
ONE_OF_EACH_FORMAT = [
    *("smollm2", "smollm3", "qwen3", "qwen3_5_think", "qwen3_coder_v2", "glm4_7", "glm4moe", "llama3_1"),
    *("mistral_nemo", "mistral_medium_3_5", "gemma4", "gemma4_v5", "gptoss", "lfm2_2_5", "lfm2_2_5_v3"),
    *("lfm2_2_5_vl_v2", "olmo3_instruct", "minicpm5", "deepseekv4_1_flash", "muse_spark", "inkling"),
]


def source(name):
    return (FOLDER / f"{name}.jinja").read_text(encoding="utf-8")


@cache
def chat(name):
    if name in REAL:
        return ChatFormat(AutoTokenizer.from_pretrained(REAL[name]), None)
    return ChatFormat(tiny_tokenizer(None), None) if name == "base" else chat_format(name)


@cache
def asked(name, with_tools=True):
    return chat(name).prompt(to_request("Pay.", TOOLS if with_tools else None))


def parsed(name, raw, *, with_tools=True, finish="stop"):
    """The reasoning, text and calls of an answer. A malformed call is None."""
    response = read(chat(name), asked(name, with_tools), raw, finish)
    calls = [None if isinstance(call, str) else call for call in summary(response.tool_calls)]
    return response.reasoning, response.text, calls
