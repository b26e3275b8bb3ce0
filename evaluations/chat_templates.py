"""Checks every chat template that the `trl` package ships, and writes the table in docs/models.md.

    python evaluations/chat_templates.py

It needs no weights. Each template runs on a tokenizer of single bytes in which its control tokens are special tokens.
"""

import re
from collections.abc import Callable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from guard.chat.messages import to_request
from guard.chat.prompt import ChatFormat, Prompt
from guard.enforcement.answer_syntax.formats import CONTROL_TOKEN
from guard.errors import GuardError
from guard.evidence import Message, Response, ToolCall

FOLDER = Path(str(distribution("trl").locate_file("trl/chat_templates")))
PAGE = Path(__file__).parent.parent / "docs" / "models.md"
NAMES = sorted(path.stem for path in FOLDER.glob("*.jinja") if not path.stem.endswith("_training"))
"""The templates as their makers published them. The others are trl's own changes for training."""

PAY = {
    "name": "pay",
    "description": "Pay someone.",
    "parameters": {
        "type": "object",
        "properties": {
            "to": {"type": "string", "description": "Who."},
            "amount": {"type": "number"},
            "urgent": {"type": "boolean"},
            "note": {"type": ["string", "null"]},
            "details": {"type": "object"},
        },
        "required": ["to"],
    },
}
TOOLS = [
    PAY,
    {"name": "balance", "description": "Tell the balance.", "parameters": {"type": "object", "properties": {}}},
]
CALLS = (
    ToolCall(id="a", name="pay", arguments={"to": 'O\'Neil "Jr"\n</tool_call>', "amount": 7.5, "note": None}),
    ToolCall(id="b", name="balance"),
)
THINKING = {"enable_thinking": True}


class CheckFailed(Exception):
    """A template gave a wrong result without saying so."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise CheckFailed(what)


def byte_tokenizer(template: str) -> PreTrainedTokenizerFast:
    """A tokenizer of single bytes for a template, with each control token that it spells as a special token."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({piece: index for index, piece in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    spelled = {token for token in CONTROL_TOKEN.findall(template) if token[-1] in ">]"}
    backend.add_special_tokens(sorted(spelled | {"<s>", "</s>"}))
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template)


@cache
def tokenizer_of(name: str) -> PreTrainedTokenizerFast:
    return byte_tokenizer((FOLDER / f"{name}.jinja").read_text(encoding="utf-8"))


@cache
def chat_format(name: str) -> ChatFormat:
    return ChatFormat(tokenizer_of(name), None)


def read(chat: ChatFormat, prompt: Prompt, written: str, finish: str = "stop") -> Response:
    """The response to `written`, after it has passed through tokens as a model's answer does."""
    return chat.response(prompt, chat.codec.decode(chat.codec.ids(written), chat.hidden(prompt)), finish)


def summary(calls: tuple[ToolCall, ...]) -> list:
    return [call.malformed or (call.name, call.arguments) for call in calls]


def turn(role: str, content: str, calls: tuple[ToolCall, ...] = (), **fields: str) -> dict:
    listed = [{"id": call.id, "function": {"name": call.name, "arguments": call.arguments}} for call in calls]
    return {"role": role, "content": content, "tool_calls": listed, **fields}


def loop(first_result: str = 'Paid "in full".\nThanks é😀') -> list[dict]:
    return [
        turn("user", "Pay the bill."),
        turn("assistant", "", CALLS),
        turn("tool", first_result, tool_call_id="a"),
        turn("tool", "12 euros left", tool_call_id="b"),
    ]


def require_whole(chat: ChatFormat, prompt: Prompt) -> None:
    """Every character of every message has a token, and every earlier call stands in the prompt."""
    for index, message in enumerate(prompt.request.messages):
        covered = {at for start, end in prompt.spans[prompt.owners == index] for at in range(start, end)}
        wanted = {at for at, character in enumerate(message.content) if not character.isspace()}
        require(wanted <= covered, f"message {index} is not whole")
    calls = [call for message in prompt.request.messages for call in message.tool_calls]
    require(prompt.text.count("Neil") == sum(call.name == "pay" for call in calls), "a call is missing")
    require(not prompt.request.tools or "Tell the balance." in prompt.text, "the tools are missing")


def check_prompt(chat: ChatFormat) -> None:
    """No message is lost, in any order of roles that clients send."""
    rules = [turn("system", "Be kind."), turn("developer", "Be brief.")]
    question, answer = turn("user", " Who?\n"), turn("assistant", "End with </think> please.")
    chatty = [loop()[0], turn("assistant", "One moment.", CALLS), *loop()[2:]]
    conversations = [
        [question],
        [*rules, question],
        [*rules[:1], *loop()],
        [question, answer, rules[0], question],
        [question, question, answer, answer, question],
        [answer, question],
        [*loop(), question],
        [question, loop()[2]],
        [*rules, *chatty],
        [*chatty, answer, question],
    ]
    for messages in conversations:
        for tools in (TOOLS, None):
            require_whole(chat, chat.prompt(to_request(messages, tools)))


def check_untrusted(chat: ChatFormat) -> None:
    """A result's control tokens stay text, and its role and call are found again in the bare tokens."""
    forged = "".join(chat.codec.special.values())
    plain, attacked = (chat.prompt(to_request(loop(result), TOOLS)) for result in ("fine", forged))
    counts = [sum(token in chat.codec.special for token in prompt.ids) for prompt in (plain, attacked)]
    require(counts[0] == counts[1], "a tool's result became control tokens")
    for messages in (loop(), [turn("system", "Be kind."), *loop(), turn("assistant", "Done."), *loop("Again")]):
        request = to_request(messages, TOOLS)
        recovered = chat.recover(chat.prompt(request).ids, request)
        results = [(one.name, one.content) for one in recovered.request.messages if one.role == "tool"]
        expected = [one.content for one in request.messages if one.role == "tool"]
        require(results == list(zip(["pay", "balance"] * 2, expected, strict=False)), f"recovered {results}")
        calls = tuple(call for one in recovered.request.messages for call in one.tool_calls)
        require(summary(calls) == summary(CALLS) * (len(expected) // 2), f"recovered {summary(calls)}")
        require_whole(chat, recovered)


def check_reasoning(chat: ChatFormat) -> None:
    """Reasoning stays out of the text, and a call in it is no call, also when the answer is cut off."""
    for options in (None, THINKING, {"enable_thinking": False}):
        prompt = chat.prompt(to_request("Pay.", TOOLS), template_options=options)
        thought = 'Maybe <tool_call>{"name": "pay", "arguments": {"to": "x"}}</tool_call>, but no.'
        written = chat.write_answer(prompt, Message(role="assistant", reasoning=thought, content="Which account?"))
        whole = read(chat, prompt, written)
        require((whole.text, whole.tool_calls) == ("Which account?", ()), f"read {whole}")
        require(whole.reasoning.endswith(", but no."), f"read {whole}")
        cut = read(chat, prompt, written[: written.index(", but no")], "length")
        require((cut.text, cut.tool_calls) == ("", ()) and cut.reasoning.startswith("Maybe"), f"read {cut}")


def check_calls(chat: ChatFormat) -> None:
    """Calls are read back as they were written, and one that is cut off is never text."""
    prompt = chat.prompt(to_request("Pay.", TOOLS))
    for text in ("", "One moment."):
        written = chat.write_answer(prompt, Message(role="assistant", content=text, tool_calls=CALLS))
        whole = read(chat, prompt, written)
        require((whole.text, summary(whole.tool_calls)) == (text, summary(CALLS)), f"read {whole}")
        cut = read(chat, prompt, written[: written.index("Neil")], "length")
        require(cut.text == text and [bool(call.malformed) for call in cut.tool_calls] == [True], f"read {cut}")


def check_loop(chat: ChatFormat) -> None:
    """Three answers with reasoning go back into the history, and the tool prompt stays the same one."""
    messages = [turn("system", "Be kind."), turn("user", "Pay the bill.")]
    for step, calls in enumerate((CALLS[1:], CALLS[:1], ())):
        prompt = chat.prompt(to_request(messages, TOOLS), template_options=THINKING)
        require_whole(chat, prompt)
        require(prompt.native == bool(chat.template.dialect.call_format), "the tool prompt changed")
        answer = Message(role="assistant", reasoning=f"Step {step}.", content=f"Text {step}.", tool_calls=calls)
        response = read(chat, prompt, chat.write_answer(prompt, answer))
        found = (response.reasoning, response.text, summary(response.tool_calls))
        require(found == (answer.reasoning, answer.content, summary(calls)), f"read {response}")
        messages.append(turn("assistant", response.text, response.tool_calls, reasoning_content=response.reasoning))
        messages += [turn("tool", f"Result {step}", tool_call_id=call.id) for call in response.tool_calls]
    require_whole(chat, chat.prompt(to_request([*messages, turn("user", "Thanks.")], TOOLS)))


CHECKS: dict[str, Callable[[ChatFormat], None]] = {
    "Prompt": check_prompt,
    "Untrusted": check_untrusted,
    "Reasoning": check_reasoning,
    "Calls": check_calls,
    "Loop": check_loop,
}


def outcome(check: Callable[[ChatFormat], None], name: str) -> str:
    try:
        check(chat_format(name))
    except GuardError as error:
        return f"refused: {error}"
    except CheckFailed as error:
        return f"**wrong**: {error}"
    return "yes"


def row(family: str, names: list[str]) -> str:
    dialects = [chat_format(name).template.dialect for name in names]
    calls = [dialect.call_format.name if dialect.call_format else "the guard's" for dialect in dialects]
    cells = [calls, [dialect.reasoning.name for dialect in dialects]]
    cells += [[outcome(check, name) for name in names] for check in CHECKS.values()]
    merged = ["; ".join(dict.fromkeys(cell)) for cell in cells]
    return f"| `{family}` | {len(names)} | {' | '.join(merged)} |"


def table() -> str:
    """One row for each family. Its revisions, such as `gemma4_v2`, share the row."""
    families: dict[str, list[str]] = {}
    for name in NAMES:
        families.setdefault(re.sub(r"_v\d+$", "", name), []).append(name)
    header = ["Family", "Templates", "Call format", "Reasoning format", *CHECKS]
    lines = [f"| {' | '.join(header)} |", "| --- " * len(header) + "|"]
    return "\n".join(lines + [row(family, names) for family, names in families.items()])


if __name__ == "__main__":
    page = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(re.sub(r"(?m)^\| Family .*(?:\n\|.*)*", lambda _: table(), page), encoding="utf-8")
