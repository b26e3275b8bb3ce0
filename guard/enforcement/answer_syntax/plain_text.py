"""Checks on text that another engine rendered or parsed. They need no tokenizer."""

from collections.abc import Sequence

from guard.enforcement.answer_syntax.answers import AnswerSyntax
from guard.enforcement.answer_syntax.formats import CONTROL_TOKEN
from guard.evidence import Span, Tool

_ALSO_MARKUP = ("<s>", "<system>", "<user>", "<assistant>")


def unparsed_calls(text: str, tools: Sequence[Tool]) -> list[Span]:
    """Where an answer's text holds a call, whole or broken, to one of `tools`, in any known format.

    Such a call is one that the engine failed to parse. One inside a block of reasoning does not count.
    """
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
