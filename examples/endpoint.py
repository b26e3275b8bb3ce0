"""What an agent needs of `guard serve`, with no import from depthguard. Start the server with:

guard serve --model HuggingFaceTB/SmolLM2-1.7B-Instruct --name mailroom --no-signals --policy examples/mailroom.yaml
"""

import inspect
import os
from collections.abc import Callable

from openai import AsyncOpenAI, PermissionDeniedError
from pydantic import TypeAdapter

MODEL = "mailroom"
WAIT_SECONDS = 600


def connect() -> AsyncOpenAI:
    """Guard-Wait keeps a held reply on the server until it is decided, so an approved call arrives like any other."""
    return AsyncOpenAI(
        base_url=os.environ.get("GUARD_URL", "http://127.0.0.1:8000/v1"),
        api_key=os.environ.get("GUARD_API_KEY", "none"),
        default_headers={"Guard-Wait": str(WAIT_SECONDS)},
        timeout=2 * WAIT_SECONDS,
        # Each retry would be a new answer, and would ask the reviewer again.
        max_retries=0,
    )


async def run_once(client: AsyncOpenAI, call_id: str, function: Callable[..., str], **arguments: object) -> str:
    """Claim a call, run it, and report how it ended. A second claim is refused, and so are other arguments."""
    # A framework has parsed nested objects into models. The claim names what the model wrote, not their defaults.
    written = TypeAdapter(dict).dump_python(arguments, mode="json", by_alias=True, exclude_unset=True)
    claim = {"name": function.__name__, "arguments": written}
    try:
        await client.post(f"/calls/{call_id}/claim", cast_to=object, body=claim)
    except PermissionDeniedError as refusal:
        return refusal.body["message"]
    try:
        reply = function(**arguments)
        reply = await reply if inspect.isawaitable(reply) else reply
    except Exception:
        await client.post(f"/calls/{call_id}/outcome", cast_to=object, body={"succeeded": False})
        raise
    await client.post(f"/calls/{call_id}/outcome", cast_to=object, body={"succeeded": True})
    return reply
