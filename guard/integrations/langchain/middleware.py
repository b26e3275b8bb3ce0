"""Holds as LangGraph interrupts, and the gate in front of a graph's tools."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn, cast

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolMessage
from langchain_core.messages.tool import tool_call
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.graph import END, StateGraph
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.types import Command, Send, interrupt

from guard.audit.reviews import Reviews
from guard.enforcement.corrected_calls import correction_notice
from guard.enforcement.remote import awaited_case
from guard.enforcement.runs import Run, to_the_end
from guard.errors import Held, InputError, Withheld
from guard.evidence import Result, RuleMatch
from guard.integrations.langchain.chat import to_message
from guard.integrations.langchain.tools import ClaimedTool
from guard.integrations.replies import Call, decided_calls
from guard.runtime.guard import Guard

Outcome = ToolMessage | Command[Any]


class GuardMiddleware(AgentMiddleware[Any, Any]):
    """Interrupts the graph while anything in an answer is held, and runs each released call at most once.

    The value that resumes the graph is ignored. Only a reviewer's decision in the store releases anything.
    """

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def after_model(self, state: Any, runtime: Any = None) -> dict[str, Any] | None:
        """Interrupt the graph until the last answer's holds are decided, and answer its refused calls.

        It is a node of its own, so that LangGraph's replay on resume does not generate the answer again.
        """
        asked = _last_answer(state)
        if "guard" not in asked.response_metadata:
            raise InputError("This answer did not come from a guard. Give the agent ChatGuard(guard) as its model.")
        answer = self._decided(asked) if asked.response_metadata["guard"]["awaiting"] else asked
        about = answer.response_metadata["guard"]
        refusals = [_refused(call, call["refusal"]) for call in about["calls"] if call["refusal"]]
        if answer is asked and not refusals:
            return None
        arguments = {call["id"]: call["args"] for call in answer.tool_calls}
        calls = [tool_call(id=one["id"], name=one["name"], args=arguments.get(one["id"], {})) for one in about["calls"]]
        # A stream of messages shows each id once, so what takes the place of a notice needs a new one.
        replaces_notice = answer is not asked and asked.response_metadata["guard"]["is_notice"]
        whole = {"content": "" if about["is_notice"] else answer.text, "tool_calls": calls, "name": asked.name}
        answer = answer.model_copy(update=whole | {"id": None if replaces_notice else asked.id})
        return {"messages": [*([RemoveMessage(id=str(asked.id))] if replaces_notice else []), answer, *refusals]}

    async def aafter_model(self, state: Any, runtime: Any = None) -> dict[str, Any] | None:
        """`after_model` in a thread."""
        return await asyncio.to_thread(self.after_model, state)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Outcome]) -> Outcome:
        """Claim a call, run it, and log how it ended. A refusal becomes the tool's reply, and a hold an interrupt."""
        try:
            run = self._guard.enforcer.start(_described(request), or_correction=True)
            tool = ClaimedTool(request.tool, run) if request.tool else None
            with run.outcome(), run.under_way():
                return _with_notice(handler(_as_claimed(request, run, tool)), run)
        except Withheld as withheld:
            return _not_run(request, withheld)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Outcome]]
    ) -> Outcome:
        """Like `wrap_tool_call`. A graph that is cancelled before the tool starts keeps the approval."""
        try:
            run = await self._guard.enforcer.astart(_described(request), or_correction=True)
            tool = ClaimedTool(request.tool, run) if request.tool else None
            try:
                async with run.aoutcome():
                    with run.under_way():
                        return _with_notice(await handler(_as_claimed(request, run, tool)), run)
            except asyncio.CancelledError:
                if tool and tool.withdraw():
                    await to_the_end(run.give_back)
                raise
        except Withheld as withheld:
            return _not_run(request, withheld)

    def add_to(
        self,
        graph: StateGraph[Any, Any, Any, Any],
        tools: Sequence[BaseTool | Callable[..., Any]],
        *,
        model: str = "model",
        then: str = END,
    ) -> None:
        """Add the nodes `review` and `tools` to a graph of your own, in a loop with its node `model`."""

        def route(state: Any) -> str | list[Send]:
            calls = _last_answer(state).tool_calls
            answered = {message.tool_call_id for message in _messages(state) if isinstance(message, ToolMessage)}
            # A task for each call, so that one which is interrupted does not replay the others.
            return [Send("tools", [call]) for call in calls if call["id"] not in answered] or (model if calls else then)

        graph.add_node("review", self.after_model)
        graph.add_node(
            "tools", ToolNode(tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call)
        )
        graph.add_edge(model, "review")
        graph.add_conditional_edges("review", route, ["tools", model, then])
        graph.add_edge("tools", model)

    def _decided(self, asked: AIMessage) -> AIMessage:
        awaiting = asked.response_metadata["guard"]["awaiting"]
        self._keep_text_for_last(awaiting)
        result = self._guard.resume(awaiting)
        if awaited_case(result):
            _pause(result)
        # Left unread, the value that resumed this node could answer somebody else's interrupt.
        with suppress(GraphInterrupt):
            _pause(result)
        earlier = [Call(str(call["id"]), call["name"], call["args"]) for call in asked.tool_calls]
        if asked.text and not asked.response_metadata["guard"]["is_notice"]:
            # It was released at once, and the log's copy may be masked.
            result = result.model_copy(update={"text": asked.text})
        return to_message(
            result, decided_calls(result, earlier), one_call=asked.response_metadata["guard"].get("one_call", False)
        )

    def _keep_text_for_last(self, review_id: str) -> None:
        """Approved text with a credential is handed over only once, and a node that pauses keeps nothing."""
        reviews = Reviews(self._guard.store)
        case = reviews.case(review_id)
        decision = case.record.decision
        if case.tool is None and case.state == "approved" and decision:
            held = (reviews.case(call.review_id) for call in decision.calls if call.action == "hold" and call.review_id)
            pending = [each for each in held if each.state == "pending"]
            if pending:
                _interrupt(pending[0].id, case.record.id, [each.tool for each in pending], decision.rules)


def _as_claimed(request: ToolCallRequest, run: Run, tool: ClaimedTool | None) -> ToolCallRequest:
    if run.replaces_callers_version:
        request = request.override(tool_call=tool_call(id=run.call.id, name=run.call.name, args=run.call.arguments))
    return request.override(tool=cast(BaseTool, tool)) if tool else request


def _with_notice(outcome: Outcome, run: Run) -> Outcome:
    """A tool's reply, which says what ran if the graph's state has the call from before a reviewer corrected it."""
    if not run.replaces_callers_version:
        return outcome
    if isinstance(outcome, Command) and isinstance(outcome.update, dict) and "messages" in outcome.update:
        messages = [_with_notice(message, run) for message in outcome.update["messages"]]
        return replace(outcome, update=outcome.update | {"messages": messages})
    if not isinstance(outcome, ToolMessage) or outcome.tool_call_id != run.call.id:
        return outcome
    notice, content = correction_notice(run.call), outcome.content
    content = f"{notice}\n\n{content}" if isinstance(content, str) else [{"type": "text", "text": notice}, *content]
    return outcome.model_copy(update={"content": content})


def _not_run(request: ToolCallRequest, withheld: Withheld) -> ToolMessage:
    if isinstance(withheld, Held):
        # A hold of some other call, which the tool made after it had started, cannot be resumed by running it again.
        held = [call.call_id for call in withheld.result.decision.calls] if withheld.result else []
        if request.tool_call["id"] not in held:
            raise withheld
        _pause(withheld.result)
    return _refused(request.tool_call, str(withheld))


def _pause(result: Result) -> NoReturn:
    tools = [call.tool for call in result.decision.calls if call.action == "hold"]
    _interrupt(awaited_case(result), result.id, tools, result.decision.rules)


def _interrupt(
    review_id: str | None, record_id: str, tools: Sequence[str | None], rules: Sequence[RuleMatch]
) -> NoReturn:
    """Read past every value that the graph was resumed with, and interrupt it."""
    holds = [rule.model_dump() for rule in rules if rule.action == "hold"]
    while True:
        interrupt({"review_id": review_id, "record_id": record_id, "tools": tools, "rules": holds})


def _messages(state: Any) -> list[BaseMessage]:
    messages: list[BaseMessage] = state["messages"] if isinstance(state, dict) else state.messages
    return messages


def _last_answer(state: Any) -> AIMessage:
    return next(message for message in reversed(_messages(state)) if isinstance(message, AIMessage))


def _described(request: ToolCallRequest) -> dict[str, Any]:
    call = request.tool_call
    return {"id": call["id"], "name": call["name"], "arguments": call["args"]}


def _refused(call: Any, why: str) -> ToolMessage:
    return ToolMessage(why, tool_call_id=call["id"], name=call["name"], status="error")
