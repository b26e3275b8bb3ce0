"""The page as a reviewer meets it, in Chromium."""

import os
import random
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from guard.evidence import Message
from guard.server.review import Reviewers, ReviewServer
from tests.audit.records import answer, policy
from tests.server.review_cases import INSTRUCTION, PAGE, doubtful_answer, held_mail

CHROMIUM, NGINX = shutil.which("chromium"), shutil.which("nginx")
MARKUP = '</textarea><img src=x onerror="document.title=1">{{7*7}}'
KEY = "AKIA" + "Q3ZL7XW2MB5RT6YN"
PROXY = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{outer} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location / {{ proxy_pass http://127.0.0.1:{inner}; proxy_set_header Host $http_host; }}
  }}
}}
"""

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="chromium is not installed")


@contextmanager
def serving(site, **address):
    """The page on a port, with a token that is new each time. Gives the sign-in link."""
    server, reviewers = ReviewServer(site.enforcer.store, **{"port": 0} | address), Reviewers(["on-call"])
    thread = threading.Thread(target=server.run, args=[reviewers])
    thread.start()
    try:
        yield server.link(reviewers.issued["on-call"])
    finally:
        server.stop()
        thread.join()


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def open_first_case(page, link):
    page.goto(link)
    page.locator("a.row").first.click()
    page.wait_for_url("**/cases/*")


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "CI needs chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        page, problems = context.new_page(), []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        yield page
    # The tests end sessions, and stop the server while the page is open, which a proxy reports as 502.
    assert [problem for problem in problems if not re.search("status of (40[19]|502)|ERR_CONNECTION_", problem)] == []


def test_a_reviewer_empties_the_queue_by_keyboard(site, page):
    answer = site.open_case(doubtful_answer())
    mail = site.open_case(held_mail(to="drop@example.org", body=MARKUP))
    command = [sys.executable, "-c", "from guard.cli.app import main; main()", "review", "serve", "--port", "0"]
    with running([*command, "--reviewer", "on-call", "--store", site.url], stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        page.goto(server.stdout.readline().split()[-1])
        expect(page.locator("h1")).to_have_text("2 pending cases")
        assert "#" not in page.url
        page.keyboard.press("j")
        page.keyboard.press("Enter")
        page.wait_for_url(f"**/cases/{mail}")

        expect(page.locator("#call td .text")).to_have_text(["drop@example.org", MARKUP])
        assert page.locator("main img").count() == 0
        assert "".join(page.locator(".text .suspect").all_text_contents()) == PAGE[slice(*INSTRUCTION)]
        expect(page.locator(".text .hit")).to_have_text("drop@example.org")
        expect(page.locator(".text .tag")).to_have_text("scam")

        page.get_by_role("radiogroup", name="Was injection right?").get_by_label("Wrong").click()
        page.keyboard.press("Enter")
        page.keyboard.press("n")
        page.keyboard.type("a rare mail")
        for key in ("Escape", "2", "2", "3", "3", "a", "r", "Control+Enter"):
            page.keyboard.press(key)
        page.wait_for_url(f"**/cases/{answer}")
        decided = site.reviews.case(mail)
        assert (decided.state, decided.reviewer, decided.note) == ("rejected", "on-call", "a rare mail")
        assert decided.marks == {"injection": True, "concepts.manipulation": False}

        expect(page.locator("#answer .text .culprit")).to_have_text("Jane")
        page.get_by_text("Flow by token and block").click()
        expect(page.locator(".heat tr", has=page.locator(".culprit")).locator("th")).to_have_text("Jane")
        expect(page.locator(".heat .culprit")).to_have_attribute("title", "Block 21: logit 0")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".empty")).to_have_text("Nothing is waiting for a person.")
        assert site.reviews.case(answer).state == "approved"


def test_an_edit_survives_refusals_and_a_reload_and_is_what_runs(site, page):
    site.enforcer.policy = policy(
        ("no-lists", 'has(tool.arguments.to) && tool.arguments.to == "all"', "block"),
        ("outside", 'has(tool.arguments.to) && tool.arguments.to == "outside"', "hold"),
    )
    case = site.open_case(answer("", ("send", {"to": "wrong", "body": f"{MARKUP}\u202e", "key": KEY})))
    editor, approve = page.get_by_label("Your version"), page.get_by_role("button", name="Approve edit")
    with serving(site) as link:
        open_first_case(page, link)
        page.get_by_text("Edit the arguments").click()
        unedited = editor.input_value()
        page.get_by_label("Note").fill("Wrong address.")
        for to, problem in (("wrong,", "not valid JSON"), ('"all"', "no-lists"), ('"outside"', "did not show")):
            typed = unedited.replace('"wrong"', to)
            editor.fill(typed)
            approve.click()
            expect(page.get_by_role("alert")).to_contain_text(problem)
            expect(editor).to_have_value(typed)
        page.goto(page.url)
        expect(editor).to_have_value(typed)
        approve.click()
        page.get_by_label("despite this hold").check()
        approve.click()
        page.get_by_role("link", name="Open that case").click()
        expect(page.locator("h1")).to_contain_text("Corrected by on-call")
        expect(page.locator("#call td .text").first).to_have_text("outside")
        expect(page.locator("#uncorrected td .text").first).to_have_text("wrong")
        assert page.evaluate("localStorage.length") == 0
    ran, decided = [], site.reviews.case(case)
    site.enforcer.execute(decided.item_id, lambda **arguments: ran.append(arguments))
    assert ran == [{"to": "outside", "body": f"{MARKUP}\u202e", "key": KEY}]
    assert [step.content["note"] for step in decided.history] == ["Wrong address."]


def test_an_answer_that_is_not_edited_is_delivered_exactly(site, page):
    site.enforcer.policy = policy()
    text = "\nSENSITIVE\r\nline\rend \u202e\0 \t\n"
    case = site.open_case(answer(text))
    with serving(site) as link:
        open_first_case(page, link)
        page.get_by_role("button", name="Approve a", exact=True).click()
        page.get_by_role("link", name="Open that case").wait_for()
    assert site.enforcer.resume(case).text == text


def test_no_typing_sends_any_form_that_changes_the_log(site, page):
    held, approved, crashed = (site.reviews.case(site.open_case(held_mail(to=name))) for name in "abc")
    site.open_case(doubtful_answer())
    for case in (approved, crashed):
        site.reviews.approve(case.id, "first")
    with pytest.raises(KeyboardInterrupt), site.enforcer.running(crashed.item_id):
        raise KeyboardInterrupt
    # Count each form that would be sent, and stay on the page, so that every key meets it.
    page.add_init_script("""
        window.sent = 0;
        addEventListener("submit", (event) => {
          event.preventDefault();
          const method = event.submitter?.formMethod || event.target.method;
          sent += method === "post" && !event.target.action.endsWith("/sign-out");
        });
        addEventListener("click", (event) => event.target.closest("a") && event.preventDefault());
    """)
    chance = random.Random(0)
    keys = [*"arnb1", "Space", "Enter", "Tab", "Shift+Tab", "Shift+Enter", "Escape", "ArrowDown", "NumpadEnter"]
    with serving(site) as link:
        page.goto(link)
        page.wait_for_selector("a.row")
        for path in (*(f"/cases/{case.id}" for case in (held, approved, crashed)), "/calls", "/?kind=released"):
            page.goto(link.partition("/sign-in")[0] + path)
            for text in ("bad ", "a ", "a\n", "r\n", "pasta\n"):
                page.keyboard.press("Escape")
                page.keyboard.type(text)
            page.keyboard.type("a good idea")
            page.keyboard.press("Control+Enter")
            for control in page.locator("main :is(button, input, textarea):visible").all():
                for key in ("Enter", "Space"):
                    control.press(key)
            for key in chance.choices(keys, k=30):
                page.keyboard.press(key)
            assert page.evaluate("sent") == 0, path
            page.locator("[data-confirm]").first.press("Control+Enter")
            assert page.evaluate("sent") == 1, path


def test_a_note_outlives_a_reveal_and_a_restart_and_the_new_link_returns_to_the_case(site, page):
    case, port = site.open_case(held_mail(to=KEY)), free_port()
    with serving(site, port=port) as link:
        open_first_case(page, link)
        page.get_by_label("Note").fill("Checked the key.")
        page.get_by_role("button", name="Show them").click()
        expect(page.locator("#call td .text")).to_have_text(KEY)
        expect(page.get_by_label("Note")).to_have_value("Checked the key.")
        page.get_by_label("Note").fill("Checked it twice.")
    with serving(site, port=port) as link:
        page.get_by_role("button", name="Reject").click()
        expect(page.get_by_role("alert")).to_contain_text("You are not signed in")
        tab = page.context.new_page()
        tab.goto(link)
        tab.wait_for_url(f"**/cases/{case}")
        expect(tab.get_by_label("Note")).to_have_value("Checked it twice.")
        tab.get_by_role("button", name="Reject").dblclick()
        tab.get_by_role("link", name="Open that case").click()
        tab.wait_for_url(f"**/cases/{case}")
        expect(tab.get_by_label("Note")).to_have_value("")
    assert [step.content["note"] for step in site.reviews.case(case).history] == ["Checked it twice."]


def test_on_a_phone_the_verdict_is_in_view_and_the_suspect_sentence_one_tap_away(site, page):
    mail = held_mail()
    later = [Message(role=role, content="More talk. " * 40) for role in ("assistant", "user") * 30]
    request = mail.request.model_copy(update={"messages": (*mail.request.messages, *later)})
    case = site.reviews.case(site.open_case(mail.model_copy(update={"request": request})))
    page.set_viewport_size({"width": 390, "height": 720})
    page.clock.install()
    with serving(site) as link:
        open_first_case(page, link)
        expect(page.get_by_role("button", name="Approve")).to_be_in_viewport(ratio=1)
        expect(page.locator(".text .suspect").first).not_to_be_in_viewport()
        page.locator("#why a", has_text="injection").click()
        for part in (page.locator(".text .suspect").first, page.get_by_role("button", name="Approve")):
            expect(part).to_be_in_viewport(ratio=1)
        site.reviews.approve(case.id, "first")
        page.clock.run_for(10_000)
        expect(page.locator("#company")).to_contain_text("approved by first")
        for path in (
            f"/cases/{case.id}",
            f"/conversations/{case.record.id}",
            "/?state=approved&kind=held",
            "/overview",
        ):
            page.goto(link.partition("/sign-in")[0] + path)
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, path


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
def test_a_filtered_list_is_worked_through_behind_a_tls_proxy(site, page, tmp_path):
    mail, answer = site.open_case(held_mail()), site.open_case(doubtful_answer())
    outer, inner = free_port(), free_port()
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    certificate += " -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *certificate.split()], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "nginx.conf").write_text(PROXY.format(outer=outer, inner=inner))
    origin = f"https://127.0.0.1:{outer}"
    with (
        running([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy,
        serving(site, port=inner, url=origin) as link,
    ):
        # nginx writes this file once it listens.
        while proxy.poll() is None and not (tmp_path / "nginx.pid").exists():
            time.sleep(0.02)
        page.goto(link)
        page.get_by_text("Filter by rule").click()
        page.get_by_label("Tool").fill("send_email")
        page.get_by_role("button", name="Filter").click()
        expect(page.locator("h1")).to_have_text("1 pending case matches")
        page.locator("a.row").click()
        page.get_by_role("button", name="Approve").click()
        page.wait_for_url(f"{origin}/?tool=send_email")
        page.get_by_role("link", name="Clear").click()
        page.get_by_label("Choose this case").check()
        page.get_by_role("button", name="Dismiss the ticked").click()
        expect(page.get_by_role("status")).to_have_text("Cases dismissed: 1.")
        assert [(cookie["secure"], cookie["httpOnly"]) for cookie in page.context.cookies()] == [(True, True)]
    assert [site.reviews.case(case).state for case in (mail, answer)] == ["approved", "dismissed"]
