"""Two servers on one store: PostgreSQL where `.ci/postgres` provides it, and SQLite always."""

from concurrent.futures import ThreadPoolExecutor

from guard.audit.reviews import Reviews
from guard.audit.verification import verify
from guard.server.api import serving as serving_module
from tests.audit.conftest import url  # noqa: F401
from tests.guarded import policy_file, tiny_guard
from tests.serve.calls import TOOLS, call
from tests.serve.running import eventually, parrot, script, serving


def test_replicas_share_approvals_and_a_stale_one_runs_nothing(url, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(serving_module, "POLICY_POLL_SECONDS", 0.02)

    def replica(name):
        (tmp_path / name).mkdir()
        guard = tiny_guard(policy=policy_file(tmp_path / name, "tools: {}"), store=url, deployment="test")
        return serving(script(guard, parrot))

    def approved():
        decision = one.chat(f"say {call('search')}", tools=TOOLS[1:2]).guard["decision"]
        Reviews(one.guard.store).approve(decision["review_id"], "ada")
        return decision["review_id"], decision["calls"][0]["call_id"]

    with replica("one") as one, replica("two") as two:
        review_id, call_id = approved()
        assert two.http.get(f"reviews/{review_id}").json()["choices"][0]["message"]["tool_calls"][0]["id"] == call_id
        with ThreadPoolExecutor(8) as threads:
            claims = list(threads.map(lambda served: served.http.post(f"calls/{call_id}/claim"), [one, two] * 4))
        assert sorted(claim.status_code for claim in claims) == [200] + [403] * 7
        other = two if claims.index(next(claim for claim in claims if claim.is_success)) % 2 == 0 else one
        assert other.http.post(f"calls/{call_id}/outcome", json={"succeeded": True}).is_success

        review_id, call_id = approved()
        policy_file(tmp_path / "one", "tools: {delete_file: block}")
        eventually(lambda: one.guard.policy.tools)
        for refused in (two.http.get(f"reviews/{review_id}"), two.http.post(f"calls/{call_id}/claim")):
            assert (refused.status_code, refused.json()["error"]["code"]) == (503, "policy_out_of_date")
        policy_file(tmp_path / "two", "tools: {delete_file: block}")
        eventually(lambda: two.guard.policy.tools)
        assert two.http.post(f"calls/{call_id}/claim").is_success
        assert verify(two.guard.store).problem is None
