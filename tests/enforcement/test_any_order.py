"""Agents, reviewers and policy changes in any order, with the gate's promises checked from outside."""

from hypothesis import given, settings
from hypothesis import strategies as st

from guard.audit.reviews import Reviews
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from guard.errors import ReviewError, Withheld
from tests.audit.records import KEY, RULES, answer, policy

# Each policy, with the tools that it holds and those that it blocks.
POLICIES = [
    (policy(), {"send"}, {"wipe"}),
    (policy(text=RULES.replace("wipe: block", "wipe: allow, send: allow")), set(), set()),
    (policy(("all", "has(tool.name)", "hold")), {"send", "search", "note"}, {"wipe"}),
    (policy(("stop", 'tool.name == "send"', "block")), set(), {"send", "wipe"}),
]
TOOLS = st.lists(st.sampled_from(["send", "search", "send", "note", "wipe"]), min_size=1, max_size=3)
STEP = st.sampled_from(["execute", "approve", "execute", "approve", "reject", "revoke", "resume", "policy"])


def test_a_call_runs_at_most_once_and_only_as_rules_and_people_allowed(tmp_path):
    guard = Enforcer(policy(), tmp_path / "audit.db")
    reviews, ever_ran = Reviews(guard.store), []

    @settings(max_examples=60, derandomize=True)
    @given(TOOLS, st.lists(st.tuples(STEP, st.integers(0, 11)), min_size=8, max_size=16))
    def play(tools, steps):
        guard.policy, holds, blocks = POLICIES[0]
        evidence = answer("", *((tool, {"key": KEY}) for tool in tools))
        calls = evidence.response.tool_calls
        cases = [call.review_id for call in guard.record(evidence).decision.calls]
        ran, approved, refused = [], set(), {place for place, tool in enumerate(tools) if tool == "wipe"}
        for step, number in steps:
            place = number % len(calls)
            try:
                if step == "policy":
                    guard.policy, holds, blocks = POLICIES[number % len(POLICIES)]
                elif step == "execute":
                    assert guard.execute(calls[place], lambda key: key)["content"] == KEY
                    assert place not in ran and tools[place] not in blocks
                    assert all(earlier > place for earlier in refused)
                    assert {each for each in range(place + 1) if tools[each] == "send"} <= approved
                    assert place in approved or tools[place] not in holds
                    ran.append(place)
                elif cases[place] and step == "resume":
                    assert all(call.arguments == {"key": KEY} for call in guard.resume(cases[place]).tool_calls)
                elif cases[place]:
                    case = getattr(reviews, step)(cases[place], "ada")
                    (approved if step == "approve" else refused).add([call.id for call in calls].index(case.call.id))
            except Withheld as withheld:
                cases[place] = withheld.review_id
            except ReviewError:
                assert step != "execute"
        ever_ran.extend(tools[place] for place in ran)

    play()
    assert {"send", "search"} <= set(ever_ran)
    assert verify(guard.store).problem is None
