"""The review page in this process, and ways to use it without a browser."""

import html
import re

from fastapi.testclient import TestClient

from guard.audit.reviews import Reviews
from guard.server.review import Reviewers, create_app

ORIGIN = "http://127.0.0.1:8765"


class Site:
    def __init__(self, enforcer, url):
        self.enforcer, self.reviews, self.url = enforcer, Reviews(enforcer.store), url
        self.reviewers = Reviewers(["first", "second"])
        self.app = create_app(enforcer.store, self.reviewers, [ORIGIN])

    def open_case(self, case):
        return self.enforcer.record(case).decision.review_id

    def client(self, reviewer=None):
        client = TestClient(self.app, base_url=ORIGIN)
        if reviewer:
            page = client.post("/sign-in", data={"token": self.reviewers.issued[reviewer]})
            client.csrf = field(page, "csrf")
        return client


def field(page, name):
    return html.unescape(re.search(rf'name="{name}" value="(.*?)"', page.text)[1])


def send(client, case, verdict="approve", headers=None, **fields):
    return client.post(f"/cases/{case}", data={"csrf": client.csrf, "verdict": verdict, **fields}, headers=headers)


def listed(page):
    return re.findall(r'class="row" href="/cases/(\w+)', page.text)


def words(markup):
    """What a person reads."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())
