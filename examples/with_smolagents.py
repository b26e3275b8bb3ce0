"""A smolagents agent that waits inside `run` until a reviewer has decided about its e-mail.

pip install '.[smolagents]'
python examples/with_smolagents.py
"""

from mailroom import MODEL, POLICY, TASK, send_email
from smolagents import tool

from guard import Guard
from guard.integrations.smolagents import GuardedToolCallingAgent, GuardModel

guard = Guard.from_pretrained(MODEL, policy=POLICY, signals=False)
agent = GuardedToolCallingAgent(tools=[tool(send_email)], model=GuardModel(guard), max_steps=4)
print(agent.run(TASK))
