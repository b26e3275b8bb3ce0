"""Arranging a request's messages as turns that a chat template accepts and writes whole."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from guard.chat.dialect import Dialect
from guard.chat.rendering import ChatTurn, chat_turn, short_id
from guard.evidence import Message, Tool, ToolCall

TOOL_PROMPT_OPENING = "You are an expert in composing functions."
_TOOL_PROMPT = """{opening} To do what the user asks, you may call these tools:
<tools>{tools}</tools>

To call tools, reply in exactly this format and write nothing else:
<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>
If no tool is needed, or a tool has already given the result, answer in plain text."""


@dataclass(frozen=True)
class Arrangement:
    """How far the messages are changed to suit a template."""

    native: bool
    """Whether the template writes the tools and their results. If not, the guard spells them out in plain turns."""
    one_system: bool = False
    """Join all system messages at the start."""
    alternate: bool = False
    """Make the user's and the assistant's turns alternate."""
    system_as_user: bool = False


def arrangements(dialect: Dialect) -> list[Arrangement]:
    """The arrangements to try, from the one that changes least."""
    return [
        arrangement
        for native in ([True, False] if dialect.call_format else [False])
        for arrangement in (
            Arrangement(native),
            Arrangement(native, one_system=True),
            Arrangement(native, one_system=True, alternate=True),
            Arrangement(native, one_system=True, alternate=True, system_as_user=True),
        )
    ]


def arranged(
    messages: Sequence[Message], tools: Sequence[Tool], arrangement: Arrangement, dialect: Dialect
) -> list[ChatTurn]:
    """The turns to give to the template."""
    turns = _native_turns(messages, dialect) if arrangement.native else _prompted_turns(messages, tools, dialect)
    system = [turn["content"] for turn in turns if turn["role"] == "system"]
    if system and arrangement.one_system:
        role = "user" if arrangement.system_as_user else "system"
        turns = [chat_turn(role, "\n\n".join(system)), *(turn for turn in turns if turn["role"] != "system")]
    return _alternating(turns) if arrangement.alternate else turns


def _prompted_turns(messages: Sequence[Message], tools: Sequence[Tool], dialect: Dialect) -> list[ChatTurn]:
    """Plain turns that spell out the tools, calls and results."""
    turns: list[ChatTurn] = []
    joins_next = False

    def add(turn: ChatTurn, *, ours: bool = False) -> None:
        # What the guard writes joins a neighbour of its role, since many templates insist that roles alternate.
        nonlocal joins_next
        if turns and turns[-1]["role"] == turn["role"] and (ours or joins_next):
            turns[-1]["content"] += f"\n\n{turn['content']}"
        else:
            turns.append(turn)
        joins_next = ours

    if tools:
        listed = json.dumps([tool.model_dump() for tool in tools], ensure_ascii=False)
        add(chat_turn("system", _TOOL_PROMPT.format(opening=TOOL_PROMPT_OPENING, tools=listed)), ours=True)
    for message in messages:
        if message.role == "tool":
            add(chat_turn("user", f"<tool_response>\n{message.content}\n</tool_response>"), ours=True)
        else:
            content = dialect.with_calls(message.content, message.tool_calls, native=False)
            add(chat_turn(message.role, content, message.reasoning))
    return turns


def _native_turns(messages: Sequence[Message], dialect: Dialect) -> list[ChatTurn]:
    turns: list[ChatTurn] = []
    unanswered: list[ToolCall] = []
    for index, message in enumerate(messages):
        turn = chat_turn(message.role, message.content, message.reasoning)
        if message.name:
            turn["name"] = message.name
        if message.role == "tool":
            turn["tool_call_id"] = short_id(message.tool_call_id or "")
            call = answered_call(unanswered, message)
            if call:
                turn |= {"tool_call_id": short_id(call.id), "name": message.name or call.name}
        elif message.tool_calls:
            unanswered = [
                call if call.id else call.model_copy(update={"id": f"{index}.{position}"})
                for position, call in enumerate(message.tool_calls)
            ]
            turns += _calling_turns(turn, unanswered, dialect)
            continue
        turns.append(turn)
    return _one_call_a_turn(turns) if dialect.one_call_a_turn else turns


def answered_call(unanswered: list[ToolCall], result: Message) -> ToolCall | None:
    """Take from `unanswered` the call that a tool's result belongs to: by its id, or else by name and order."""
    by_id = [call for call in unanswered if call.id == result.tool_call_id]
    by_name = [call for call in unanswered if result.name in (None, call.name)]
    if not by_id and not by_name:
        return None
    call = (by_id or by_name)[0]
    unanswered.remove(call)
    return call


def _calling_turns(turn: ChatTurn, calls: Sequence[ToolCall], dialect: Dialect) -> list[ChatTurn]:
    text = turn["content"]
    if not dialect.writes_calls:
        return [turn | {"content": dialect.with_calls(text, calls, native=True)}]
    calling = turn | {"tool_calls": dialect.entries(calls)}
    if not text.strip() or dialect.text_beside_calls == "kept":
        return [calling]
    calling["content"] = ""
    if dialect.text_beside_calls == "own turn":
        return [chat_turn("assistant", text), calling]
    # The template writes a name whatever else it drops. `Template` moves the text from there to before the calls.
    function = calling["tool_calls"][0]["function"]
    function["name"] = text.strip() + function["name"]
    return [calling]


def _one_call_a_turn(turns: list[ChatTurn]) -> list[ChatTurn]:
    """Parallel calls as one call after another, each followed by its result."""
    unrolled: list[ChatTurn] = []
    at = 0
    while at < len(turns):
        turn = turns[at]
        at += 1
        if len(turn.get("tool_calls", ())) < 2:
            unrolled.append(turn)
            continue
        results: dict[str, list[ChatTurn]] = {}
        while at < len(turns) and turns[at]["role"] == "tool":
            results.setdefault(turns[at]["tool_call_id"], []).append(turns[at])
            at += 1
        for call in turn["tool_calls"]:
            unrolled += [turn | {"tool_calls": [call]}, *results.pop(call["id"], [])]
            turn = chat_turn("assistant", "")
        unrolled += [result for unmatched in results.values() for result in unmatched]
    return unrolled


def _alternating(turns: list[ChatTurn]) -> list[ChatTurn]:
    """Join neighbours of one role, and put in an empty turn where the other side's is missing."""
    joined: list[ChatTurn] = []
    for turn in turns:
        before = joined[-1] if joined else chat_turn("system", "")
        roles = (before["role"], turn["role"])
        if roles in (("user", "user"), ("assistant", "assistant")) and "tool_calls" not in before | turn:
            before["content"] += f"\n\n{turn['content']}"
            continue
        if roles == ("system", "assistant"):
            joined.append(chat_turn("user", ""))
        if roles == ("tool", "user"):
            joined.append(chat_turn("assistant", ""))
        joined.append(turn)
    return joined
