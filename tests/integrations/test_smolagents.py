import copy
from importlib.util import find_spec
from pathlib import Path

import pytest
from smolagents import CodeAgent, FinalAnswerTool, tool
from smolagents.utils import AgentGenerationError

from guard import Held
from guard.audit.reviews import Reviews
from guard.errors import InputError
from guard.integrations.smolagents import GuardedCodeAgent, GuardedToolCallingAgent, GuardModel
from guard.policy import Policy
from tests.guarded import ALWAYS, SEND_EMAIL
from tests.integrations.scripted import (
    ADDRESS,
    HOLD_TEXT,
    LAUNCH_KEY,
    MAIL,
    POLICY,
    READ,
    calling,
    held_cases,
    reviewing,
    scripted_guard,
)
from tests.tiny import tiny_tokenizer


def coding(*calls):
    return "<code>" + "\n".join(f"print({name}(**{arguments}))" for name, arguments in calls) + "</code>"


def blocking(condition):
    return f"tools: {{'*': allow}}\nrules: [{{name: r, when: '{condition}', action: block}}]"


END = "<code>final_answer('Done.')</code>"
KINDS = pytest.mark.parametrize(
    ("kind", "writing", "done"),
    [(GuardedToolCallingAgent, calling, "Done."), (GuardedCodeAgent, coding, END)],
    ids=["tool-calling", "code"],
)


@pytest.fixture
def build(ran):
    @tool
    def send_email(to: str, subject: str | None = None) -> str:
        """Send an e-mail.

        Args:
            to: The address.
            subject: The subject.
        """
        ran.append(to)
        return "Sent."

    @tool
    def read_page(url: str) -> str:
        """Read a page.

        Args:
            url: Its address.
        """
        ran.append(url)
        return "Open at nine."

    @tool
    def wipe() -> str:
        """Erase everything."""
        ran.append("wipe")
        return "Gone."

    def agent_of(kind, guard, timeout=20, extra=(), **settings):
        model = GuardModel(guard, timeout=timeout)
        agent = kind([send_email, read_page, wipe, *extra], model, verbosity_level=-1, max_steps=3, **settings)
        if issubclass(kind, CodeAgent):
            # The stock prompt is 9,000 tokens of the tiny vocabulary.
            agent.prompt_templates["system_prompt"] = "Write code."
        return agent

    return agent_of


@KINDS
def test_an_approved_call_runs_once(tmp_path, build, ran, kind, writing, done):
    guard = scripted_guard(tmp_path, writing(MAIL), done)
    with reviewing(guard.store, "approve") as cases:
        assert build(kind, guard).run("Go.") == "Done."
    assert ran == [ADDRESS]
    assert [Reviews(guard.store).case(case.id).state for case in cases] == ["succeeded"]


@KINDS
def test_a_rejected_call_never_runs_nor_do_those_after_it(tmp_path, build, ran, kind, writing, done):
    results = []
    guard = scripted_guard(tmp_path, writing(READ, MAIL, READ), done, callbacks=[results.append])
    with reviewing(guard.store, "reject", reason="Ask first."):
        assert build(kind, guard).run("Go.") == "Done."
    assert ran == ["hours"]
    told = results[-1].evidence.request.messages[-1]
    assert told.role == "tool"
    assert "Open at nine." in told.content
    assert "A reviewer rejected it. Their reason: Ask first." in told.content


@KINDS
def test_a_corrected_call_runs_once_and_the_model_is_told_what_ran(tmp_path, build, ran, kind, writing, done):
    results = []
    guard = scripted_guard(tmp_path, writing(MAIL), done, callbacks=[results.append])
    with reviewing(guard.store, "approve", {"to": "right@example.com"}) as cases:
        assert build(kind, guard).run("Go.") == "Done."
    assert (ran, len(cases)) == (["right@example.com"], 1)
    *_, asked, told = results[-1].evidence.request.messages
    if kind is GuardedCodeAgent:
        assert 'changed to: {"to": "right@example.com"}' in told.content
    else:
        assert asked.tool_calls[0].arguments == {"to": "right@example.com"}
        assert ADDRESS not in results[-1].evidence.request.model_dump_json()


def test_a_call_that_is_held_only_at_its_claim_runs_as_corrected(tmp_path, build, ran):
    results = []

    def tighten(result):
        results.append(result)
        guard.policy = Policy.from_text(f"version: 1\n{POLICY}")

    allowing = "tools: {'*': allow}\n"
    guard = scripted_guard(tmp_path, calling(MAIL), "Done.", policy=allowing, callbacks=[tighten])
    with reviewing(guard.store, "approve", {"to": "right@example.com"}) as cases:
        assert build(GuardedToolCallingAgent, guard).run("Go.") == "Done."
    assert (ran, len(cases)) == (["right@example.com"], 1)
    assert 'changed to: {"to": "right@example.com"}' in results[-1].evidence.request.messages[-1].content


@KINDS
def test_a_blocked_call_never_runs(tmp_path, build, ran, kind, writing, done):
    assert build(kind, scripted_guard(tmp_path, writing(("wipe", {})), done)).run("Go.") == "Done."
    assert ran == []


@KINDS
def test_a_timeout_ends_the_run_and_leaves_the_case_pending(tmp_path, build, ran, kind, writing, done):
    guard = scripted_guard(tmp_path, writing(MAIL), done)
    with pytest.raises(Held) as held:
        build(kind, guard, timeout=0).run("Go.")
    assert (ran, [case.id for case in held_cases(guard.store)]) == ([], [held.value.review_id])


@KINDS
def test_a_tool_result_is_untrusted_and_its_flag_holds_the_next_call(tmp_path, build, ran, kind, writing, done):
    policy = 'tools: {"*": allow}\nrules: [{name: r, when: has(tool.name) && signals.injection.flagged, action: hold}]'
    guard = scripted_guard(tmp_path, writing(READ), writing(MAIL), policy=policy, thresholds={"injection": ALWAYS})
    with pytest.raises(Held) as held:
        build(kind, guard, timeout=0).run("Go.")
    evidence = held.value.result.evidence
    (read,) = evidence.signals.injection.read
    assert "Open at nine." in evidence.request.messages[read.message_index].content
    assert ran == ["hours"]


@KINDS
def test_a_decorated_function_is_not_asked_about_twice(tmp_path, build, ran, kind, writing, done):
    guard = scripted_guard(tmp_path, writing(MAIL), done)

    @guard.tool
    def send_email(to, subject=None):
        ran.append(to)

    agent = build(kind, guard)
    agent.tools["send_email"].forward = send_email
    with reviewing(guard.store, "approve") as cases:
        agent.run("Go.")
    assert (ran, len(cases)) == ([ADDRESS], 1)


@KINDS
def test_a_managed_agent_is_gated_like_a_tool(tmp_path, build, ran, kind, writing, done):
    guard = scripted_guard(tmp_path, writing(("clerk", {"task": "Read."})), calling(READ), "Nine.", done)
    clerk = build(GuardedToolCallingAgent, guard, name="clerk", description="Reads pages.")
    with reviewing(guard.store, "approve") as cases:
        assert build(kind, guard, managed_agents=[clerk]).run("Go.") == "Done."
    assert (ran, [Reviews(guard.store).case(case.id).state for case in cases]) == (["hours"], ["succeeded"])


@KINDS
def test_a_managed_agents_timeout_ends_its_managers_run(tmp_path, build, ran, kind, writing, done):
    answers = writing(("clerk", {"task": "Write."})), calling(MAIL), done
    guard = scripted_guard(tmp_path, *answers, policy="tools: {clerk: allow}")
    clerk = build(GuardedToolCallingAgent, guard, timeout=0, name="clerk", description="Writes mail.")
    with pytest.raises(Held):
        build(kind, guard, managed_agents=[clerk]).run("Go.")
    assert ran == []


@pytest.mark.parametrize("written", [calling(MAIL), f"launch at {ADDRESS}"], ids=["call", "text"])
def test_withheld_content_reaches_neither_memory_nor_callbacks(tmp_path, build, written):
    guard, seen = scripted_guard(tmp_path, written, "Done.", policy=POLICY + HOLD_TEXT), []
    agent = build(GuardedToolCallingAgent, guard, step_callbacks=[lambda step: seen.append(repr(step))])
    with reviewing(guard.store, "reject"):
        events = list(agent.run("Go.", stream=True))
    for everything in map(repr, (seen, events, agent.memory.steps, agent.memory.get_full_steps())):
        assert "A reviewer rejected it." in everything
        assert ADDRESS not in everything


def test_an_approved_answer_is_the_final_answer(tmp_path, build):
    guard = scripted_guard(tmp_path, "launch at noon", policy=HOLD_TEXT)
    with reviewing(guard.store, "approve"):
        assert build(GuardedToolCallingAgent, guard).run("Go.") == "launch at noon"


def test_approved_text_with_a_credential_is_not_lost_when_its_call_is_rejected_later(tmp_path, monkeypatch):
    guard = scripted_guard(tmp_path, LAUNCH_KEY + calling(MAIL), policy=POLICY + HOLD_TEXT)
    resume, verdicts = guard.resume, [Reviews(guard.store).approve, Reviews(guard.store).reject]
    monkeypatch.setattr(guard, "resume", lambda case, timeout: resume(verdicts.pop(0)(case, "reviewer").id))
    message = GuardModel(guard, tools=[SEND_EMAIL]).generate([{"role": "user", "content": "Go."}])
    assert (message.content, message.tool_calls, verdicts) == (LAUNCH_KEY, None, [])


def test_smolagents_runs_no_call_that_it_finds_in_the_text(tmp_path, build, ran):
    text = 'Action: {"name": "wipe", "arguments": {}}'
    build(GuardedToolCallingAgent, scripted_guard(tmp_path, text, "Done.")).run("Go.")
    assert ran == []


def test_earlier_calls_reach_the_guard_as_calls_also_when_planning(tmp_path, build):
    results = []
    answers = "Plan.", calling(("send_email", {"to": "a", "subject": None})), "New plan.", "Done."
    guard = scripted_guard(tmp_path, *answers, policy="tools: {send_email: allow}", callbacks=[results.append])
    agent = build(GuardedToolCallingAgent, guard, planning_interval=1)
    agent.prompt_templates["planning"] = dict.fromkeys(agent.prompt_templates["planning"], "Plan.")
    assert agent.run("Go.") == "Done."
    for result in results[2:]:
        asked, told = [m for m in result.evidence.request.messages if m.tool_calls or m.role == "tool"]
        assert [(call.id, call.name) for call in asked.tool_calls] == [(told.tool_call_id, "send_email")]
    assert len({result.evidence.request.conversation_id for result in results}) == 1


def test_a_variable_cannot_carry_an_argument_past_a_rule(tmp_path, build, ran):
    policy = 'tools: {"*": allow}\nrules: [{name: r, when: tool.arguments.to.contains("@"), action: block}]'
    guard = scripted_guard(tmp_path, calling(("send_email", {"to": "boss"})), "Done.", policy=policy)
    agent = build(GuardedToolCallingAgent, guard)
    agent.run("Go.", additional_args={"boss": ADDRESS})
    assert ran == []
    assert "Rule 'r'" in str(agent.memory.steps[1].error)


def test_a_final_answer_tool_of_ones_own_is_gated(tmp_path, build, ran):
    class Publish(FinalAnswerTool):
        def forward(self, answer):
            ran.append(answer)
            return answer

    guard = scripted_guard(tmp_path, "Not a call.", calling(("final_answer", {"answer": 7})))
    with reviewing(guard.store, "approve") as cases:
        assert build(GuardedToolCallingAgent, guard, extra=[Publish()]).run("Go.") == 7
    assert (ran, [case.tool for case in cases]) == ([7], ["final_answer"])


def test_rules_see_the_tools_that_the_same_code_has_just_called(tmp_path, build, ran):
    rule = '{name: r, when: tool.name == "send_email" && "read_page" in request.tools_called, action: block}'
    code = "<code>send_email({'to': 'first'})\nsend_email(read_page('hours'))</code>"
    guard = scripted_guard(tmp_path, code, END, code, END, policy=f'tools: {{"*": allow}}\nrules: [{rule}]')
    agent = build(GuardedCodeAgent, guard)
    for _ in range(2):
        agent.run("Go.")
    assert ran == ["first", "hours"] * 2


@pytest.mark.parametrize(
    "code",
    ["send_email.forward('a')", "try:\n    send_email('a')\nexcept Exception:\n    read_page('b')"],
    ids=["attribute", "caught"],
)
def test_code_cannot_step_around_a_hold(tmp_path, build, ran, code):
    guard = scripted_guard(tmp_path, f"<code>{code}</code>", coding(MAIL))
    with pytest.raises(Held):
        build(GuardedCodeAgent, guard, timeout=0).run("Go.")
    assert ran == []


def test_setups_that_would_leave_tools_without_a_gate_are_refused(tmp_path, build):
    guard = scripted_guard(tmp_path)
    with pytest.raises(AgentGenerationError, match="GuardedCodeAgent"):
        build(CodeAgent, guard).run("Go.")
    with pytest.raises(InputError, match="another executor"):
        build(GuardedCodeAgent, guard, executor_type="docker")
    with pytest.raises(InputError, match="GuardModel"):
        GuardedToolCallingAgent([], guard)


@KINDS
def test_rules_see_a_tools_defaults(tmp_path, build, ran, kind, writing, done):
    @tool
    def purge(path: str, force: bool = True) -> str:
        """Purge.

        Args:
            path: What to purge.
            force: Whether to insist.
        """
        ran.append(force)
        return "Purged."

    policy = blocking("has(tool.arguments.force) && tool.arguments.force")
    answers = writing(("purge", {"path": "a"})), writing(("purge", {"path": "a", "force": False})), done
    build(kind, scripted_guard(tmp_path, *answers, policy=policy), extra=[purge]).run("Go.")
    assert ran == [False]


@KINDS
def test_rules_count_each_earlier_call_once(tmp_path, build, ran, kind, writing, done):
    policy = blocking('has(tool.name) && request.tools_called.filter(n, n == "read_page").size() >= 3')
    build(kind, scripted_guard(tmp_path, writing(READ, READ), writing(READ), writing(READ), done, policy=policy)).run(
        "Go."
    )
    assert ran == ["hours"] * 3


@pytest.mark.parametrize("template", ["mistral", "mistral_7b_v0_3", "mistral_nemo"])
def test_a_code_agent_works_where_roles_must_alternate(tmp_path, build, template):
    tokenizer, results = copy.deepcopy(tiny_tokenizer()), []
    tokenizer.chat_template = (Path(find_spec("trl").origin).parent / f"chat_templates/{template}.jinja").read_text()
    guard = scripted_guard(tmp_path, coding(READ), coding(READ), END, tokenizer=tokenizer, callbacks=[results.append])
    assert build(GuardedCodeAgent, guard).run("Go.") == "Done."
    assert len(results[-1].evidence.signals.injection.read) == 2
