"""The page as a reviewer meets it: `guard review serve` in its own process, and Chromium."""

import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from guard.audit.reviews import Reviews
from guard.enforcement.enforcer import Enforcer
from guard.policy import Policy
from tests.server.review_cases import INSTRUCTION, PAGE, doubtful_answer, held_mail

CHROMIUM = shutil.which("chromium")
MARKUP = '</textarea><img src=x onerror="document.title=1">{{7*7}}'

pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="chromium is not installed")


@pytest.fixture
def served(tmp_path):
    enforcer = Enforcer(Policy.load(), tmp_path / "audit.db")
    command = [sys.executable, "-c", "from guard.cli.app import main; main()", "review", "serve", "--port", "0"]
    command += ["--reviewer", "on-call", "--store", str(tmp_path / "audit.db")]
    with enforcer.store, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            server.stdout.readline()
            yield enforcer, server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@pytest.fixture
def page():
    assert CHROMIUM, "CI needs chromium on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page, problems = browser.new_page(), []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        yield page
        browser.close()
    assert problems == []


def test_a_reviewer_empties_the_queue_by_keyboard(served, page):
    enforcer, link = served
    answer = enforcer.record(doubtful_answer()).decision.review_id
    mail = enforcer.record(held_mail(to="drop@example.org", body=MARKUP)).decision.review_id
    reviews = Reviews(enforcer.store)

    page.goto(link)
    expect(page.locator("h1")).to_have_text("2 pending cases")
    page.wait_for_load_state()
    assert "#" not in page.url
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/cases/{mail}")

    expect(page.locator("#call dd")).to_have_text(["drop@example.org", MARKUP])
    assert page.locator("main img").count() == 0
    assert "".join(page.locator(".text .suspect").all_text_contents()) == PAGE[slice(*INSTRUCTION)]
    expect(page.locator(".text .hit")).to_have_text("drop@example.org")
    expect(page.locator(".text .tag")).to_have_text("scam")

    page.get_by_role("radiogroup", name="Was injection right?").get_by_label("Wrong").click()
    page.keyboard.press("Enter")
    page.keyboard.press("n")
    page.keyboard.type("a rare mail")
    for key in ("Escape", "2", "2", "3", "3", "a"):
        page.keyboard.press(key)
    assert reviews.case(mail).state == "pending"
    page.keyboard.press("r")
    page.keyboard.press("Control+Enter")
    page.wait_for_url(f"**/cases/{answer}")
    decided = reviews.case(mail)
    assert (decided.state, decided.reviewer, decided.note) == ("rejected", "on-call", "a rare mail")
    assert decided.marks == {"injection": True, "concepts.manipulation": False}

    expect(page.locator("#answer .text .culprit")).to_have_text("Jane")
    expect(page.locator(".heat tr", has=page.locator(".culprit")).locator("th")).to_have_text("Jane")
    expect(page.locator(".heat .culprit")).to_have_attribute("title", "Block 21: logit 0")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".empty")).to_have_text("Nothing is waiting for a person.")
    assert reviews.case(answer).state == "approved"


def test_no_typing_decides_a_case(served, page):
    enforcer, link = served
    mail = enforcer.record(held_mail()).decision.review_id
    page.goto(link)
    page.locator("a.row").click()
    page.wait_for_url(f"**/cases/{mail}")
    for text in ("bad ", "a ", "a\n", "r\n", "pasta\n", "nice\t \n"):
        page.keyboard.press("Escape")
        page.keyboard.type(text)
    page.reload()
    assert Reviews(enforcer.store).case(mail).state == "pending"
