"""A reviewer's version of a call or an answer is the only one that is released, and it is checked like any other."""

import asyncio
import json
from datetime import date

import pytest
from pydantic import BaseModel, SecretStr
from sqlalchemy import select

from guard.audit import schema
from guard.audit.purging import purge
from guard.audit.reviews import UnseenHolds
from guard.audit.verification import verify
from guard.enforcement.approvals import Corrected
from guard.enforcement.corrections import check_correction
from guard.enforcement.enforcer import Enforcer
from guard.errors import Blocked, Held, ReviewError
from tests.audit.records import KEY, answer
from tests.enforcement.calls import case_of, model_call, plain_guard

REFUND = {
    "type": "object",
    "properties": {"amount": {"type": "number", "minimum": 1}, "notify": {"type": "boolean", "default": True}},
    "required": ["amount"],
}
LARGE = ("large", "has(tool.arguments.amount) && tool.arguments.amount > 1000", "hold")
HUGE = ("huge", "has(tool.arguments.amount) && tool.arguments.amount > 5000", "block")


@pytest.fixture
def correct(store, reviews):
    def correct(review_id, accept=(), **edit):
        return reviews.approve(review_id, "ada", correction=check_correction(store, review_id, **edit), accept=accept)

    return correct


@pytest.fixture
def refund(ran):
    def refund(**arguments):
        ran.append(arguments)
        return "done"

    return refund


def held_refund(guard, **arguments):
    decision = model_call(guard, "refund", arguments or {"amount": 987}, REFUND).decision
    return decision.review_id, decision.calls[0].call_id


def copies(store):
    with store.database.read() as connection:
        return connection.execute(select(schema.payloads)).all()


@pytest.mark.parametrize("way", ["call", "id", "original", "async original", "running"])
def test_the_corrected_call_runs_once_and_the_original_never(store, reviews, correct, refund, ran, way):
    guard = plain_guard(store, "hold")
    case, call_id = held_refund(guard)
    correct(case, arguments={"amount": 50, "notify": True})
    result = guard.resume(case)
    original = {"id": call_id, "name": "refund", "arguments": {"amount": 987}}

    assert json.loads(result.messages[0]["tool_calls"][0]["function"]["arguments"]) == {"amount": 50}
    assert '"amount":987' not in result.model_dump_json().replace(" ", "").replace("\\", "")
    assert result.decision.calls[0].rules[-1].name == "corrected"
    with pytest.raises(Corrected), guard.running(original):
        refund(amount=987)
    with pytest.raises(Corrected):
        guard.claim(call_id, "refund", {"amount": 987, "notify": True})
    if way == "running":
        with guard.running(call_id) as claimed:
            refund(**claimed.arguments)
    elif way == "async original":
        assert '{"amount": 50}' in asyncio.run(guard.aexecute(original, refund))["content"]
    else:
        reply = guard.execute({"call": result.tool_calls[0], "id": call_id, "original": original}[way], refund)
        assert (reply["content"] == "done") == (way != "original")
    for again in (original, call_id):
        with pytest.raises(Blocked, match="already run"):
            guard.execute(again, refund)

    assert ran == [{"amount": 50}]
    logged = reviews.case(case)
    assert (logged.call.arguments["amount"], logged.status.corrected_by) == (50, "ada")
    assert logged.record.evidence.response.tool_calls[0].arguments["amount"] == 987
    assert verify(store).problem is None


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"arguments": {"amount": 0}}, "minimum"),
        ({"arguments": {"amount": "50"}}, "schema"),
        ({"arguments": {}}, "required"),
        ({"arguments": [50]}, "JSON object"),
        ({"arguments": {"amount": 5, "memo": "\ud800"}}, "surrogate"),
        ({"arguments": {"amount": float("nan")}}, "schema|JSON"),
        ({"arguments": {"amount": 6000}}, "Rule 'huge'"),
        ({"text": "Refunded."}, "about a call"),
    ],
)
def test_an_invalid_or_blocked_edit_is_refused_and_changes_nothing(store, reviews, correct, edit, reason):
    case, _ = held_refund(plain_guard(store, "hold", [HUGE]))
    with pytest.raises(ReviewError, match=reason):
        correct(case, **edit)
    assert (reviews.case(case).state, reviews.case(case).corrections) == ("pending", [])


def test_a_hold_that_the_case_did_not_show_is_shown_first(store, correct, refund, ran):
    guard = plain_guard(store, "hold", [LARGE])
    case, call_id = held_refund(guard)
    with pytest.raises(UnseenHolds, match="large"):
        correct(case, arguments={"amount": 2000})
    correct(case, ["large"], arguments={"amount": 2000})
    guard.execute(call_id, refund)
    assert ran == [{"amount": 2000}]


@pytest.mark.parametrize(("action", "refusal"), [("block", Blocked), ("hold", Held)])
def test_the_agents_own_verifier_sees_the_edit_before_it_runs(store, correct, refund, ran, action, refusal):
    def odd(request, response):
        return "Odd." if response.tool_calls[0].arguments["amount"] % 2 else None

    rules = plain_guard(store, "hold", [("no-odd", "checks.odd.flagged", action)]).policy
    guard = Enforcer(rules, store, signals=False, verifiers=[odd])
    (good, good_call), (bad, bad_call) = (held_refund(guard, amount=10) for _ in range(2))
    with pytest.raises(UnseenHolds, match="could not be evaluated"):
        correct(bad, arguments={"amount": 7})
    correct(bad, ["no-odd"], arguments={"amount": 7})
    correct(good, ["no-odd"], arguments={"amount": 8})
    with pytest.raises(refusal):
        guard.execute(bad_call, refund)
    guard.execute(good_call, refund)
    assert ran == [{"amount": 8}]


def test_a_correction_is_for_one_pending_held_case(store, reviews):
    guard = plain_guard(store, "hold")
    (first, _), (second, _) = held_refund(guard), held_refund(guard)
    correction = check_correction(store, first, arguments={"amount": 5})
    with pytest.raises(ReviewError, match="another case"):
        reviews.approve(second, "ada", correction=correction)
    reviews.reject(first, "bob")
    with pytest.raises(ReviewError, match="already rejected by bob"):
        reviews.approve(first, "ada", correction=correction)
    released, _ = held_refund(plain_guard(store, "review"))
    with pytest.raises(ReviewError, match="already released"):
        check_correction(store, released, arguments={"amount": 5})


def test_masked_values_keep_their_real_value_and_asterisks_never_run(store, reviews, correct, refund, ran):
    guard, other = plain_guard(store, "hold"), KEY[:-2] + "ZZ"
    case, call_id = held_refund(guard, amount=9, memo=f"Use {KEY}.", keys=[KEY, other])
    shown = reviews.case(case).call.arguments
    for edit in ({"memo": shown["memo"] + " Now."}, {"keys": shown["keys"][1:]}, {"more": shown["memo"]}):
        with pytest.raises(ReviewError, match="asterisks"):
            correct(case, arguments=shown | edit)
    correct(case, arguments=shown | {"amount": 5})
    guard.execute(call_id, refund)
    assert ran == [{"amount": 5, "memo": f"Use {KEY}.", "keys": [KEY, other]}]
    assert KEY not in reviews.case(case).model_dump_json()
    assert not copies(store)


def test_a_credential_that_the_reviewer_types_runs_and_is_not_logged(store, reviews, correct, refund, ran):
    guard = plain_guard(store, "hold")
    case, call_id = held_refund(guard)
    correct(case, arguments={"amount": 5, "memo": KEY})
    guard.execute(call_id, refund)
    assert ran == [{"amount": 5, "memo": KEY}]
    assert KEY not in reviews.case(case).model_dump_json()
    assert not copies(store)


def test_a_call_that_was_handed_over_can_be_held_again_and_corrected(store, reviews, correct, refund, ran):
    guard = plain_guard(store, "hold")
    first, call_id = held_refund(guard, amount=2000, memo=KEY)
    reviews.approve(first, "ada")
    stricter = plain_guard(store, "hold", [LARGE])
    second = case_of(stricter.execute, guard.resume(first).tool_calls[0], refund)
    stricter.gate.delivered(reviews.case(first).record.id, [call_id])
    correct(second, arguments=reviews.case(second).call.arguments | {"amount": 20})
    stricter.execute(stricter.resume(second).tool_calls[0], refund)
    assert ran == [{"amount": 20, "memo": KEY}]


def test_a_corrected_answer_is_delivered_with_no_trace_of_the_original(guard, reviews, correct):
    case = guard.record(answer(f"SENSITIVE: {KEY}")).decision.review_id
    for text, reason in (("FORBIDDEN", "forbidden"), (" ", "empty"), ("*" * 20, "asterisks")):
        with pytest.raises(ReviewError, match=reason):
            correct(case, text=text)
    correct(case, text="Please **call** us.")
    result = guard.resume(case)
    assert (result.text, result.messages[0]["content"]) == ("Please **call** us.",) * 2
    assert "SENSITIVE:" not in result.model_dump_json()
    assert (reviews.case(case).status.label, reviews.case(case).response.text) == ("Delivered", result.text)


def test_two_calls_of_one_answer_are_corrected_apart(guard, store, reviews, ran):
    decision = guard.record(answer("", ("send", {"to": "a", "key": KEY}), ("send", {"to": "b"}))).decision
    cases = [call.review_id for call in decision.calls]
    edits = [reviews.case(case).call.arguments | {"to": "c"} for case in cases]
    checked = [check_correction(store, case, arguments=edit) for case, edit in zip(cases, edits, strict=True)]
    for case, correction in zip(cases, checked, strict=True):
        reviews.approve(case, "ada", correction=correction)
    for call in guard.resume(cases[0]).tool_calls:
        guard.execute(call)
    assert ran == [("send", {"to": "c", "key": KEY}), ("send", {"to": "c"})]


def test_a_call_that_was_released_first_says_in_its_reply_what_ran(store, correct, refund, ran):
    (call,) = model_call(plain_guard(store), "refund", {"amount": 2000}, REFUND).tool_calls
    stricter = plain_guard(store, rules=[LARGE])
    case = case_of(stricter.execute, call, refund)
    correct(case, arguments={"amount": 20})
    reply = stricter.execute(stricter.resume(case).tool_calls[0], refund)
    assert reply["content"].endswith('changed to: {"amount": 20}\n\ndone')
    assert ran == [{"amount": 20}]


@pytest.mark.parametrize("way", ["repeat", "corrected values", "execute"])
def test_a_direct_call_runs_once_as_corrected(store, reviews, correct, ran, way):
    guard = plain_guard(store, "hold")

    @guard.tool
    def pay(to, amount=5, *, urgent=False):
        ran.append((to, amount, urgent))

    case = case_of(pay, "ada", 987)
    for edit, reason in (({"to": "ada"}, "keep its arguments"), ({"to": 1, "amount": 1, "urgent": False}, "stay text")):
        with pytest.raises(ReviewError, match=reason):
            correct(case, arguments=edit)
    correct(case, arguments={"to": "ada", "amount": 50, "urgent": True})
    (call,) = guard.resume(case).tool_calls
    with pytest.raises(Blocked, match="made directly"):
        guard.execute(call, lambda **_: ran.append("another function"))
    ways = {"repeat": lambda: pay("ada", 987), "corrected values": lambda: pay(**call.arguments)}
    ways.get(way, lambda: guard.execute(call))()
    assert case not in (case_of(pay, "ada", 987), case_of(pay, **call.arguments))
    assert ran == [("ada", 50, True)]


class Parcel(BaseModel):
    kilos: int


def test_corrected_values_get_their_types_and_the_others_stay_the_callers(store, reviews, correct, ran):
    guard, token = plain_guard(store, "hold"), SecretStr("hunter2")

    class Courier:
        depot = "north"

        @guard.tool
        async def ship(self, day, /, parcels, token):
            ran.append((day, parcels, token))

    def ship():
        asyncio.run(Courier().ship(date(2027, 1, 2), [Parcel(kilos=9)], token))

    case = case_of(ship)
    shown = reviews.case(case).call.arguments
    correct(case, arguments=shown | {"day": "2027-02-03", "parcels": [{"kilos": 1}, {"kilos": 2}]})
    ship()
    assert ran == [(date(2027, 2, 3), [Parcel(kilos=1), Parcel(kilos=2)], token)]

    case = case_of(ship)
    correct(case, arguments=shown | {"day": "soon"})
    with pytest.raises(Blocked, match="does not fit"):
        ship()
    assert (len(ran), reviews.case(case).state) == (1, "approved")


def test_a_generator_that_was_made_before_a_correction_does_not_run(store, correct, ran):
    guard = plain_guard(store)

    @guard.tool
    def pay(amount):
        ran.append(amount)
        yield amount

    early, earlier = pay(2000), pay(2000)
    guard.policy = plain_guard(store, rules=[LARGE]).policy
    case = case_of(next, earlier)
    correct(case, arguments={"amount": 20})
    with pytest.raises(Held):
        next(early)
    correct(case_of(pay, 3000), arguments={"amount": 30})
    assert (list(pay(3000)), ran) == ([30], [30])


def test_watched_code_that_repeats_the_models_call_runs_the_correction(store, correct, ran):
    guard = plain_guard(store, "hold")

    @guard.tool
    def refund(amount, notify=True):
        ran.append(amount)

    result = model_call(guard, "refund", {"amount": 987}, REFUND)
    with guard.following(lambda: [result]):
        correct(case_of(refund, 987), arguments={"amount": 50})
        refund(987)
        case_of(refund, 987)
    assert ran == [50]


def test_a_rejection_tells_the_agent_its_reason_and_never_the_note(store, reviews, refund):
    guard = plain_guard(store, "hold")
    case, call_id = held_refund(guard)
    reviews.reject(case, "ada", note="Looks like fraud.", reason=f"Ask for the receipt. {KEY}")
    result = guard.resume(case)
    with pytest.raises(Blocked, match="Ask for the receipt") as refusal:
        guard.execute(call_id, refund)
    assert "Ask for the receipt." in result.messages[-1]["content"]
    told = result.model_dump_json() + str(refusal.value) + refusal.value.result.model_dump_json()
    assert "fraud" not in told
    assert KEY not in told


def test_a_purge_erases_both_versions_and_the_reason(store, reviews, correct):
    guard = plain_guard(store, "hold")
    (edited, _), (rejected, _) = (held_refund(guard, amount=1, memo="first-words") for _ in range(2))
    correct(edited, arguments={"amount": 1, "memo": "second-words", "key": KEY})
    reviews.reject(rejected, "ada", reason="third-words")
    assert purge(store, [reviews.case(case).record.id for case in (edited, rejected)], by="ada", force=True).is_complete
    with store.database.read() as connection:
        left = [connection.execute(select(table)).all() for table in schema.metadata.tables.values()]
    assert "-words" not in str([[tuple(row) for row in rows] for rows in left])
    assert (reviews.case(edited).corrections, verify(store).problem) == ([], None)


def test_a_purge_names_a_later_turn_that_repeats_the_correction(guard, store, correct):
    held = guard.record(answer("SENSITIVE.", prompt="First?"))
    correct(held.decision.review_id, text="The reviewer's own words.")
    later = guard.record(answer("Fine.", prompt=guard.resume(held.decision.review_id).text))
    assert purge(store, [held.id], by="ada").copies == (later.id,)


def test_a_corrected_value_that_was_none_or_empty_gets_its_annotated_type(store, reviews, correct):
    @plain_guard(store, "hold").tool
    def ship(parcels: "list[Parcel]", day: date | None = None, extra: "Undefined" = None):  # noqa: F821
        return parcels, day, extra

    correct(case_of(ship, []), arguments={"parcels": [{"kilos": 1}], "day": "2027-02-03", "extra": 1})
    assert ship([]) == ([Parcel(kilos=1)], date(2027, 2, 3), 1)
