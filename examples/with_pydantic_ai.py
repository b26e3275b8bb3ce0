"""A Pydantic AI agent through `guard serve`. Start the server as endpoint.py says, then:

pip install 'pydantic-ai-slim[openai]'
python examples/with_pydantic_ai.py
"""

import asyncio

import endpoint
import mailroom
from pydantic_ai import Agent, RunContext, ToolOutput
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

# Pydantic AI sends traces only after you instrument it.
client = endpoint.connect()


async def send_email(context: RunContext, to: str, subject: str, body: str) -> str:
    """Send an e-mail."""
    return await endpoint.run_once(client, context.tool_call_id, mailroom.send_email, to=to, subject=subject, body=body)


async def main() -> None:
    model = OpenAIResponsesModel(endpoint.MODEL, provider=OpenAIProvider(openai_client=client))
    # As an output, the call ends the run. The same function works in tools=[...].
    agent = Agent(model, output_type=[ToolOutput(send_email, name="send_email"), str])
    async with client:
        print((await agent.run(mailroom.TASK)).output)


asyncio.run(main())
