import re
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from guard.audit.reviews import Reviews
from guard.enforcement.enforcer import Enforcer
from guard.errors import InputError
from guard.policy import Policy
from guard.server.review import Reviewers, ReviewServer, access, create_app, marking
from tests.policy.cases import call, evidence, signals
from tests.server.review_cases import doubtful_answer, held_mail, refined_answer

ORIGIN = "http://127.0.0.1:8765"


class Site:
    def __init__(self, enforcer):
        self.enforcer, self.reviews = enforcer, Reviews(enforcer.store)
        self.reviewers = Reviewers(["first", "second"])
        self.app = create_app(enforcer.store, self.reviewers, [ORIGIN])

    def open_case(self, case):
        return self.enforcer.record(case).decision.review_id

    def client(self, reviewer=None):
        client = TestClient(self.app, base_url=ORIGIN)
        if reviewer:
            page = client.post("/sign-in", data={"token": self.reviewers.issued[reviewer]})
            client.csrf = re.search(r'name="csrf" value="(.+?)"', page.text)[1]
        return client


def send(client, case, verdict="approve", headers=None, **fields):
    return client.post(f"/cases/{case}", data={"csrf": client.csrf, "verdict": verdict, **fields}, headers=headers)


@pytest.fixture
def site(tmp_path):
    enforcer = Enforcer(Policy.load(), tmp_path / "audit.db")
    with enforcer.store:
        yield Site(enforcer)


def test_nothing_is_shown_or_changed_without_a_reviewers_token(site):
    case, client = site.open_case(held_mail()), site.client()
    assert client.post("/sign-in", data={"token": "an agent's key ✓"}).status_code == 401
    for path in ("/", "/overview", f"/cases/{case}", f"/cases/{case}/next"):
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
    page = site.client("first").get("/?page=0")
    assert (page.status_code, "In the address, page: " in page.text) == (400, True)


def test_a_verdict_needs_the_sessions_own_form_origin_and_host(site):
    case, client = site.open_case(held_mail()), site.client("first")
    assert send(client, case, csrf="").status_code == 403
    assert send(client, case, csrf=site.client("second").csrf).status_code == 403
    assert send(client, case, headers={"origin": "http://127.0.0.1:9999"}).status_code == 403
    assert send(client, case, headers={"host": "other.example:8765"}).status_code == 400
    assert client.get("/", headers={"host": "other.example:8765"}).status_code == 400
    assert send(client, case, note="x" * 70_000).status_code == 413
    assert send(client, case, verdict="maybe").status_code == 400
    assert site.reviews.case(case).state == "pending"


def test_a_session_ends_at_sign_out_or_when_it_expires(site, monkeypatch):
    client = site.client("first")
    client.post("/sign-out", data={"csrf": client.csrf})
    assert client.get("/").url.path == "/sign-in"
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    assert site.reviewers.session(site.reviewers.sign_in(site.reviewers.issued["first"])) is None


@pytest.mark.parametrize(("wanted", "location"), [("/cases/rev_1", "/cases/rev_1"), ("//other.example", "/")])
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
    assert ("I reject." if lost else "I approve.") in replies[lost].text


def test_an_unused_approval_can_be_revoked_and_a_used_one_cannot(site):
    client = site.client("first")
    unused, used = site.open_case(held_mail()), site.open_case(held_mail(to="a"))
    for case in (unused, used):
        send(client, case)
    site.enforcer.execute(site.enforcer.resume(used).tool_calls[0], lambda to: "sent")
    assert [send(client, case, "revoke").status_code for case in (unused, used)] == [200, 409]
    assert "It went through." in client.get(f"/cases/{used}").text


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
