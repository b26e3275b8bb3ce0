"""A smolagents agent that waits inside `run` until a reviewer has decided about its e-mail.

pip install '.[smolagents]'
python examples/with_smolagents.py
"""

from mailroom import MODEL, POLICY, TASK, send_email
from smolagents import tool

from guard import Guard
from guard.integrations.smolagents import GuardedToolCallingAgent, GuardModel


def withdraw_tool(step, agent):
    agent.tools.pop("send_email", None)


guard = Guard.from_pretrained(MODEL, policy=POLICY, signals=False)
agent = GuardedToolCallingAgent([tool(send_email)], GuardModel(guard), max_steps=2, step_callbacks=[withdraw_tool])
print(agent.run(TASK))
