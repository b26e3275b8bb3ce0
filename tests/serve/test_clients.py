"""Agent frameworks with their default settings, against a local model and against an endpoint."""

import asyncio
import json
import os

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openai import OpenAI
from pydantic import BaseModel

from guard import Guard
from tests.guarded import policy_file, tiny_guard
from tests.integrations.scripted import calling
from tests.serve.running import MODEL, script, serving
from tests.serve.scripted_endpoint import scripted_endpoint
from tests.tiny import tiny_model

# Left on, these two would send the conversations to their makers.
agents.set_tracing_disabled(True)
os.environ["LANGSMITH_TRACING_V2"] = "false"

THOUGHT, ANSWER = "I should look.", "It is mild."
LOOP = asyncio.Runner()
"""One for all tests, since the Agents SDK keeps one pool of connections for the process."""
both_ways = pytest.mark.parametrize("stream", [False, True])


class Forecast(BaseModel):
    degrees: int


def step(role, text):
    """What the model does after a message: a call's arguments, or its text."""
    if role == "tool":
        return None, ANSWER
    return (None, '{"degrees": 18}') if text == "JSON" else ({"city": text}, "")


def local_answer(request):
    arguments, text = step(request.messages[-1].role, request.messages[-1].content)
    return f"<think>{THOUGHT}</think>\n" + (calling(("weather", arguments)) if arguments else text)


def endpoint_answer(body):
    arguments, text = step(body["messages"][-1]["role"], body["messages"][-1]["content"])
    call = {"index": 0, "id": "theirs", "function": {"name": "weather", "arguments": json.dumps(arguments)}}
    return {"reasoning_content": THOUGHT, "content": text, "tool_calls": [call] if arguments else []}


@pytest.fixture(scope="module", autouse=True)
def closing_the_loop():
    with LOOP:
        yield


@pytest.fixture(scope="module", params=["local", "endpoint"])
def server(request, tmp_path_factory):
    folder, results = tmp_path_factory.mktemp("clients"), []
    policy = """
tools: {weather: allow}
rules: [{name: secret, action: block, when: "tool.name == 'weather' && tool.arguments.city == 'Atlantis'"}]
"""
    options = {"policy": policy_file(folder, policy), "store": folder / "audit.db", "signals": False}
    options["callbacks"] = [results.append]
    with scripted_endpoint(endpoint_answer) as (url, _):
        if request.param == "local":
            guard = script(tiny_guard(tiny_model(max_position_embeddings=4096), **options), local_answer)
        else:
            guard = Guard.from_endpoint(url, model="theirs", **options)
        with serving(guard) as served:
            served.results = results
            yield served


@pytest.fixture
def weather(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    def weather(city: str) -> str:
        """Give a city's weather."""
        weather.asked.append(city)
        return "18 degrees"

    weather.asked = []
    return weather


def openai_sdk(weather, prompt, stream):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    request = {"model": MODEL, "tools": [{"type": "function", "name": "weather", "parameters": schema}]}
    history = [{"role": "user", "content": prompt}]
    with OpenAI() as client:
        while True:
            if stream:
                with client.responses.stream(input=history, **request) as events:
                    response = events.get_final_response()
            else:
                response = client.responses.create(input=history, **request)
            calls = [item for item in response.output if item.type == "function_call"]
            if not calls:
                return response.output_text
            history += response.output
            for call in calls:
                output = weather(**json.loads(call.arguments))
                history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})


def agents_sdk(weather, prompt, stream, **options):
    agent = agents.Agent(name="guide", model=MODEL, tools=[agents.function_tool(weather)], **options)

    async def run():
        if not stream:
            return await agents.Runner.run(agent, prompt)
        result = agents.Runner.run_streamed(agent, prompt)
        async for _ in result.stream_events():
            pass
        return result

    return LOOP.run(run()).final_output


def pydantic_agent(weather, prompt, stream, **options):
    agent = pydantic_ai.Agent(f"openai:{MODEL}", tools=[weather], **options)

    async def run():
        if not stream:
            return (await agent.run(prompt)).output
        async with agent.run_stream(prompt) as result:
            return await result.get_output()

    return LOOP.run(run())


def langchain_agent(weather, prompt, stream, **options):
    agent, question = create_agent(ChatOpenAI(model=MODEL, **options), [weather]), {"messages": [("user", prompt)]}
    if not stream:
        return agent.invoke(question)["messages"][-1].text
    states = [value for mode, value in agent.stream(question, stream_mode=["messages", "values"]) if mode == "values"]
    return states[-1]["messages"][-1].text


def langchain_on_responses(weather, prompt, stream):
    return langchain_agent(weather, prompt, stream, use_responses_api=True)


CLIENTS = [openai_sdk, agents_sdk, pydantic_agent, langchain_agent, langchain_on_responses]


@both_ways
@pytest.mark.parametrize("client", CLIENTS)
def test_a_tool_loop_ends_with_the_answer(server, weather, client, stream):
    assert (client(weather, "Oslo", stream), weather.asked) == (ANSWER, ["Oslo"])
    first, last = server.results[-2:]
    _, asked, answered = last.evidence.request.messages
    assert asked.tool_calls[0].id == answered.tool_call_id == first.tool_calls[0].id
    assert (answered.role, answered.content) == ("tool", "18 degrees")


@both_ways
@pytest.mark.parametrize("client", CLIENTS)
def test_a_blocked_call_does_not_run_and_the_agent_says_so(weather, client, stream):
    assert (client(weather, "Atlantis", stream), weather.asked) == ("This reply was blocked by policy.", [])


@both_ways
def test_each_framework_gets_its_structured_output(server, weather, stream):
    model = ChatOpenAI(model=MODEL).with_structured_output(Forecast)
    outputs = [
        list(model.stream("JSON"))[-1] if stream else model.invoke("JSON"),
        agents_sdk(weather, "JSON", stream, output_type=Forecast),
        pydantic_agent(weather, "JSON", stream, output_type=pydantic_ai.NativeOutput(Forecast)),
        server.client.responses.parse(model=MODEL, input="JSON", text_format=Forecast).output_parsed,
    ]
    assert outputs == [Forecast(degrees=18)] * 4
