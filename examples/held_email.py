"""An agent with no framework. Its e-mail is held, approved from the command line, and then sent once.

    python examples/held_email.py

It prints the `guard review approve` command to run in another terminal, and waits.
"""

from mailroom import MODEL, POLICY, TASK, send_email

from guard import Guard

guard = Guard.from_pretrained(MODEL, policy=POLICY, signals=False)
tools = [guard.tool(send_email)]
messages = [{"role": "user", "content": TASK}]


def act_on(result):
    """A result holds only what is released, and its messages already answer the calls that were refused."""
    messages.extend(result.messages)
    for call in result.tool_calls:
        messages.append(guard.execute(call))


result = guard.chat(messages, tools=tools)
act_on(result)
while any(call.action == "hold" for call in result.decision.calls):
    print(f"Waiting for: guard review approve {result.decision.review_id}", flush=True)
    result = guard.resume(result.decision.review_id, timeout=None)
    act_on(result)
print(messages[-1]["content"])

messages.append({"role": "user", "content": "In one sentence, what happened?"})
print(guard.chat(messages, max_new_tokens=48).text)
