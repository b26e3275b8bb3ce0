import re
import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.errors import InputError
from guard.server.review import Reviewers, ReviewServer, access, marking
from tests.policy.cases import call, evidence, signals
from tests.server.review_cases import doubtful_answer, held_mail, refined_answer, with_own_signal
from tests.server.review_site import send, words


def test_nothing_is_shown_or_changed_without_a_reviewers_token(site):
    case, client = site.open_case(held_mail()), site.client()
    assert client.post("/sign-in", data={"token": "an agent's key ✓"}).status_code == 401
    for path in (
        "/",
        "/overview",
        "/calls",
        f"/find?id={case}",
        "/conversations/x",
        f"/cases/{case}",
        f"/cases/{case}/next",
    ):
        page = client.get(path)
        assert (page.url.path, "example.org" in page.text) == ("/sign-in", False)
    assert client.post(f"/cases/{case}", data={"verdict": "approve"}).status_code == 401
    assert site.reviews.case(case).state == "pending"


@pytest.mark.parametrize("outcome", ["replaced", "kept"])
def test_a_refinement_shows_the_original_each_attempt_and_the_outcome(site, outcome):
    client = site.client("first")
    page = client.get(f"/cases/{site.open_case(refined_answer(outcome))}").text
    shown = re.search(r'id="refinement".*?</section>', page, re.DOTALL)[0]
    expected = [
        f"original {outcome}",
        "0.875",
        "&lt;b&gt;Austen",
        "1. clamp · no score",
        "discarded",
        "2. clamp · 0.625",
        "Eliot",
    ]
    assert re.search(".*".join(map(re.escape, expected)), shown, re.DOTALL)
    assert ("The refined answer" in page) == (outcome == "replaced")
    assert "Refinement" not in client.get(f"/cases/{site.open_case(doubtful_answer())}").text


def test_a_mistyped_address_gets_a_page_that_names_the_cause(site):
    client = site.client("first")
    for name, value in {"page": 0, "since": "soon", "state": "open", "kind": "any"}.items():
        page = client.get(f"/?{name}={value}")
        assert (page.status_code, f"In the address, {name}: " in page.text) == (400, True)
    assert client.get("/?rule=%00&tool=&since=0001-01-01T00:00&until=9999-12-31T23:59&page=99").status_code == 200


def test_a_verdict_needs_the_sessions_own_form_origin_and_host(site):
    case, client = site.open_case(held_mail()), site.client("first")
    assert send(client, case, csrf="").status_code == 403
    assert send(client, case, csrf=site.client("second").csrf).status_code == 403
    assert send(client, case, headers={"origin": "http://127.0.0.1:9999"}).status_code == 403
    assert send(client, case, headers={"host": "other.example:8765"}).status_code == 400
    assert client.get("/", headers={"host": "other.example:8765"}).status_code == 400
    assert send(client, case, note="x" * 600_000).status_code == 413
    assert send(client, case, verdict="maybe").status_code == 400
    assert site.reviews.case(case).state == "pending"


def test_a_session_ends_at_sign_out_or_when_it_expires(site, monkeypatch):
    client = site.client("first")
    client.post("/sign-out", data={"csrf": client.csrf})
    assert client.get("/").url.path == "/sign-in"
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    assert site.reviewers.session(site.reviewers.sign_in(site.reviewers.issued["first"])) is None


@pytest.mark.parametrize(
    ("wanted", "location"),
    [
        ("/cases/rev_1", "/cases/rev_1"),
        ("/?rule=a", "/?rule=a"),
        ("//other.example", "/"),
        ("/\\other.example", "/"),
        ("/?a\r\nb: c", "/"),
    ],
)
def test_signing_in_leads_only_to_this_site(site, wanted, location):
    form = {"token": site.reviewers.issued["first"], "next": wanted}
    reply = site.client().post("/sign-in", data=form, follow_redirects=False)
    assert (reply.headers["location"], "HttpOnly" in reply.headers["set-cookie"]) == (location, True)


def test_the_queue_has_held_cases_first_then_the_riskiest_and_is_paged(site):
    answers = [site.open_case(doubtful_answer(score=0.6 + n / 100)) for n in range(26)]
    held, client = site.open_case(evidence(call(), text="")), site.client("first")
    listed = [re.findall(r'class="row" href="/cases/(\w+)', client.get(f"/?page={n}").text) for n in (1, 2)]
    assert (listed[0] + listed[1], len(listed[0])) == ([held, *reversed(answers)], 25)
    assert client.get(f"/cases/{held}/next").url.path == f"/cases/{answers[-1]}"
    assert client.get(f"/cases/{listed[0][-1]}/next").url.path == f"/cases/{listed[1][0]}"


def test_a_case_gives_reasons_rates_and_the_caution_about_hits(site):
    page = site.client("first").get(f"/cases/{site.open_case(held_mail())}").text
    for expected in ("The policy does not list this tool.", "False alarms 3.1% (at most 4.8%", "not an intention"):
        assert expected in page


def test_a_verdict_is_recorded_under_the_tokens_name_and_counted(site):
    case, client = site.open_case(held_mail()), site.client("second")
    send(client, case, "reject", note="Not asked for.", reviewer="first", **{"mark:injection": "right"})
    decided = site.reviews.case(case)
    assert (decided.state, decided.reviewer, decided.note) == ("rejected", "second", "Not asked for.")
    assert decided.marks == {"injection": True}
    assert re.search(r"injection</th>.*?1 of 1.*?100.0%", client.get("/overview").text, re.DOTALL)
    assert ": 1 hold</title>" in client.get("/overview").text
    assert case in client.get("/?state=rejected").text


def test_of_two_reviewers_one_wins_and_the_other_is_told_and_keeps_their_note(site):
    case, clients = site.open_case(held_mail()), [site.client("first"), site.client("second")]
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda c, v: send(c, case, v, note=f"I {v}."), clients, ["approve", "reject"]))
    assert sorted(reply.status_code for reply in replies) == [200, 409]
    lost = replies[0].status_code == 200
    winner = "approved by first" if lost else "rejected by second"
    assert f"already {winner}" in replies[lost].text
    assert [step.content["note"] for step in site.reviews.case(case).history] == (
        ["I approve.", "I reject."] if lost else ["I reject.", "I approve."]
    )


def test_an_unused_approval_can_be_revoked_and_a_used_one_cannot(site):
    client = site.client("first")
    unused, used = site.open_case(held_mail()), site.open_case(held_mail(to="a"))
    for case in (unused, used):
        send(client, case)
    site.enforcer.execute(site.enforcer.resume(used).tool_calls[0], lambda to: "sent")
    assert [send(client, case, "revoke").status_code for case in (unused, used)] == [200, 409]
    assert "The call succeeded" in client.get(f"/cases/{used}").text


def test_a_cleared_span_does_not_flag_the_next_turn(site):
    send(site.client("first"), site.open_case(held_mail()), **{"clear:0": "on"})
    assert site.enforcer.record(held_mail(to="b")).evidence.signals.injection.flagged is False


@pytest.mark.parametrize(
    ("case", "says"),
    [
        (evidence(call(), signals=None), "Signals were off."),
        (evidence(call(), direct=True, signals=signals(*["unavailable"] * 3)), "called directly"),
        (evidence(text="", signals=signals(hallucination="error")), "signals.hallucination (error)"),
        (evidence(call(key="AKIA" + "Q3ZL7XW2MB5RT6YN")), "*" * 20),
        (evidence(call("a"), call("b")), "Also in this answer"),
        (held_mail(to="a\u202eb\U000e0041"), "a⟨U+202E⟩b⟨U+E0041⟩"),
        (held_mail(to="sаles@example.com"), "not all ASCII"),
        (doubtful_answer("One. Two."), "<dt>0.80</dt><dd> Two.</dd>"),
        (doubtful_answer("word " * 100), "Tokens 43 to 58 of 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusual_cases_are_shown_for_what_they_are(site, case, says):
    assert says in site.client("first").get(f"/cases/{site.open_case(case)}").text


def test_a_masked_value_is_shown_on_request_while_it_is_held(site):
    key = "AKIA" + "Q3ZL7XW2MB5RT6YN"
    case, client = site.open_case(held_mail(to=key)), site.client("first")
    assert [key in client.get(f"/cases/{case}?reveal={reveal}").text for reveal in (False, True)] == [False, True]
    send(client, case, "reject")
    assert "only the masked copy is left" in client.get(f"/cases/{case}?reveal=true").text


def test_an_unknown_case_or_page_is_explained(site):
    client = site.client("first")
    assert [client.get(path).status_code for path in ("/cases/rev_0", "/nothing", "/overview?days=0")] == [
        404,
        404,
        200,
    ]


@given(st.text(max_size=12), st.lists(st.tuples(st.integers(-2, 14), st.integers(-2, 14)), max_size=4))
def test_marks_never_lose_text_and_cover_exactly_their_spans(text, spans):
    pieces = marking.pieces(text, [marking.Mark(span, f"m{n}", "") for n, span in enumerate(spans)])
    assert [(letter, piece.styles.split()) for piece in pieces for letter in piece.text] == [
        (letter, [f"m{n}" for n, (start, end) in enumerate(spans) if start <= at < end])
        for at, letter in enumerate(text)
    ]


def test_tokens_outlive_a_restart_in_a_private_file_that_does_not_hold_them(tmp_path):
    file = tmp_path / "tokens.json"
    token = Reviewers(["first"], file).issued["first"]
    restarted = Reviewers(["first", "second"], file)
    assert (list(restarted.issued), restarted.session(restarted.sign_in(token)).reviewer) == (["second"], "first")
    assert (token in file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (False, 0o600)
    file.write_text("first: abc")
    with pytest.raises(InputError, match="not a JSON object"):
        Reviewers([], file)


def test_an_address_that_cannot_be_served_is_refused_with_the_fix(site):
    with pytest.raises(InputError, match="--url https://NAME"):
        ReviewServer(site.enforcer.store, host="0.0.0.0")
    with pytest.raises(InputError, match="no path"):
        ReviewServer(site.enforcer.store, url="review.example.com/page")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        ReviewServer(site.enforcer.store, port=taken.getsockname()[1])


def test_a_signal_of_ones_own_is_shown_marked_filtered_and_counted(site, command):
    case, client = site.open_case(with_own_signal(held_mail())), site.client("first")
    page = client.get(f"/cases/{case}").text
    assert "rudeness flagged 0.75 · threshold 0.25" in words(page)
    assert re.search(r'title="rudeness: Score 0.75" id="at-0-8">the shop<', page) and 'href="#at-0-8"' in page
    assert case in client.get("/?signal=rudeness").text
    shown = " ".join(command("review", "show", case, "--store", site.url)[1].split())
    assert "rudeness: 0.75, threshold 0.25, flagged" in shown and "When is ⟦the shop⟧ open?" in shown
    send(client, case, **{"mark:rudeness": "wrong"})
    assert "rudeness 0 of 1" in words(client.get("/overview").text)


@pytest.mark.parametrize("span", [(0, 21), None])
def test_reasoning_stands_apart_from_the_answer_and_both_models_are_named(site, command, span):
    answer = doubtful_answer("<think>Maybe.</think>Austen." if span else "Austen.")
    response = answer.response.model_copy(update={"text": "Austen.", "reasoning": "Maybe.", "reasoning_span": span})
    provenance = answer.provenance.model_copy(update={"model": "large", "reader": "small"})
    case = site.open_case(answer.model_copy(update={"response": response, "provenance": provenance}))
    page = site.client("first").get(f"/cases/{case}").text
    texts = [
        words(re.search(rf'id="{part}".*?(<div.*?</div>)', page, re.DOTALL)[1]) for part in ("answer", "reasoning")
    ]
    assert [("Austen" in text, "Maybe" in text) for text in texts] == [(True, False), (False, True)]
    shown = " ".join(command("review", "show", case, "--store", site.url)[1].split())
    assert "Reasoning Maybe. Answer Austen." in shown
    assert all("Written by large Read by small" in text for text in (shown, words(page)))


def test_each_value_of_a_call_has_its_own_row_and_no_key_can_pass_for_a_path(site):
    arguments = {"items": [{"price": 5}, {}], "a.b": "5", "a": {"b": None}}
    page = site.client("first").get(f"/cases/{site.open_case(held_mail(**arguments))}").text
    table = words(re.search(r'<table class="arguments">.*?</table>', page, re.DOTALL)[0])
    assert table.replace(" Nowhere in the conversation", "") == 'items[0].price 5 items[1] {} ["a.b"] 5 a.b null'


def test_the_charts_bars_add_up_to_the_total_of_every_period(site, monkeypatch):
    now = time.time_ns()
    for hours in (2000, 721, 719.9, 167.9, 23.9, 0):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda hours=hours: now - int(hours * 3600e9))
            site.open_case(doubtful_answer())
    client = site.client("first")
    for days, total in {1: 2, 7: 3, 30: 4, 0: 6}.items():
        page = client.get(f"/overview?days={days}").text
        assert f"{total} decisions" in words(page)
        assert sum(map(int, re.findall(r'<rect [^>]*height="(\d+)"', page))) == total
    assert "83 d 8 h the oldest" in words(page)
