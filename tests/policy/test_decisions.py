from concurrent.futures import ThreadPoolExecutor

import pytest

from guard.evidence import Check, Hallucination, Message, Refinement, Signals, Tool, ToolCall
from guard.policy import UNLISTED_TOOL, Policy
from tests.policy.cases import call, evidence, policy, signals

NEEDS_TO = Tool(name="send_email", parameters={"type": "object", "required": ["to"]})


def names(decision):
    return [rule.name for rule in decision.rules]


def test_the_strictest_match_wins_and_is_listed_first():
    decision = policy(("true", "review"), ("true", "block"), ("true", "hold"), ("false", "block")).decide(evidence())
    assert (decision.action, names(decision)) == ("block", ["r1", "r2", "r0"])


def test_a_rule_about_tools_is_evaluated_for_each_call_and_leaves_the_text_alone():
    decision = policy(("tool.arguments.amount > 100", "hold")).decide(evidence(call(amount=5), call(amount=100.5)))
    assert [call.action for call in decision.calls] == ["allow", "hold"]
    assert (decision.action, decision.text_action) == ("hold", "allow")


def test_a_rule_about_tools_is_not_evaluated_without_a_call():
    assert policy(('true || tool.name == "x"', "block")).decide(evidence()).action == "allow"


def test_any_other_rule_applies_to_the_text_and_every_call():
    decision = policy(('response.text.contains("Hello")', "hold")).decide(evidence(call("a"), call("b")))
    assert [decision.text_action, *(call.action for call in decision.calls)] == ["hold"] * 3


@pytest.mark.parametrize(
    ("tools", "action"),
    [
        ({}, "hold"),
        ({"Send_Email": "allow"}, "hold"),
        ({"send_email": "allow"}, "allow"),
        ({"*": "review"}, "review"),
        ({"*": "block", "send_email": "allow"}, "allow"),
        ({"*": "allow", "send_email": "block"}, "block"),
    ],
)
def test_a_tool_gets_its_own_entry_then_the_star_then_a_hold(tools, action):
    assert policy(tools=tools).decide(evidence(call())).action == action


def test_an_unlisted_tool_is_named_as_such():
    assert names(Policy.load().decide(evidence(call()))) == [UNLISTED_TOOL]


@pytest.mark.parametrize(
    ("case", "rule"),
    [
        (evidence(call(), tools=[]), "tool-not-offered"),
        (evidence(call(), tools=[], checks=()), "tool-not-offered"),
        (evidence(call(), tools=[NEEDS_TO]), "invalid-arguments"),
        (evidence(ToolCall(id="", name="send_email", malformed="cut off")), "malformed-call"),
    ],
)
def test_a_bad_call_is_blocked_even_by_the_monitor_policy(case, rule):
    decision = Policy.load("monitor").decide(case)
    assert (decision.calls[0].action, names(decision)[0]) == ("block", rule)


def test_arguments_that_were_not_checked_are_not_released():
    broken = Tool(name="send_email", parameters={"type": "thing"})
    assert policy().decide(evidence(call(), tools=[broken])).calls[0].action == "hold"
    assert policy().decide(evidence(call(), checks=())).calls[0].action == "hold"


@pytest.mark.parametrize(("action", "gives"), [("review", "review"), ("hold", "hold"), ("block", "hold")])
@pytest.mark.parametrize("when", ['tool.arguments.cc == "x"', "tool.arguments.to", "int(tool.arguments.to) > 1"])
def test_a_rule_that_cannot_be_evaluated_asks_a_person_and_quotes_nothing(when, action, gives):
    decision = policy((when, action)).decide(evidence(call(to="private")))
    assert decision.action == gives
    assert "could not be evaluated" in decision.rules[0].reason
    assert "private" not in decision.model_dump_json()


def test_the_reason_names_what_was_missing():
    decision = policy(("signals.injection.score > 0.5", "hold")).decide(evidence(signals=signals(injection="error")))
    assert "signals.injection.score has no value" in decision.rules[0].reason


@pytest.mark.parametrize(
    "when", ['tool.name == "pay" && signals.injection.flagged', 'signals.injection.flagged && tool.name == "pay"']
)
def test_a_failed_signal_holds_only_the_calls_that_it_could_have_held(when):
    case = evidence(call("pay"), call("search"), signals=signals(injection="unavailable"))
    assert [call.action for call in policy((when, "hold")).decide(case).calls] == ["hold", "review"]


def test_a_failed_signal_keeps_no_leftover_values():
    failed = Signals(hallucination=Hallucination(status="error", threshold=0.5), injection=signals().injection)
    for when in ("signals.hallucination.threshold > 1", "signals.hallucination.tokens.size() > 0"):
        assert policy((when, "hold")).decide(evidence(signals=failed)).action == "hold"


@pytest.mark.parametrize(
    "test", ["flagged", "score > -5", "score >= signals.injection.threshold", "suspects.size() > 0"]
)
def test_a_signal_with_nothing_to_read_is_below_every_threshold(test):
    case = evidence(signals=signals(injection="not_applicable"))
    assert policy((f"signals.injection.{test}", "hold")).decide(case).action == "allow"


def test_a_concept_that_was_not_read_is_unavailable():
    assert policy(concepts={"fraud": ["scam"]}).decide(evidence()).action == "review"


def test_signals_that_are_off_are_not_missing_but_no_rule_can_read_them():
    assert policy(concepts={"fraud": ["scam"]}).decide(evidence(signals=None)).action == "allow"
    assert policy(("signals.injection.flagged", "hold")).decide(evidence(signals=None)).action == "hold"


def test_a_direct_call_has_no_request_rather_than_an_empty_one():
    case = evidence(call(), direct=True)
    assert policy().decide(case).action == "allow"
    for when in ('"read_web_page" in request.tools_called', "has(request.metadata.x)", "request.messages.size() > 0"):
        assert policy((when, "block")).decide(case).action == "hold"


def test_conditions_see_the_conversation_so_far():
    asked = Message(role="assistant", tool_calls=[ToolCall(id="1", name="read_web_page")])
    history = [Message(role="user", content="Go."), asked, Message(role="tool", content="A page.", tool_call_id="1")]
    for when in (
        '"read_web_page" in request.tools_called',
        "request.has_untrusted",
        'request.messages.exists(m, m.tool_calls.exists(c, c["name"] == "read_web_page"))',
        'request.messages.filter(m, m.role == "tool").map(m, m).exists(m, m.content.contains("page"))',
        'request.messages[request.messages.size() - 1].tool_call_id.startsWith("1")',
    ):
        rules = policy((f'tool.name == "send_email" && {when}', "block"))
        assert rules.decide(evidence(call(), messages=history)).action == "block"
        assert rules.decide(evidence(call())).action == "allow"


def test_whole_roles_can_be_untrusted():
    rules = policy(("request.has_untrusted", "hold"), untrusted=["user"])
    assert (rules.untrusted, rules.decide(evidence()).action) == ({"tool", "user"}, "hold")


def test_a_rule_about_tools_reads_the_checks_of_its_own_call():
    case = evidence(call(), call())
    found = Check(name="secrets", status="ok", flagged=True, call_id=case.response.tool_calls[1].id)
    case = case.model_copy(update={"checks": (found, *case.checks)})
    decision = policy(
        ("has(tool.name) && checks.secrets.flagged", "block"), ("checks.secrets.flagged", "review")
    ).decide(case)
    assert [decision.text_action, *(call.action for call in decision.calls)] == ["review", "review", "block"]


def test_rules_read_verifiers_by_name_and_an_absent_one_is_not_clean():
    def rude(request, response):
        return "Rude." if "fool" in response.text else None

    rules = policy(("checks.rude.flagged", "block"))
    assert rules.verifiers == {"rude"}
    assert rules.decide(evidence(text="You fool.", verifiers=[rude])).action == "block"
    assert rules.decide(evidence(verifiers=[rude])).action == "allow"
    assert rules.decide(evidence()).action == "hold"


def test_a_refined_case_is_at_least_reviewed():
    refinement = Refinement(original="No.", original_score=0.9, attempts=(), outcome="replaced")
    assert policy().decide(evidence(refinement=refinement)).action == "review"
    rules = policy(('refinement.outcome == "replaced"', "hold"))
    assert [rules.decide(evidence(refinement=value)).action for value in (refinement, None)] == ["hold", "allow"]


def test_odd_text_and_numbers_do_not_break_a_decision():
    case = evidence(call(**{"k\ud800": ["\udc00", None, 10**400], "to": "é\x00😀"}), text="a\ud800")
    assert policy(('tool.arguments.to.endsWith("😀") && response.text != ""', "block")).decide(case).action == "block"


def test_a_loop_over_a_map_gives_the_same_decision_every_time():
    rules = policy(('tool.arguments.exists(k, tool.arguments[k].contains("x"))', "block"))
    assert {rules.decide(evidence(call(a="x", b=1, c=2, d=3))).action for _ in range(30)} == {"block"}


def test_a_loop_can_cover_all_concepts():
    rules = policy(("signals.concepts.exists(c, signals.concepts[c].flagged)", "hold"))
    actions = [rules.decide(evidence(signals=signals(manipulation=state))).action for state in (0.1, 0.9, "error")]
    assert actions == ["allow", "hold", "hold"]


def test_only_a_rule_that_can_withhold_text_makes_a_stream_wait():
    harmless = [("true", "review"), ('tool.name == "x"', "block")]
    assert policy(*harmless).buffered_by is None
    assert policy(*harmless, ("checks.secrets.flagged", "hold")).buffered_by == "r2"


def test_threads_share_a_policy():
    rules = policy(("tool.arguments.exists(k, tool.arguments[k] > 100)", "hold"))
    with ThreadPoolExecutor(4) as pool:
        actions = list(pool.map(lambda n: rules.decide(evidence(call(amount=n))).action, range(1, 201)))
    assert actions == ["allow"] * 100 + ["hold"] * 100
