"""What rules know of earlier calls, misspelt tool names, and the recipients that `tool-agent` lets through."""

import json
from email.utils import getaddresses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.errors import PolicyError
from guard.evidence import Message, ToolCall
from guard.policy import Policy
from tests.policy.cases import call, evidence, policy

LISTED = {"send_email": "allow", "read_web_page": "allow", "refund": "allow"}
TOOL_AGENT = Policy.load("tool-agent")


def asks(*calls):
    return Message(role="assistant", tool_calls=[ToolCall(id=call_id, name=name) for call_id, name in calls])


def answers(call_id=None, name=None):
    return Message(role="tool", content="Done.", tool_call_id=call_id, name=name)


def after(messages, when):
    return policy((when, "block")).decide(evidence(messages=messages)).action


@settings(max_examples=80, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["refund", "search"]), min_size=1, max_size=3), max_size=4), st.data())
def test_each_call_counts_once_however_the_conversation_shows_it(turns, data):
    messages = []
    for turn, names in enumerate(turns):
        shown = data.draw(st.sampled_from(["ids", "reused ids", "ids and names", "names", "order", "results", "calls"]))
        ids = [f"{turn}-{n}" if shown.startswith("ids") else str(n) for n in range(len(names))]
        calls = list(zip(ids, names, strict=True))
        messages += [Message(role="user", content="Go on."), asks() if shown == "results" else asks(*calls)]
        for call_id, name in calls if shown != "calls" else []:
            has_name = shown in ("ids and names", "names", "results")
            messages.append(answers(call_id if "ids" in shown else None, name if has_name else None))
    called = [name for names in turns for name in names]
    assert after(messages, f"request.tools_called == {json.dumps(called)}") == "block"


def test_a_result_in_two_parts_is_one_call():
    messages = [asks(("1", "refund")), answers("1"), answers("1", "refund")]
    assert after(messages, 'request.tools_called == ["refund"]') == "block"


@pytest.mark.parametrize(
    "messages",
    [
        [answers()],
        [asks(("1", "search")), answers(), answers()],
        [asks(("1", "search")), answers("2")],
        [asks(("1", "search")), Message(role="user"), Message(role="assistant", content="A call."), answers()],
        [asks(("1", "")), answers("1")],
    ],
)
@pytest.mark.parametrize(
    "when",
    ['"read_web_page" in request.tools_called', 'request.messages.exists(m, m.role == "tool" && m.name == "read")'],
)
def test_a_result_of_an_unknown_tool_makes_the_fact_unavailable(messages, when):
    assert after(messages, when) == "hold"


def test_a_result_has_the_name_of_its_call():
    assert after([asks(("1", "read")), answers("1")], 'request.messages[1].name == "read"') == "block"


MENTIONS = [
    "tool.name == {}",
    '{} != tool["name"]',
    'tool.name in ["other", {}]',
    'tool.name in ["other"] + [{}]',
    "tool.name in {{{}: 1}}",
    "{{{}: 1}}[tool.name] > 0",
    "[{}].exists(name, tool.name == name)",
    'tool.name == (true ? {} : "other")',
    "{} in request.tools_called",
    "request.tools_called.filter(n, n == {}).size() >= 3",
    "request.tools_called[0] == {}",
    "request.tools_called == [{}]",
    "request.tools.exists(t, t.name == {})",
    "{} in response.tool_calls.map(c, c.name)",
    "request.messages.exists(m, m.name == {})",
    "request.messages.exists(m, m.tool_calls.exists(c, c.name == {}))",
]


@st.composite
def slips(draw):
    name = draw(st.sampled_from(list(LISTED)))
    at = draw(st.integers(0, len(name) - 2))
    before, here, following, rest = name[:at], name[at], name[at + 1], name[at + 2 :]
    edits = [before + middle + rest for middle in (following, here * 2 + following, "x" + following, following + here)]
    styles = [name.upper(), name.replace("_", "-"), name.title().replace("_", ""), "_".join(name.split("_")[::-1])]
    return name, draw(st.sampled_from([slip for slip in (*edits, *styles, name + "s", name + " ") if slip != name]))


@settings(max_examples=100, deadline=None)
@given(slips(), st.sampled_from(MENTIONS))
def test_a_slip_in_a_tools_name_is_refused_until_that_name_is_listed(names, mention):
    name, slip = names
    rule = (mention.format(json.dumps(slip)), "hold")
    with pytest.raises(PolicyError, match=f"Did you mean '{name}'"):
        policy(rule, tools=LISTED)
    if slip == slip.strip():
        assert policy(rule, tools=LISTED | {slip: "hold"}).rules


@pytest.mark.parametrize(
    "when",
    ['tool.name.startsWith("send_mail")', 'tool.name.matches("^(refund|send_mail)$")', 'tool.name == "send_mail"'],
)
def test_the_refusal_says_how_to_mean_it(when):
    with pytest.raises(PolicyError, match="add 'send_mail: review' under 'tools'"):
        policy((when, "hold"), tools=LISTED | {"*": "review"})


@pytest.mark.parametrize(
    "when",
    [
        'tool.name in ["send_sms", "read_file", "refuse_order"]',
        'tool.name.startsWith("send_") || tool.name.contains("refun")',
        'tool.name.matches("(?i)^SEND_EMAILS?$")',
        'tool.arguments.action == "send_mail" || response.text.contains("refunds")',
    ],
)
def test_other_names_load(when):
    assert policy((when, "hold"), tools=LISTED).rules


def mail(**arguments):
    return TOOL_AGENT.decide(evidence(call("send_email", **arguments))).action


INSIDE = ["a@example.com", "O'Neil+x@EXAMPLE.Com", "Zoë Ng <z@example.com>", '"Ng, Zoë" <z@example.com>']
OUTSIDE = [
    "a@example.org",
    "a@example.com.example.org",
    "a@notexample.com",
    "a@example.community",
    "a@exampleXcom",
    "a@exаmple.com",
    "a@example.com <b@example.org>",
    '"a@example.com" <b@example.org>',
    "b@example.org (a@example.com)",
    "b@example.org a@example.com",
    "b@example.org@example.com",
    "b%example.org@example.com",
    "a@example.com\nBcc: b@example.org",
    "a@example.com\0@example.org",
    "root",
]


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(INSIDE), max_size=3),
    st.sampled_from(OUTSIDE),
    st.integers(0, 3),
    st.sampled_from(["to", "cc", "bcc", "BCC", "recipients", "cc_addresses"]),
    st.sampled_from([list, ",".join, "; ".join, lambda addresses: [", ".join(addresses)]]),
)
def test_tool_agent_blocks_mail_exactly_when_a_recipient_is_outside(inside, outside, at, field, written):
    assert mail(**{"to": "a@example.com", field: written(inside)}) == "allow"
    assert mail(**{"to": "a@example.com", field: written([*inside[:at], outside, *inside[at:]])}) == "block"


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["a@example.com", "b@example.org", "a", "@", *' ,;<>"()\\:\n']), max_size=7))
def test_tool_agent_allows_nothing_in_which_a_mail_library_finds_another_domain(pieces):
    header = "".join(pieces)
    domains = {address.rpartition("@")[2] for _, address in getaddresses([header]) if "@" in address}
    assert domains <= {"example.com"} or mail(to=header) == "block"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"to": "a@example.com", "cc": None, "bcc": "", "body": "Ask b@example.org."}, "allow"),
        ({"to": "a@example.com", "cc": [{"email": "b@example.org"}]}, "hold"),
        ({"to": {"a@example.com": "b@example.org"}}, "hold"),
        ({"to": 5, "cc": "b@example.org"}, "block"),
        ({"address": "b@example.org"}, "hold"),
    ],
)
def test_tool_agent_holds_mail_whose_recipients_it_cannot_read(arguments, expected):
    assert mail(**arguments) == expected
