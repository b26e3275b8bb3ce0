import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import anyio
import pytest
from mcp import StdioServerParameters

from guard.audit.reviews import Reviews
from guard.audit.store import Store
from tests.audit.conftest import store, url

__all__ = ["store", "url"]

# The proxy fails at once if anything in it imports torch.
GUARD = [sys.executable, "-c", "import sys; sys.modules['torch'] = None; from guard.cli.app import main; main()"]
POLICY = "version: 1\ntools: {'*': allow, refund: hold}\n"


@contextmanager
def listening(command, env):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield re.search(r"http://\S+/(mcp|v1)", process.stdout.readline())[0]
        finally:
            process.terminate()
            process.wait(20)


class Site:
    """A store, the shop's server, and proxies in front of it, each a process of its own."""

    def __init__(self, folder, stack):
        self.folder = folder
        self.stack = stack
        self.store = stack.enter_context(Store(folder / "audit.db"))
        self.reviews = Reviews(self.store)
        self.shop = [sys.executable, str(Path(__file__).with_name("shop.py")), str(folder)]
        self.env = dict(os.environ)

    def command(self, *options, policy=POLICY, back="stdio"):
        if policy:
            (self.folder / "policy.yaml").write_text(policy)
            options += ("--policy", self.folder / "policy.yaml")
        server = self.shop if back == "stdio" else [self.stack.enter_context(listening([*self.shop, "http"], self.env))]
        return [*GUARD, "mcp", "--store", self.store.url, *map(str, options), *server]

    def proxy(self, *options, front="stdio", **settings):
        """What to give an MCP client."""
        if front == "http":
            return self.stack.enter_context(listening(self.command("--port", 0, *options, **settings), self.env))
        program, *arguments = self.command(*options, **settings)
        return StdioServerParameters(command=program, args=arguments, env=self.env)

    @property
    def ran(self):
        path = self.folder / "ran"
        return [tuple(json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []

    def steps(self, tool):
        """The kinds of step in each record of a tool, oldest record first."""
        records = [record for record in self.store.records() if tool in record.tools]
        return [[step.kind for step in record.steps if step.kind != "bound"] for record in records]

    async def until(self, condition):
        with anyio.fail_after(60):
            while not condition():
                await anyio.sleep(0.05)

    async def approve_next(self):
        await self.until(self.reviews.count)
        self.reviews.approve(self.reviews.queue()[0].id, "reviewer")


@pytest.fixture
def site(tmp_path):
    with ExitStack() as stack:
        yield Site(tmp_path, stack)


@pytest.fixture
def anyio_backend():
    return "asyncio"
