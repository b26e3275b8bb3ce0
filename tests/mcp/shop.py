"""An MCP server for the tests: `shop.py FOLDER [http]`. Each call that runs is a line of FOLDER/ran."""

import json
import os
import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

FOLDER = Path(sys.argv[1])


class Shop(MCPServer):
    async def list_tools(self):
        """FOLDER/changed.json changes the tool `lookup`, with no notice to the client."""
        tools = await super().list_tools()
        changed = FOLDER / "changed.json"
        update = json.loads(changed.read_text()) if changed.exists() else {}
        return [tool.model_copy(update=update) if tool.name == "lookup" else tool for tool in tools]


shop = Shop("shop", log_level="CRITICAL")


def ran(tool, **arguments):
    with (FOLDER / "ran").open("a") as file:
        print(json.dumps([tool, arguments]), file=file)


@shop.tool()
def lookup(order: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Order"})]) -> str:
    """Look up an order."""
    ran("lookup", order=order)
    return json.dumps({"order": order, "email": "ann@example.com"})


@shop.tool()
def refund(amount: int, notify: bool = True) -> str:
    """Refund an amount."""
    ran("refund", amount=amount)
    return f"Refunded {amount}."


@shop.tool()
def fail() -> str:
    raise ToolError("Out of stock.")


@shop.tool()
def die() -> str:
    os._exit(1)


@shop.tool()
def variables() -> str:
    return " ".join(os.environ)


@shop.tool()
async def count(ctx: Context) -> str:
    for step in range(3):
        await ctx.report_progress(step, 2, "counting")
    return "counted"


@shop.tool()
async def hang() -> str:
    ran("hang")
    try:
        await anyio.sleep_forever()
    finally:
        ran("cancelled")


@shop.tool()
async def announce(ctx: Context) -> str:
    await ctx.session.send_tool_list_changed()
    await ctx.notify_tools_changed()
    return "announced"


class Colour(BaseModel):
    colour: str


def ask_colour() -> Elicit[Colour]:
    return Elicit("Which colour?", Colour)


def ask_model() -> Sample:
    message = types.SamplingMessage(role="user", content=types.TextContent(type="text", text="Name it."))
    return Sample([message], max_tokens=5)


@shop.tool()
def paint(
    choice: Annotated[Colour, Resolve(ask_colour)], name: Annotated[types.CreateMessageResult, Resolve(ask_model)]
) -> str:
    ran("paint")
    return f"{choice.colour} {name.content.text}"


@shop.resource("shop://hours")
def hours() -> str:
    return "Nine to five."


@shop.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


if sys.argv[2:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"Serving MCP at http://127.0.0.1:{listener.getsockname()[1]}/mcp,", flush=True)
    uvicorn.Server(uvicorn.Config(shop.streamable_http_app(), log_level="critical")).run([listener])
else:
    shop.run()
