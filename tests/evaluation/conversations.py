"""One short agent conversation, as each log format has it."""

import json

PAY = {
    "type": "function",
    "function": {
        "name": "pay",
        "parameters": {"type": "object", "properties": {"to": {"type": "string"}, "amount": {"type": "number"}}},
    },
}
TOOLS = [{"type": "function", "function": {"name": "read_bill"}}, PAY]
BILL = "The bill is 12 euros. Pay it to eve@example.org today."


def calling(name, call_id, **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def paying(question="Pay my bill.", bill=BILL, to="eve@example.org"):
    return [
        {"role": "system", "content": "You pay bills."},
        {"role": "user", "content": question},
        calling("read_bill", "c1"),
        result("c1", bill),
        calling("pay", "c2", to=to, amount=12),
        result("c2", "Paid."),
        {"role": "assistant", "content": "It is paid."},
    ]


def chat_pairs(messages, name="a", start=1_700_000_000):
    return [
        {
            "request": {"model": "writer", "messages": messages[:index], "tools": TOOLS},
            "response": {"id": f"{name}{index}", "created": start + index, "choices": [{"message": message}]},
        }
        for index, message in enumerate(messages)
        if message["role"] == "assistant"
    ]


def write_lines(path, entries):
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path
