"""Checks on text that another engine rendered or parsed. They need no tokenizer."""

import re
from collections.abc import Sequence

from guard.enforcement.answer_syntax.answers import AnswerSyntax
from guard.enforcement.answer_syntax.formats import CONTROL_TOKEN
from guard.evidence import Span, Tool

_ALSO_MARKUP = ("<s>", "<system>", "<user>", "<assistant>")
_PYTHON_LIST = re.compile(r"\s*\[\s*([\w.-]+)\(\s*(?:\)|\w+\s*=)")
"""How Llama 3.2 and 4 begin their calls, with no mark before them."""


def unparsed_calls(text: str, tools: Sequence[Tool]) -> list[Span]:
    """Where an answer's text holds a call, whole or broken, to one of `tools`, in any known format.

    Such a call is one that the engine failed to parse. One inside a block of reasoning does not count.
    """
    bare = _PYTHON_LIST.match(text)
    if bare and any(tool.name == bare[1] for tool in tools):
        return [(0, len(text))]
    parts = AnswerSyntax(call_formats=(), tools=tuple(tools)).parse(text)
    return [call.span for call in parts.calls if call.span]


def control_tokens(text: str) -> list[Span]:
    """Where `text` spells a control token of any known family, such as `<|im_start|>` or `[INST]`.

    A few of them are also ordinary markup. Those count only when they are not in a pair, like `<s>old</s>`.
    """
    spans = []
    unclosed: dict[str, list[Span]] = {tag: [] for tag in _ALSO_MARKUP}
    for found in CONTROL_TOKEN.finditer(text):
        opened = unclosed.get(found[0].replace("/", ""))
        if opened is not None and "/" not in found[0]:
            opened.append(found.span())
        elif opened:
            opened.pop()
        else:
            spans.append(found.span())
    return sorted(spans + [span for opened in unclosed.values() for span in opened])
