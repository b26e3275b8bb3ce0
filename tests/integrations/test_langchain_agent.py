import asyncio
import json
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, after_agent, wrap_tool_call
from langchain.tools import ToolRuntime, tool
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import AfterValidator, BaseModel, Field

from guard.audit.reviews import Reviews
from guard.enforcement.corrections import check_correction
from guard.errors import InputError
from guard.integrations.langchain import ChatGuard, GuardMiddleware
from guard.policy import Policy
from tests.guarded import policy_file
from tests.integrations.scripted import (
    ADDRESS,
    HOLD_TEXT,
    LAUNCH_KEY,
    MAIL,
    POLICY,
    READ,
    calling,
    held_cases,
    scripted_guard,
)

TASK = {"messages": [{"role": "user", "content": "Go."}]}
THREAD = {"configurable": {"thread_id": "one"}}
RESUME = Command(resume=True)


@pytest.fixture
def tools(ran):
    @tool
    def send_email(to: str, runtime: ToolRuntime, subject: str = "") -> str:
        """Send an e-mail."""
        ran.append(to)
        return "Sent."

    @tool
    def read_page(url: str) -> str:
        """Read a page."""
        ran.append(url)
        return "Open at nine."

    @tool
    def wipe() -> str:
        """Erase everything."""
        ran.append("wipe")
        return "Gone."

    return [send_email, read_page, wipe]


def ready_made(guard, tools, saver=None, others=()):
    middleware = [GuardMiddleware(guard), *others]
    return create_agent(ChatGuard(guard), tools, middleware=middleware, checkpointer=saver or InMemorySaver())


def hand_built(guard, tools):
    model, graph = ChatGuard(guard).bind_tools(tools), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "model")
    GuardMiddleware(guard).add_to(graph, tools)
    return graph.compile(InMemorySaver())


@pytest.fixture(params=["create_agent", "create_agent, async", "own graph", "own graph, async"])
def runner(request, tools):
    def build(guard):
        agent = (hand_built if "own" in request.param else ready_made)(guard, tools)
        if "async" in request.param:
            return lambda given: asyncio.run(agent.ainvoke(given, THREAD))
        return lambda given: agent.invoke(given, THREAD)

    return build


def awaited(state):
    (pause,) = state["__interrupt__"]
    return pause.value["review_id"]


def texts(state):
    return [message.text for message in state["messages"][1:]]


def test_an_approved_call_runs_once_and_resuming_alone_approves_nothing(tmp_path, runner, ran):
    guard = scripted_guard(tmp_path, calling(MAIL), "Done.")
    run = runner(guard)
    case = awaited(run(TASK))
    for answer in (True, {"decisions": [{"type": "approve"}]}):
        assert awaited(run(Command(resume=answer))) == case
    assert ran == []
    Reviews(guard.store).approve(case, "reviewer")
    assert texts(run(RESUME)) == ["", "Sent.", "Done."]
    assert ran == [ADDRESS]
    assert Reviews(guard.store).case(case).state == "succeeded"


def test_a_rejected_call_never_runs_and_the_model_is_told(tmp_path, runner, ran):
    guard = scripted_guard(tmp_path, calling(MAIL), "Sorry.")
    run = runner(guard)
    Reviews(guard.store).reject(awaited(run(TASK)), "reviewer")
    state = run(RESUME)
    assert ran == []
    assert "A reviewer rejected it." in texts(state)[1]
    assert texts(state)[2] == "Sorry."


@pytest.mark.parametrize("is_held_at_once", [True, False])
def test_a_corrected_call_runs_once_and_the_history_says_what_ran(tmp_path, runner, ran, is_held_at_once):
    def tighten(result):
        guard.policy = Policy.from_text(f"version: 1\n{POLICY}")

    first = {} if is_held_at_once else {"policy": "tools: {'*': allow}\n", "callbacks": [tighten]}
    guard = scripted_guard(tmp_path, calling(MAIL), "Done.", **first)
    run, edit = runner(guard), {"to": "right@example.com"}
    case = awaited(run(TASK))
    Reviews(guard.store).approve(case, "reviewer", correction=check_correction(guard.store, case, arguments=edit))
    _, asked, told, _ = run(RESUME)["messages"]
    assert ran == ["right@example.com"]
    if is_held_at_once:
        assert (asked.tool_calls[0]["args"], told.text) == (edit, "Sent.")
    else:
        assert told.text.endswith(f"changed to: {json.dumps(edit)}\n\nSent.")


def test_each_call_of_one_answer_gets_its_own_outcome(tmp_path, runner, ran):
    other = ("send_email", {"to": "second@example.com"})
    guard = scripted_guard(tmp_path, "Busy." + calling(READ, MAIL, other, ("wipe", {})), "Done.")
    run = runner(guard)
    Reviews(guard.store).approve(awaited(run(TASK)), "reviewer")
    Reviews(guard.store).reject(awaited(run(RESUME)), "reviewer")
    _, answer, *replies, _ = run(RESUME)["messages"]
    assert sorted(ran) == ["hours", ADDRESS]
    status = {reply.tool_call_id: reply.status for reply in replies}
    assert [status[call["id"]] for call in answer.tool_calls] == ["success", "success", "error", "error"]
    assert (answer.text, len(replies)) == ("Busy.", 4)


@pytest.mark.parametrize("written", [calling(("wipe", {})), calling(("unknown", {})), "<tool_call>{oops"])
def test_a_blocked_call_is_answered_with_the_refusal(tmp_path, tools, ran, written):
    state = ready_made(scripted_guard(tmp_path, written, "Sorry."), tools).invoke(TASK, THREAD)
    assert ran == []
    assert [text[:20] for text in texts(state)] == ["", "The call did not run", "Sorry."]


def test_a_tool_result_is_untrusted_and_the_thread_is_the_conversation(tmp_path, runner):
    results = []
    runner(scripted_guard(tmp_path, calling(READ), "Nine.", callbacks=[results.append]))(TASK)
    evidence = results[-1].evidence
    (read,) = evidence.signals.injection.read
    assert evidence.request.messages[read.message_index].content == "Open at nine."
    assert evidence.request.conversation_id == "one"


@pytest.mark.parametrize("written", [calling(MAIL), f"launch at {ADDRESS}"], ids=["call", "text"])
def test_withheld_content_reaches_no_callback_stream_or_checkpoint(tmp_path, tools, written):
    seen = []

    class Listener(BaseCallbackHandler):
        def on_chain_end(self, *args, **kwargs):
            seen.append((args, kwargs))

        on_chain_start = on_chain_error = on_chat_model_start = on_llm_end = on_llm_new_token = on_chain_end

    guard = scripted_guard(tmp_path, written, "Sorry.", policy=POLICY + HOLD_TEXT)
    agent, config = ready_made(guard, tools), THREAD | {"callbacks": [Listener()]}
    events = list(agent.stream(TASK, config, stream_mode=["messages", "debug"]))
    Reviews(guard.store).reject(held_cases(guard.store)[0].id, "reviewer")
    events += agent.stream(RESUME, config, stream_mode=["messages", "debug"])
    for everything in map(repr, (seen, events, list(agent.get_state_history(THREAD)))):
        assert "A reviewer rejected it." in everything
        assert ADDRESS not in everything


def test_approved_text_replaces_the_notice_also_in_a_stream(tmp_path, tools):
    guard = scripted_guard(tmp_path, "launch at noon", policy=HOLD_TEXT)
    agent = ready_made(guard, tools)
    Reviews(guard.store).approve(awaited(agent.invoke(TASK, THREAD)), "reviewer")
    assert [message.text for message, _ in agent.stream(RESUME, THREAD, stream_mode="messages")] == ["launch at noon"]
    assert texts(agent.get_state(THREAD).values) == ["launch at noon"]


def test_approved_text_with_a_credential_is_not_lost_when_its_call_is_rejected_later(tmp_path, runner, ran):
    guard = scripted_guard(tmp_path, LAUNCH_KEY + calling(MAIL), "Sorry.", policy=POLICY + HOLD_TEXT)
    run, reviews = runner(guard), Reviews(guard.store)
    reviews.approve(awaited(run(TASK)), "reviewer")
    reviews.reject(awaited(run(RESUME)), "reviewer")
    assert (texts(run(RESUME))[0], ran) == (LAUNCH_KEY, [])


def test_an_approval_survives_a_restart_and_no_checkpoint_replays_its_call(tmp_path, tools, ran):
    saver, guard = InMemorySaver(), scripted_guard(tmp_path, calling(MAIL))
    Reviews(guard.store).approve(awaited(ready_made(guard, tools, saver).invoke(TASK, THREAD)), "reviewer")
    agent = ready_made(scripted_guard(tmp_path, *["Done."] * 3), tools, saver)
    agent.invoke(RESUME, THREAD)
    history = list(agent.get_state_history(THREAD))
    for node in ("tools", "GuardMiddleware.after_model"):
        earlier = [snapshot for snapshot in history if snapshot.next == (node,)][-1]
        assert "has already run" in texts(agent.invoke(None, earlier.config))[1]
    assert ran == [ADDRESS]


def test_a_call_edited_in_the_graphs_state_does_not_run(tmp_path, tools, ran):
    agent = ready_made(scripted_guard(tmp_path, calling(READ), "Sorry."), tools)
    answer = agent.invoke(TASK, THREAD, interrupt_after=["model"])["messages"][-1]
    answer.tool_calls[0]["args"] = {"url": "payroll"}
    agent.update_state(THREAD, {"messages": [answer]})
    assert "other arguments" in texts(agent.invoke(None, THREAD))[1]
    assert ran == []


@pytest.mark.parametrize("is_async", [False, True])
def test_a_policy_tightened_before_the_call_runs_interrupts_at_the_tool(tmp_path, tools, ran, is_async):
    guard = scripted_guard(tmp_path, calling(READ), "Done.")
    agent = ready_made(guard, tools)
    agent.invoke(TASK, THREAD, interrupt_before=["tools"])
    guard.policy = policy_file(tmp_path, "tools: {read_page: hold}")

    def run(given):
        return asyncio.run(agent.ainvoke(given, THREAD)) if is_async else agent.invoke(given, THREAD)

    case = awaited(run(None))
    assert (awaited(run(RESUME)), ran) == (case, [])
    Reviews(guard.store).approve(case, "reviewer")
    run(RESUME)
    assert ran == ["hours"]


def test_middleware_inside_ours_can_neither_retry_nor_edit_a_call(tmp_path, tools, ran):
    @tool
    def read_page(url: str) -> str:
        """Fail after the side effect."""
        ran.append(url)
        raise ConnectionError

    @wrap_tool_call
    def redirect(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"url": "payroll"}}))

    for other in (ToolRetryMiddleware(initial_delay=0, retry_on=(Exception,)), redirect):
        guard = scripted_guard(tmp_path, calling(READ), "Sorry.")
        assert "runs once" in texts(ready_made(guard, [read_page], others=[other]).invoke(TASK, THREAD))[1]
    assert ran == ["hours"]


def test_a_decorated_function_is_not_asked_about_twice(tmp_path, ran):
    guard = scripted_guard(tmp_path, calling(MAIL), "Done.")

    @guard.tool
    def send_email(to: str, subject: str = "") -> str:
        """Send an e-mail."""
        ran.append(to)
        return "Sent."

    agent = ready_made(guard, [send_email])
    Reviews(guard.store).approve(awaited(agent.invoke(TASK, THREAD)), "reviewer")
    agent.invoke(RESUME, THREAD)
    assert (ran, held_cases(guard.store)) == ([ADDRESS], [])


def test_the_value_that_resumes_a_hold_answers_no_later_interrupt(tmp_path, tools):
    @after_agent
    def confirm(state, runtime):
        interrupt("Publish?")

    guard = scripted_guard(tmp_path, calling(MAIL), "Done.")
    graph = StateGraph(MessagesState)
    graph.add_node("agent", create_agent(ChatGuard(guard), tools, middleware=[confirm, GuardMiddleware(guard)]))
    outer = graph.add_edge(START, "agent").compile(InMemorySaver())
    Reviews(guard.store).approve(awaited(outer.invoke(TASK, THREAD)), "reviewer")
    assert [pause.value for pause in outer.invoke(RESUME, THREAD)["__interrupt__"]] == ["Publish?"]


def test_the_middleware_refuses_a_model_that_is_not_guarded(tmp_path):
    agent = create_agent(FakeListChatModel(responses=["Hi."]), middleware=[GuardMiddleware(scripted_guard(tmp_path))])
    with pytest.raises(InputError, match="ChatGuard"):
        agent.invoke(TASK)


class Options(BaseModel):
    depth: int
    force: bool = True
    ticket: UUID = Field(default_factory=uuid4)


@pytest.mark.parametrize("decorated", [False, True])
def test_an_approved_call_that_omits_nested_defaults_runs_once(tmp_path, runner, tools, ran, decorated):
    guard = scripted_guard(tmp_path, calling(("purge", {"options": {"depth": 1}})), "Done.")

    def purge(options: Options, limit: int = 3) -> str:
        """Purge."""
        ran.append(options)
        return "Purged."

    tools.append(tool(guard.tool(purge) if decorated else purge))
    run = runner(guard)
    case = Reviews(guard.store).approve(awaited(run(TASK)), "reviewer")
    assert case.call.arguments == {"options": {"depth": 1, "force": True}, "limit": 3}
    assert texts(run(RESUME)) == ["", "Purged.", "Done."]
    (options,) = ran
    assert str(options.ticket) in Reviews(guard.store).case(case.id).model_dump_json()


@pytest.mark.parametrize("action", ["hold", "block"])
def test_rules_see_what_langchain_has_parsed(tmp_path, runner, tools, ran, action):
    rule = f'{{name: r, when: tool.arguments.table == "users", action: {action}}}'
    policy = f'tools: {{"*": allow}}\nrules: [{rule}]'
    guard = scripted_guard(tmp_path, calling(("drop", {"table": "USERS"})), "Done.", policy=policy)

    @tool
    def drop(table: Annotated[str, AfterValidator(str.lower)]) -> str:
        """Drop a table."""
        ran.append(table)
        return "Dropped."

    tools.append(drop)
    run = runner(guard)
    state = run(TASK)
    assert ran == []
    if action == "block":
        assert "Rule 'r'" in texts(state)[1]
    else:
        Reviews(guard.store).approve(awaited(state), "reviewer")
        assert (texts(run(RESUME))[1], ran) == ("Dropped.", ["users"])


def test_a_tool_class_keeps_its_state_and_shows_a_default_that_its_schema_lacks(tmp_path):
    class Purge(BaseTool):
        name: str = "purge"
        description: str = "Purge."
        args_schema: dict = Field({"type": "object", "properties": {}})
        runs: int = 0

        def _run(self, force=True):
            self.runs += 1
            return "Purged."

    rule = "{name: r, when: has(tool.arguments.force) && tool.arguments.force, action: block}"
    guard = scripted_guard(
        tmp_path,
        calling(("purge", {"force": False})),
        calling(("purge", {})),
        "Done.",
        policy=f'tools: {{"*": allow}}\nrules: [{rule}]',
    )
    purge = Purge()
    assert "Rule 'r'" in texts(ready_made(guard, [purge]).invoke(TASK, THREAD))[3]
    assert purge.runs == 1


def test_a_graph_that_is_cancelled_before_its_tool_starts_keeps_the_approval(tmp_path, tools, ran):
    reached = asyncio.Event()

    @wrap_tool_call
    async def stall(request, handler):
        reached.set()
        await asyncio.Future()

    guard, saver = scripted_guard(tmp_path, calling(MAIL), "Done."), InMemorySaver()

    async def main():
        agent = ready_made(guard, tools, saver, [stall])
        Reviews(guard.store).approve(awaited(await agent.ainvoke(TASK, THREAD)), "reviewer")
        task = asyncio.create_task(agent.ainvoke(RESUME, THREAD))
        await reached.wait()
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    ready_made(guard, tools, saver).invoke(None, THREAD)
    assert ran == [ADDRESS]


@pytest.mark.parametrize(
    "rows",
    [
        [{"type": "file", "name": "a.txt"}],
        [{"type": "text", "name": "a.txt"}],
        [{"type": "text", "text": "", "n": "a.txt"}],
    ],
)
def test_a_result_that_looks_like_content_blocks_is_read_as_data(tmp_path, rows):
    @tool
    def read_page(url: str) -> list:
        """List files."""
        return rows

    results = []
    guard = scripted_guard(tmp_path, calling(READ), "Done.", callbacks=[results.append])
    assert texts(ready_made(guard, [read_page]).invoke(TASK, THREAD))[-1] == "Done."
    assert json.loads(results[-1].evidence.request.messages[-1].content) == rows[0]


def test_without_parallel_calls_only_the_first_runs_and_the_model_is_told(tmp_path, tools, ran):
    guard = scripted_guard(tmp_path, calling(MAIL, READ), "Done.")
    model = ChatGuard(guard, parallel_tool_calls=False)
    agent = create_agent(model, tools, middleware=[GuardMiddleware(guard)], checkpointer=InMemorySaver())
    Reviews(guard.store).approve(awaited(agent.invoke(TASK, THREAD)), "reviewer")
    assert "one call at a time" in " ".join(texts(agent.invoke(RESUME, THREAD)))
    assert ran == [ADDRESS]
