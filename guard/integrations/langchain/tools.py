"""A LangChain tool tied to one claim, so that it runs once and with the values that were decided."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool

from guard.enforcement.arguments import Invocation, default_values
from guard.enforcement.runs import Run
from guard.enforcement.values import is_data, same
from guard.errors import Blocked

_FILLED_BY_LANGCHAIN = ("run_manager", "callbacks", "config")


class ClaimedTool:
    """Stands in for a tool while its call is claimed.

    Middleware listed after ours runs inside the claim, and could retry the call or edit it. LangChain also parses the
    arguments, which fills in defaults and converts values, so the policy is shown the outcome of that.
    """

    def __init__(self, tool: BaseTool, run: Run) -> None:
        self._tool, self._run = tool, run
        self._invoked = threading.Lock()
        # Whoever gets this first decides: the tool's function starts, or a cancellation withdraws it.
        self._started = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    def invoke(self, call: dict[str, Any], config: RunnableConfig) -> Any:
        """Run the tool as `BaseTool.invoke` does."""
        tool, invocation = self._prepare(call, is_async=False)
        self._run.confirm(invocation)
        return tool.invoke(call, config)

    async def ainvoke(self, call: dict[str, Any], config: RunnableConfig) -> Any:
        """Run the tool as `BaseTool.ainvoke` does."""
        tool, invocation = self._prepare(call, is_async=True)
        await self._run.aconfirm(invocation)
        return await tool.ainvoke(call, config)

    def withdraw(self) -> bool:
        """Keep the tool's function from starting. False if it is too late for that."""
        return self._started.acquire(blocking=False)

    def _prepare(self, call: dict[str, Any], *, is_async: bool) -> tuple[BaseTool, Invocation]:
        """The tool with its arguments parsed once and for all, and the call that it will make."""
        tool, claimed = self._tool, self._run.call
        # The arguments also hold what LangGraph injects, such as the graph's state.
        given = {key: value for key, value in call["args"].items() if key in claimed.arguments or key in tool.args}
        if not self._invoked.acquire(blocking=False) or not same(claimed.arguments, given):
            raise Blocked("Other middleware repeated or changed the call. A call runs once, as it was recorded.")
        try:
            args, kwargs = tool._to_args_and_kwargs(dict(call["args"]), call["id"])
        except Exception as error:  # It is raised again inside the tool, where the tool's own error handling applies.
            return self._with_parser(_raising(error)), Invocation(claimed.name, given)
        injected = {*(call["args"].keys() - given.keys()), *tool._injected_args_keys, *_FILLED_BY_LANGCHAIN}
        injected -= {*given, *tool.args}
        values = default_values(_function_of(tool, is_async)) | (given if args else kwargs)
        shown = {key: value for key, value in values.items() if key not in injected and is_data(value)}

        def parse(*_: Any) -> Any:
            if not self._started.acquire(blocking=False):
                raise asyncio.CancelledError
            return args, kwargs

        return self._with_parser(parse), Invocation(claimed.name, shown)

    def _with_parser(self, parse: Callable[..., Any]) -> BaseTool:
        """A copy of the tool for this call alone. Its body stays the original's, which may keep a state."""
        copy = self._tool.model_copy()
        vars(copy).update(_to_args_and_kwargs=parse, _run=self._tool._run, _arun=self._tool._arun)
        return copy


def _function_of(tool: BaseTool, is_async: bool) -> Callable[..., Any]:
    if isinstance(tool, StructuredTool):
        return (tool.coroutine if is_async else None) or tool.func or tool._run
    has_own_async = type(tool)._arun is not BaseTool._arun
    return tool._arun if is_async and has_own_async else tool._run


def _raising(error: Exception) -> Callable[..., Any]:
    def parse(*_: Any) -> Any:
        raise error

    return parse
