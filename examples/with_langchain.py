"""A LangChain agent whose graph is interrupted until a reviewer has decided about its e-mail.

pip install '.[langchain]'
python examples/with_langchain.py
"""

import time

from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from langsmith import tracing_context
from mailroom import MODEL, POLICY, TASK, send_email

from guard import Guard
from guard.audit.reviews import Reviews
from guard.integrations.langchain import ChatGuard, GuardMiddleware

guard = Guard.from_pretrained(MODEL, policy=POLICY, signals=False)
tools = [tool(send_email, parse_docstring=True, return_direct=True)]
agent = create_agent(ChatGuard(guard), tools, middleware=[GuardMiddleware(guard)], checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "order-1042"}, "recursion_limit": 12}

with tracing_context(enabled=False):
    state = agent.invoke({"messages": [{"role": "user", "content": TASK}]}, thread)
    while "__interrupt__" in state:
        case = state["__interrupt__"][0].value["review_id"]
        print(f"Waiting for: guard review approve {case}", flush=True)
        # A service would return here, and resume the thread when it hears of the decision.
        while Reviews(guard.store).case(case).state == "pending":
            time.sleep(0.2)
        state = agent.invoke(Command(resume=True), thread)

print(state["messages"][-1].text)
