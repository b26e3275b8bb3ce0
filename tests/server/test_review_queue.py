"""Working through a busy queue: lists, company, notes, dismissal and calls with no outcome."""

import html
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import make_url

from guard.audit.purging import purge
from guard.errors import StoreError
from guard.server.review import presence
from tests.policy.cases import call, evidence
from tests.server.review_cases import doubtful_answer, held_mail
from tests.server.review_site import field, listed, send, words


def crashed_call(site):
    case = site.reviews.case(site.open_case(held_mail()))
    site.reviews.approve(case.id, "first")
    with pytest.raises(KeyboardInterrupt), site.enforcer.running(case.item_id):
        raise KeyboardInterrupt
    return case


def test_a_verdict_leads_to_the_next_case_of_the_same_list_and_a_skipped_one_does_not_return(site):
    site.open_case(held_mail())
    refunds = [site.open_case(evidence(call("refund", n=n), text="")) for n in range(3)]
    client = site.client("first")
    assert listed(client.get("/?tool=refund")) == refunds
    visited = [client.get(f"/cases/{refunds[0]}/next?tool=refund")]
    visited += [send(client, f"{case}?tool=refund") for case in refunds[1:]]
    assert [page.url.raw_path.decode() for page in visited] == [
        *(f"/cases/{case}?tool=refund" for case in refunds[1:]),
        "/?tool=refund",
    ]
    assert listed(client.get("/?tool=refund&state=approved")) == [refunds[2], refunds[1]]
    assert send(client, f"{refunds[2]}?state=approved", "revoke").url.path == f"/cases/{refunds[1]}"
    assert "Check its spelling" in client.get("/?tool=refnud").text


def test_reviewers_see_who_has_a_case_open_and_are_not_sent_to_it(site, monkeypatch):
    cases = [site.open_case(doubtful_answer()) for _ in range(4)]
    first, second = site.client("first"), site.client("second")
    second.get(f"/cases/{cases[1]}")
    assert "Open by second" in first.get("/").text
    assert "Also open by second." in first.get(f"/cases/{cases[1]}").text
    assert send(first, cases[0]).url.path == f"/cases/{cases[2]}"
    assert send(second, cases[1]).url.path == f"/cases/{cases[3]}"
    monkeypatch.setattr(presence, "PRESENCE_SECONDS", 0)
    second.get(f"/cases/{cases[3]}")
    assert "Open by" not in first.get("/").text
    report = first.post(f"/cases/{cases[1]}/open", data={"csrf": first.csrf, "state": "pending"})
    assert "approved by second" in report.text


def test_released_cases_are_dismissed_together_but_not_held_ones_or_later_arrivals(site):
    held, *released = [site.open_case(case) for case in (held_mail(), *(doubtful_answer() for _ in range(3)))]
    client = site.client("first")
    form = {"csrf": client.csrf, "dismiss": "ticked", f"case:{held}": "on", f"case:{released[0]}": "on"}
    assert "Cases dismissed: 1. Left as they were" in client.post("/", data=form).text
    shown_at = field(client.get("/?kind=released"), "shown_at")
    late = site.open_case(doubtful_answer())
    client.post("/", data={"csrf": client.csrf, "dismiss": "all", "shown_at": shown_at, "note": "Stale."})
    assert listed(client.get("/")) == [held, late]
    assert "Dismissed by first" in client.get(f"/cases/{released[2]}").text
    assert site.reviews.case(released[2]).note == "Stale."


def test_a_call_with_no_outcome_is_listed_and_settled_with_a_note(site):
    case, first, second = crashed_call(site), site.client("first"), site.client("second")
    assert "drop@example.org" in first.get("/calls").text and "1 call was started" in first.get("/").text
    replies = [
        client.post(f"/calls/{case.item_id}", data={"csrf": client.csrf, "verdict": verdict, "note": note})
        for client, verdict, note in [(second, "succeeded", "In the outbox."), (first, "retry", "Not found.")]
    ]
    assert [reply.status_code for reply in replies] == [200, 409]
    page = words(first.get(f"/cases/{case.id}").text)
    for expected in ("Settled as succeeded", "the word of second", "In the outbox.", "Not found.", "Approved by first"):
        assert expected in page


@pytest.mark.parametrize("source", ["page", "list"])
def test_the_printed_command_settles_a_call_when_pasted_into_a_shell(site, command, source):
    case = crashed_call(site)
    printed = site.client("first").get("/calls").text if source == "page" else ""
    printed = html.unescape(printed) or command("review", "list", "--store", site.url)[1]
    line = re.search(r"guard review settle \w+ failed[^<\n]*", printed)[0]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = os.environ | {"PATH": path, "PGPASSWORD": make_url(site.url).password or ""}
    subprocess.run(line, shell=True, check=True, env=shell)
    assert site.reviews.case(case.id).status.label == "Settled as failed"


def test_revoking_or_cancelling_keeps_the_approvers_name_and_note(site):
    site.open_case(evidence(call("a"), call("b"), call("c"), text=""))
    cases = {case.tool: case.id for case in site.reviews.queue()}
    first, second = site.client("first"), site.client("second")
    for tool in "bc":
        send(first, cases[tool], note="Looks fine.")
    assert "Waits for an earlier call" in first.get(f"/cases/{cases['b']}").text
    send(second, cases["b"], "revoke", note="It is not.")
    revoked, cancelled = (words(first.get(f"/cases/{cases[tool]}").text) for tool in "bc")
    assert re.search(r"Approved by first .* Looks fine\. Revoked by second .* It is not\.", revoked)
    assert re.search(r"Stopped .* Cancelled, because .* Approved by first .* Looks fine\.", cancelled)


def test_a_form_sent_twice_counts_once_and_says_that_it_was_saved(site):
    case, client = site.open_case(held_mail()), site.client("first")
    replies = [send(client, case, note="Fine.") for _ in range(2)]
    assert all("Recorded your decision" in reply.text and reply.status_code == 200 for reply in replies)
    assert len(site.reviews.case(case).history) == 1


def test_a_note_sent_with_no_session_is_there_after_signing_in(site):
    case, client = site.open_case(held_mail()), site.client()
    asked = client.post(f"/cases/{case}?tool=send_email", data={"verdict": "approve", "note": "My <long> note"})
    note = html.unescape(re.search(r"readonly>(.*?)</textarea>", asked.text)[1])
    page = client.post(
        "/sign-in", data={"token": site.reviewers.issued["first"], "next": field(asked, "next"), "note": note}
    )
    assert page.url.raw_path.decode() == f"/cases/{case}?tool=send_email"
    assert "My &lt;long&gt; note</textarea>" in page.text
    assert site.reviews.case(case).state == "pending"


@pytest.mark.parametrize("cause", ["reveal", "old form", "store", "purge"])
def test_a_note_that_was_not_saved_is_filled_in_again(site, monkeypatch, cause):
    def fail():
        raise StoreError("The disk is full.")

    case, client = site.open_case(held_mail(to="AKIA" + "Q3ZL7XW2MB5RT6YN")), site.client("first")
    if cause == "purge":
        purge(site.enforcer.store, [site.reviews.case(case).record.id], by="second", force=True)
    with monkeypatch.context() as patch:
        if cause == "store":
            patch.setattr(site.enforcer.store, "writing", fail)
        fields = {"reveal": {"reveal": "true"}, "old form": {"csrf": "old"}}.get(cause, {})
        assert "My note" in send(client, case, note="My note", **fields).text
    assert "My note</textarea>" in client.get(f"/cases/{case}").text
    assert site.reviews.case(case).verdict is None


def test_the_command_line_filters_notes_dismisses_and_asks_for_an_outcome(site, command, monkeypatch):
    def run(*words):
        return command("review", *words, "--store", site.url)

    crashed = crashed_call(site)
    held, released = site.open_case(held_mail()), site.open_case(doubtful_answer())
    shown = run("list", "--released", "--rule", "likely-wrong", "--since", "1h")[1]
    assert (released in shown, held in shown, "Showing 1 of 1 pending." in shown) == (True, False, True)
    run("note", held, "Asked the customer.")
    assert "Asked the customer." in run("show", held)[1]
    status, _, error = run("dismiss", held, released)
    assert (status, held in error, site.reviews.case(released).state) == (2, True, "dismissed")
    monkeypatch.setattr(sys, "stdin", io.StringIO("failed\n"))
    run("settle", crashed.item_id)
    assert site.reviews.case(crashed.id).state == "failed"
