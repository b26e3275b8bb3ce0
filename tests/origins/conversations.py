"""Short ways to write a conversation and trace an answer to it."""

from guard.enforcement.origins import find_origins
from guard.evidence import Message, Response, ToolCall


def user(content, **fields):
    return Message(role="user", content=content, **fields)


def result(content, name="lookup", **fields):
    return Message(role="tool", content=content, name=name, **fields)


def asking(*calls):
    """An assistant's message. Each call is its id, its name and its arguments."""
    calls = [ToolCall(id=call_id, name=name, arguments=arguments) for call_id, name, arguments in calls]
    return Message(role="assistant", tool_calls=calls)


def calling(**arguments):
    return Response(tool_calls=[ToolCall(id="call", name="send", arguments=arguments)])


def traced(messages, **arguments):
    origins = find_origins(messages, calling(**arguments))
    assert origins.status == "ok", origins.reason
    return origins.values


def trace(value, *messages):
    return traced(messages, value=value)[0]


def in_answer(text, *messages):
    return find_origins(messages, Response(text=text, raw=text)).values


def quoted(origin, *messages):
    return messages[origin.message_index].content[slice(*origin.span)]
