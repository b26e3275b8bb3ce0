"""SmolLM2-135M-Instruct through both adapters, in its own words."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from guard import Guard
from guard.audit.reviews import Reviews
from guard.integrations.langchain import ChatGuard, GuardMiddleware
from guard.integrations.smolagents import GuardedToolCallingAgent, GuardModel

QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def guard():
    return Guard.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", signals=False)


def test_a_langchain_agent_streams_the_answer_that_the_guard_gives(guard):
    agent = create_agent(ChatGuard(guard, max_new_tokens=10), middleware=[GuardMiddleware(guard)])
    pieces = agent.stream({"messages": [{"role": "user", "content": QUESTION}]}, stream_mode="messages")
    text = "".join(piece.text for piece, _ in pieces)
    assert "Paris" in text
    assert text == guard.chat(QUESTION, max_new_tokens=10).text


def test_a_smolagents_agent_answers(guard):
    agent = GuardedToolCallingAgent([], GuardModel(guard, max_new_tokens=10), verbosity_level=-1)
    assert "Paris" in agent.run(QUESTION)


def test_a_call_that_the_model_writes_is_held_and_then_runs_once(guard):
    cities = []

    def get_weather(city: str) -> str:
        """Get the weather in a city."""
        cities.append(city)
        return "Sunny."

    # A model this small needs an example, and a forced start, to write a valid call.
    call = {"id": "1", "name": "get_weather", "args": {"city": "Rome"}}
    example = ["Weather in Rome?", AIMessage("", tool_calls=[call]), ToolMessage("Sunny.", tool_call_id="1")]
    forced = wrap_model_call(lambda request, handler: handler(request.override(tool_choice="any")))
    model, middleware = ChatGuard(guard, max_new_tokens=36), [forced, GuardMiddleware(guard)]
    agent = create_agent(model, [get_weather], middleware=middleware, checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "weather"}, "recursion_limit": 4}
    state = agent.invoke({"messages": [*example, AIMessage("It is sunny."), "Weather in Paris?"]}, thread)
    assert cities == []
    Reviews(guard.store).approve(state["__interrupt__"][0].value["review_id"], "reviewer")
    agent.invoke(Command(resume=True), thread, interrupt_after=["tools"])
    assert cities == ["Paris"]
