"""How each family of models marks its reasoning and its tool calls. A new format is one entry in a table here.

No entry names a model. A model's formats are found by having its chat template write a sample and reading it back.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from guard.enforcement.answer_syntax.call_readers import NAME, CallReader, Headed, Markup, json_calls, python_calls
from guard.enforcement.answer_syntax.literals import GEMMA_QUOTE, Cursor

OFFERED = "{offered}"
"""In a `CallFormat.pattern`, this stands for the name of any offered tool."""


@dataclass(frozen=True)
class CallFormat:
    """One way of writing tool calls."""

    name: str
    opener: str
    """The mark that opens a call."""
    read: CallReader
    closer: str = ""
    """The mark that closes it, if there is one."""
    pattern: str = ""
    """A regular expression for the opening, where that is more than `opener`. Reading then starts at its start."""
    marks: tuple[str, ...] = ()
    """Other marks in a call, which must not be hidden if a tokenizer holds them as special tokens."""
    separator: str = "\n"
    """What stands between two calls, for a template that writes only one in a message."""
    write: Callable[[Sequence[dict[str, Any]]], str] | None = None
    """Writes calls, each a `name` and its `arguments`, for a template that asks for this format and cannot write it."""

    @property
    def opening(self) -> str:
        """The regular expression that finds a call."""
        return self.pattern or re.escape(self.opener)


@dataclass(frozen=True)
class ReasoningFormat:
    """One way of setting reasoning apart: between two tags, or as one of several channels."""

    name: str
    opener: str
    closer: str
    """With channels, this closes every part of an answer."""
    next_part: str = ""
    """With channels, what starts each part after the first."""
    text_openers: tuple[str, ...] = ()
    """With channels, the headers of a part that the user should see. The first is the usual one."""


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def write_tagged_list(calls: Sequence[dict[str, Any]]) -> str:
    """Calls as the guard's own tool prompt asks for them."""
    return f"<tool_call>{_dumps(calls)}</tool_call>"


def _write_tagged(calls: Sequence[dict[str, Any]]) -> str:
    return "\n".join(f"<tool_call>\n{_dumps(call)}\n</tool_call>" for call in calls)


_FUNCTION_TAGS = Markup(
    header=r"<function=(?P<name>[^<>\n]+)>",
    key=r"<parameter=(?P<key>[^<>\n]+)>\n?",
    value_closer="</parameter>",
    footer="</function>",
    padding=r"\n?",
    repeats=True,
)
_PART_START = r"(?<=^|<\|start\|>assistant)"
_ARGUMENTS = r'"(?:parameters|arguments)"\s*:'

TAGGED_JSON = CallFormat("JSON in tags", "<tool_call>", json_calls, "</tool_call>", write=_write_tagged)
BARE_JSON = CallFormat(
    "bare JSON",
    "",
    json_calls,
    pattern=r'(?:\[\s*)?\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?(?:'
    rf'"(?:name|function)"\s*:\s*"{OFFERED}"\s*(?:\}}|,\s*{_ARGUMENTS})'
    rf'|(?:"name"\s*:\s*"{NAME}"\s*,\s*)?{_ARGUMENTS}\s*\{{)',
    separator="; ",
)

CALL_FORMATS = (
    TAGGED_JSON,
    CallFormat("function tags", "<tool_call>", _FUNCTION_TAGS, "</tool_call>"),
    # Qwen3-Coder often leaves out the opening tag.
    CallFormat("function tags", "<function=", _FUNCTION_TAGS, "</tool_call>", pattern="<function="),
    CallFormat(
        "key and value tags",
        "<tool_call>",
        Markup(
            header=rf"(?P<name>{NAME})",
            key=r"<arg_key>(?P<key>[^<>\n]+)</arg_key>\s*<arg_value>",
            value_closer="</arg_value>",
            footer="(?=</tool_call>)",
        ),
        "</tool_call>",
        marks=("<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"),
    ),
    BARE_JSON,
    CallFormat("JSON after a Python tag", "<|python_tag|>", json_calls),
    CallFormat("Mistral list", "[TOOL_CALLS]", json_calls),
    CallFormat(
        "Mistral name and arguments",
        "[TOOL_CALLS]",
        Headed(rf"(?P<name>{NAME})(?:\[CALL_ID\]\w+)?\[ARGS\]"),
        marks=("[CALL_ID]", "[ARGS]"),
    ),
    CallFormat(
        "Granite 3 list",
        "<|tool_call|>",
        json_calls,
        "<|/tool_call|>",
        write=lambda calls: f"<|tool_call|>{_dumps(calls)}",
    ),
    CallFormat(
        "Gemma",
        "<|tool_call>",
        Headed(rf"call:(?P<name>{NAME})", arguments=Cursor.literal),
        "<tool_call|>",
        marks=(GEMMA_QUOTE,),
    ),
    CallFormat("Python list", "<|tool_call_start|>", python_calls, "<|tool_call_end|>"),
    CallFormat("Python lines", "<function_calls>", python_calls, "</function_calls>"),
    CallFormat(
        "Harmony",
        "<|call|>",
        Headed(
            rf"(?:<\|channel\|>\w+ )?to=(?:functions\.)?(?P<name>{NAME})"
            r"(?:[\w ]|<\|channel\|>|<\|constrain\|>)*<\|message\|>"
        ),
        pattern=rf"{_PART_START} ?to={NAME} ?<\|channel\|>|<\|channel\|>\w+ to=",
        marks=("<|channel|>", "<|constrain|>", "<|message|>"),
        separator="<|call|><|start|>assistant",
    ),
    CallFormat(
        "DeepSeek",
        "<｜tool▁calls▁begin｜>",
        Headed(
            rf"<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?(?P<name>{NAME})(?:<｜tool▁sep｜>|\s*```json)",
            footer=r"(?:```)?<｜tool▁call▁end｜>",
            repeats=True,
        ),
        "<｜tool▁calls▁end｜>",
        marks=("<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"),
    ),
    CallFormat(
        "DSML",
        "<｜DSML｜ calls>",
        Markup(
            header=r'<｜DSML｜ invoke name="(?P<name>[^"\n]+)">',
            key=r'<｜DSML｜ parameter name="(?P<key>[^"\n]+)" string="(?P<string>true|false)">',
            value_closer="</｜DSML｜ parameter>",
            footer="</｜DSML｜ invoke>",
            repeats=True,
        ),
        "</｜DSML｜ calls>",
    ),
    CallFormat(
        "MiniCPM",
        '<function name="',
        Markup(
            header=r'<function name="(?P<name>[^"\n]+)">',
            key=r'<param name="(?P<key>[^"\n]+)">',
            value_closer="</param>",
            footer="</function>",
            cdata=True,
        ),
        pattern='<function name="',
        marks=("<param", "</param>", "</function>"),
    ),
    CallFormat(
        "ATEM",
        "<atem:function_calls>",
        Markup(
            header=rf"(?:to={NAME}<\|message\|>\s*)?(?:<atem:function_calls>\s*)?"
            r'<atem:invoke name="(?P<name>[^"\n]+)">',
            key=r'<atem:parameter name="(?P<key>[^"\n]+)">',
            value_closer="</atem:parameter>",
            footer="</atem:invoke>",
            repeats=True,
        ),
        "</atem:function_calls>",
        pattern=rf"{_PART_START} ?to=(?!(?:self|user|commentary)<){NAME}<\|message\|>|<atem:function_calls>",
    ),
    CallFormat(
        "Inkling",
        "<|content_invoke_tool_json|>",
        Headed(
            r'[^<]*<\|content_invoke_tool_json\|>\{\s*"name":\s*"(?P<name>[^"\\]+)",\s*"args":',
            footer=r"\}",
        ),
        pattern=rf"(?:(?<=^|<\|message_model\|>){NAME})?<\|content_invoke_tool_json\|>",
    ),
)

THINK_TAGS = ReasoningFormat("think tags", "<think>", "</think>")

REASONING_FORMATS = (
    THINK_TAGS,
    ReasoningFormat("thinking tags", "<thinking>", "</thinking>"),
    ReasoningFormat("thought tags", "<thought>", "</thought>"),
    ReasoningFormat("Seed's think tags", "<seed:think>", "</seed:think>"),
    ReasoningFormat("think triangles", "◁think▷", "◁/think▷"),
    ReasoningFormat("THINK marks", "[THINK]", "[/THINK]"),
    ReasoningFormat("thought channel", "<|channel>thought", "<channel|>"),
    ReasoningFormat(
        "analysis channel",
        "<|channel|>analysis<|message|>",
        "<|end|>",
        next_part="<|start|>assistant",
        text_openers=(
            "<|channel|>final<|message|>",
            "<|channel|>commentary<|message|>",
            "<|channel|>final <|constrain|>json<|message|>",
        ),
    ),
    ReasoningFormat(
        "message to self",
        " to=self<|message|>",
        "<|eom|>",
        next_part="<|start|>assistant",
        text_openers=(" to=user<|message|>", " to=commentary<|message|>"),
    ),
    ReasoningFormat(
        "thinking part",
        "<|content_thinking|>",
        "<|end_message|>",
        next_part="<|message_model|>",
        text_openers=("<|content_text|>",),
    ),
)

TEXT_WRAPPERS = ("<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|call|>", "<|return|>")
"""Marks that some templates put around the parts of an answer, and that are no part of its text."""

CONTROL_TOKEN = re.compile(
    r"<[|｜][^\s<>]{1,60}>|<[^\s<>|]{1,60}\|>|</?｜DSML｜"
    r"|</?(?:s|bos|eos|think|tool_call|tool_response|tool_result|function_calls|arg_key|arg_value)>"
    r"|</?(?:system|user|assistant)>|<(?:start|end)_of_(?:turn|utterance)>|<</?SYS>>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS|TOOL_CONTENT|CALL_ID|ARGS|THINK|MODEL_SETTINGS)\]"
    r"|\[gMASK\]|<sop>|〈\|EOS\|〉"
)
"""The spelling of a mark that gives a prompt its structure, in any known family."""
