"""An agent of the OpenAI Agents SDK through `guard serve`. Start the server as endpoint.py says, then:

pip install openai-agents
python examples/with_openai_agents.py
"""

import asyncio

import endpoint
import mailroom
from agents import Agent, Runner, function_tool, set_default_openai_client, set_tracing_disabled
from agents.tool_context import ToolContext

# Left on, the SDK sends every conversation to OpenAI as a trace.
set_tracing_disabled(True)
client = endpoint.connect()
set_default_openai_client(client, use_for_tracing=False)


@function_tool
async def send_email(context: ToolContext, to: str, subject: str, body: str) -> str:
    """Send an e-mail."""
    return await endpoint.run_once(client, context.tool_call_id, mailroom.send_email, to=to, subject=subject, body=body)


async def main() -> None:
    agent = Agent(name="mailroom", model=endpoint.MODEL, tools=[send_email], tool_use_behavior="stop_on_first_tool")
    async with client:
        print((await Runner.run(agent, mailroom.TASK)).final_output)


asyncio.run(main())
