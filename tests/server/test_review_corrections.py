"""Edits and reasons on the review page and on the command line."""

import pytest

from tests.audit.records import answer, policy
from tests.audit.test_commands import run  # noqa: F401
from tests.server.review_site import field, send, words

LARGE = ("large", "has(tool.arguments.amount) && tool.arguments.amount > 1000", "hold")


@pytest.fixture
def store(site):
    site.enforcer.policy = policy(LARGE)
    return site.enforcer.store


def test_a_corrected_answer_stands_beside_the_original_on_every_page(site, store):
    case = site.open_case(answer("SENSITIVE first words.", conversation_id="one"))
    client = site.client("first")
    unedited = field(client.get(f"/cases/{case}"), "unedited")
    send(client, case, edit="Second\r\nwords.", unedited=unedited)
    assert site.enforcer.resume(case).text == "Second\nwords."
    for path in (f"/cases/{case}", f"/conversations/{site.reviews.case(case).record.id}"):
        shown = words(client.get(path).text)
        assert "Corrected and approved by first" in shown
        assert shown.replace(" ", "").index("Secondwords.") < shown.replace(" ", "").index("SENSITIVEfirstwords.")
    assert "Second words." in words(client.get("/?state=approved").text)


def test_an_edit_and_a_reason_that_come_too_late_are_kept_in_a_note(site, store):
    case = site.open_case(answer("SENSITIVE."))
    site.reviews.reject(case, "second")
    page = send(site.client("first"), case, edit="My version.", unedited="", reason="Too vague.")
    note = site.reviews.case(case).history[-1].content["note"]
    assert (page.status_code, "My version." in note, "Too vague." in note) == (409, True, True)


def test_the_page_gives_the_agent_the_reason_alone(site, store):
    case = site.open_case(answer("", ("send", {"to": "a"})))
    send(site.client("first"), case, "reject", note="Private.", reason="Ask first.", edit="Unused.", unedited="")
    told = site.enforcer.resume(case).model_dump_json()
    assert ("Ask first." in told, "Private." in told, "Unused." in told) == (True, False, False)


def test_the_command_line_corrects_a_call_and_gives_a_reason(site, store, run):  # noqa: F811
    edited, rejected = (site.open_case(answer("", ("send", {"to": "7", "amount": 5}))) for _ in range(2))
    assert "no argument 'amont'" in run("review", "approve", edited, "--set", "amont=1", status=2)
    assert "stands twice" in run("review", "approve", edited, "--arguments", '{"to": 1, "to": 2}', status=2)
    edit = ("review", "approve", edited, "--set", "amount=2000", "--set", "to=8")
    assert "add: --accept large" in run(*edit, status=2)
    run(*edit, "--accept", "large")
    assert site.enforcer.resume(edited).tool_calls[0].arguments == {"to": "8", "amount": 2000}
    shown = run("review", "show", edited)
    assert shown.index('"amount": 2000') < shown.index('"amount": 5')

    run("review", "reject", rejected, "--reason", "Ask first.")
    assert "Ask first." in site.enforcer.resume(rejected).messages[-1]["content"]
