import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from openai.types.chat import ChatCompletion

from guard.audit.reviews import Reviews
from guard.enforcement.corrections import check_correction
from guard.server.api.replies import NOTICES
from tests.guarded import policy_file, tiny_guard
from tests.serve.calls import TOOLS, call, streamed, whole
from tests.serve.running import eventually, parrot, script, serving

both_ways = pytest.mark.parametrize("ask", [whole, streamed])
EMAIL = call("send_email", to="zqzq")


def held(served, text=EMAIL):
    decision = served.chat(f"say {text}", tools=TOOLS).guard["decision"]
    return decision["review_id"], decision["calls"][-1]["call_id"]


def fetch(served, review_id, **query):
    return ChatCompletion.model_validate(served.http.get(f"reviews/{review_id}", params=query).json()).choices[0]


@both_ways
def test_an_allowed_call_and_its_result_make_a_conversation(served, ask):
    reply = ask(served, f"say Let me look. {call('search', q='é')}", tools=TOOLS).choices[0]
    (made,) = reply.message.tool_calls
    assert (reply.finish_reason, reply.message.content) == ("tool_calls", "Let me look.")
    assert (made.function.name, json.loads(made.function.arguments)) == ("search", {"q": "é"})
    result = {"role": "tool", "tool_call_id": made.id, "content": "say Found."}
    after = ask(served, [{"role": "user", "content": "Look."}, reply.message, result], tools=TOOLS)
    assert (after.choices[0].finish_reason, after.choices[0].message.content) == ("stop", "Found.")
    assert served.guard.store.record(after.id).evidence.signals.injection.message_index == 2


@both_ways
@pytest.mark.parametrize(("written", "action"), [(EMAIL, "hold"), (call("delete_file", path="zqzq"), "block")])
def test_a_withheld_call_leaves_a_notice_and_no_trace(served, ask, written, action):
    completion = ask(served, f"say Sure. {written}", tools=TOOLS, logprobs=True, top_logprobs=2)
    reply = completion.choices[0]
    assert (reply.finish_reason, reply.message.content) == ("content_filter", f"Sure.\n\n{NOTICES[action]}")
    assert (reply.message.tool_calls, reply.logprobs, completion.guard["decision"]["action"]) == (None, None, action)
    assert "zq" not in completion.model_dump_json(warnings=False)


def test_withheld_text_is_not_streamed_and_can_be_fetched_once_approved(tmp_path):
    rules = """rules:
      - {name: hush, action: hold, when: response.text.contains('zq')}
      - {name: never, action: block, when: response.text.contains('!')}"""
    with serving(script(tiny_guard(policy=policy_file(tmp_path, rules)), parrot)) as served:
        assert streamed(served, "say a zq!").choices[0].message.content == NOTICES["block"]
        assert streamed(served, "say fine").choices[0].message.content == "fine"
        completion = streamed(served, "say a zq b", logprobs=True)
        assert (completion.choices[0].message.content, completion.choices[0].logprobs) == (NOTICES["hold"], None)
        review_id = completion.guard["decision"]["review_id"]
        assert fetch(served, review_id, wait=0.05).message.content == NOTICES["hold"]
        Reviews(served.guard.store).approve(review_id, "ada")
        reply = fetch(served, review_id)
        assert (reply.message.content, reply.finish_reason) == ("a zq b", "stop")


def test_an_approved_call_is_fetched_and_claimed_by_one_of_many(served, reviews):
    review_id, call_id = held(served)
    assert served.http.post(f"calls/{call_id}/claim").json()["error"]["code"] == "call_held"
    with ThreadPoolExecutor(6) as threads:
        waiting = threads.submit(fetch, served, review_id, wait=30)
        reviews.approve(review_id, "ada")
        assert [made.id for made in waiting.result().message.tool_calls] == [call_id]
        claims = list(threads.map(lambda _: served.http.post(f"calls/{call_id}/claim"), range(6)))
    assert sorted(claim.status_code for claim in claims) == [200, 403, 403, 403, 403, 403]
    assert next(claim for claim in claims if claim.is_success).json()["arguments"] == {"to": "zqzq"}
    assert fetch(served, review_id).message.tool_calls is None
    reports = [served.http.post(f"calls/{call_id}/outcome", json={"succeeded": False}) for _ in range(2)]
    assert [report.status_code for report in reports] == [200, 404]
    assert "already run and failed" in served.http.post(f"calls/{call_id}/claim").text


def test_a_claim_is_refused_for_a_rejected_call_or_other_arguments(served, reviews):
    review_id, call_id = held(served)
    reviews.reject(review_id, "ada")
    assert fetch(served, review_id).message.content == NOTICES["block"]
    assert served.http.post(f"calls/{call_id}/claim").status_code == 403
    review_id, call_id = held(served)
    reviews.approve(review_id, "ada")
    assert served.http.post(f"calls/{call_id}/outcome", json={"succeeded": True}).status_code == 404
    assert served.http.post(f"calls/{call_id}/claim", json={"arguments": {"to": "other"}}).status_code == 403
    assert served.http.post(f"calls/{call_id}/claim", json={"arguments": {"to": "zqzq"}}).status_code == 200


@both_ways
@pytest.mark.parametrize("approve", [True, False])
def test_a_request_can_wait_for_the_reviewer(served, reviews, ask, approve):
    before = {case.id for case in reviews.queue(limit=500)}
    with ThreadPoolExecutor(1) as thread:
        options = {"tools": TOOLS, "extra_headers": {"Guard-Wait": "30"}}
        waiting = thread.submit(ask, served, f"say So. {call('search')}{EMAIL}", **options)
        (review_id,) = eventually(lambda: {case.id for case in reviews.queue(limit=500) if case.held} - before)
        (reviews.approve if approve else reviews.reject)(review_id, "ada")
        reply = waiting.result().choices[0]
    names = [made.function.name for made in reply.message.tool_calls]
    expected = ("tool_calls", "So.", ["search", "send_email"])
    rejected = ("content_filter", f"So.\n\n{NOTICES['block']}", ["search"])
    assert (reply.finish_reason, reply.message.content, names) == (expected if approve else rejected)


@pytest.mark.parametrize("approve", [True, False])
def test_a_wait_loses_no_released_text_of_which_the_log_has_a_masked_copy(served, reviews, approve):
    before, text = {case.id for case in reviews.queue(limit=500)}, "Use AKIA" + "Q7ZP" * 4 + "."
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(served.chat, f"say {text} {EMAIL}", tools=TOOLS, extra_headers={"Guard-Wait": "30"})
        (review_id,) = eventually(lambda: {case.id for case in reviews.queue(limit=500) if case.held} - before)
        (reviews.approve if approve else reviews.reject)(review_id, "ada")
        assert "response" in reviews.case(review_id).record.masked
        assert (waiting.result().choices[0].message.content or "").startswith(text)


def test_a_call_that_a_wait_delivers_leaves_no_unmasked_copy_and_can_be_claimed(served, reviews):
    before, arguments = {case.id for case in reviews.queue(limit=500)}, {"to": "AKIA" + "Q7ZP" * 4}
    with ThreadPoolExecutor(1) as thread:
        prompt = f"say {call('send_email', **arguments)}"
        waiting = thread.submit(served.chat, prompt, tools=TOOLS, extra_headers={"Guard-Wait": "30"})
        (review_id,) = eventually(lambda: {case.id for case in reviews.queue(limit=500) if case.held} - before)
        assert reviews.unmasked(review_id) is not None
        reviews.approve(review_id, "ada")
        (made,) = waiting.result().choices[0].message.tool_calls
    assert (json.loads(made.function.arguments), reviews.unmasked(review_id)) == (arguments, None)
    assert served.http.post(f"calls/{made.id}/claim", json={"arguments": arguments}).status_code == 200


def test_a_held_call_is_waited_for_even_when_a_later_one_is_blocked(served, reviews):
    before, prompt = {case.id for case in reviews.queue(limit=500)}, f"say {EMAIL}{call('delete_file')}"
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(served.chat, prompt, tools=TOOLS, extra_headers={"Guard-Wait": "30"})
        (review_id,) = eventually(lambda: {case.id for case in reviews.queue(limit=500) if case.held} - before)
        assert fetch(served, review_id).message.content == NOTICES["hold"]
        reviews.approve(review_id, "ada")
        message = waiting.result().choices[0].message
    assert (message.content, [made.function.name for made in message.tool_calls]) == (NOTICES["block"], ["send_email"])


@pytest.mark.parametrize("waits", [True, False])
def test_only_the_corrected_call_is_given_out_and_can_be_claimed_once(served, reviews, waits):
    before, edit = {case.id for case in reviews.queue(limit=500)}, {"to": "right"}
    with ThreadPoolExecutor(1) as thread:
        headers = {"Guard-Wait": "30"} if waits else {}
        asking = thread.submit(served.chat, f"say {EMAIL}", tools=TOOLS, extra_headers=headers)
        (case,) = eventually(lambda: {case.id for case in reviews.queue(limit=500) if case.held} - before)
        reviews.approve(case, "ada", correction=check_correction(served.guard.store, case, arguments=edit))
        reply = asking.result().choices[0] if waits else fetch(served, case)
    (made,) = reply.message.tool_calls
    assert json.loads(made.function.arguments) == edit
    assert "zq" not in reply.model_dump_json(warnings=False)

    def claim(arguments):
        return served.http.post(f"calls/{made.id}/claim", json={"name": "send_email", "arguments": arguments})

    assert "A reviewer corrected" in claim({"to": "zqzq"}).json()["error"]["message"]
    assert claim(edit).json()["arguments"] == edit
    assert claim(edit).status_code == 403


def test_a_wait_that_runs_out_decides_nothing(served, reviews):
    completion = served.chat(f"say {EMAIL}", tools=TOOLS, extra_headers={"Guard-Wait": "0.05"})
    assert completion.choices[0].message.content == NOTICES["hold"]
    assert reviews.case(completion.guard["decision"]["review_id"]).state == "pending"


def test_no_route_decides_a_review(served, reviews):
    review_id, _ = held(served)
    for path in (f"reviews/{review_id}", f"reviews/{review_id}/approve"):
        assert served.http.post(path, json={"approved": True}).status_code in (404, 405)
    assert reviews.case(review_id).state == "pending"
    assert served.http.get("reviews/rev_unknown").status_code == 404
