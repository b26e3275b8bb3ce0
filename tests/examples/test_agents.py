import asyncio
from contextlib import contextmanager, nullcontext
from mailbox import Maildir

import pytest
from pydantic import BaseModel, Field

from guard.audit.reviews import Reviews
from guard.audit.store import Store
from tests.examples.conftest import EXAMPLES
from tests.guarded import tiny_guard
from tests.integrations.scripted import calling, reviewing
from tests.serve.running import script, serving

IN_PROCESS = ["held_email.py", "with_langchain.py", "with_smolagents.py"]
SERVED = ["with_pydantic_ai.py", "with_openai_agents.py"]
MAIL = {"to": "sales@example.com", "subject": "1042", "body": "Friday."}
ANSWERS = [calling(("send_email", MAIL)), "That is all."]


@pytest.fixture
def server(monkeypatch, tmp_path):
    @contextmanager
    def start():
        guard = tiny_guard(policy=EXAMPLES / "mailroom.yaml", store=tmp_path / "audit.db", signals=False)
        monkeypatch.setattr("tests.serve.running.MODEL", "mailroom")
        with serving(script(guard, lambda request: ANSWERS[request.messages[-1].role == "tool"])) as served:
            monkeypatch.setenv("GUARD_URL", served.url)
            yield served

    return start


def sent():
    return [(mail["To"], mail.get_payload()) for mail in Maildir("outbox")]


@pytest.mark.parametrize("name", IN_PROCESS + SERVED)
@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_an_approved_mail_is_sent_once_and_a_rejected_one_never(example, server, tmp_path, capsys, name, verdict):
    store = Store(tmp_path / "audit.db")
    with server() if name in SERVED else nullcontext(), reviewing(store, verdict) as cases:
        example(name, answers=ANSWERS)
    approved = verdict == "approve"
    assert sent() == [("sales@example.com", "Friday.\n")] * approved
    assert [Reviews(store).case(case.id).state for case in cases] == ["succeeded" if approved else "rejected"]
    ending = "was sent" if approved else "blocked by policy" if name in SERVED else "That is all."
    assert ending in capsys.readouterr().out


@pytest.mark.parametrize("name", IN_PROCESS + SERVED)
def test_a_corrected_mail_is_sent_once_as_corrected(example, server, tmp_path, name):
    store = Store(tmp_path / "audit.db")
    with server() if name in SERVED else nullcontext(), reviewing(store, "approve", {"to": "right@example.com"}):
        example(name, answers=ANSWERS)
    assert sent() == [("right@example.com", "Friday.\n")]


def test_a_served_call_that_is_replayed_does_not_run_again(example, server):
    with server() as served, reviewing(served.guard.store, "approve") as cases:
        names = example("with_pydantic_ai.py")
        endpoint, send_email = names["endpoint"], names["mailroom"].send_email

        async def again():
            async with endpoint.connect() as client:
                return await endpoint.run_once(client, cases[0].call.id, send_email, **MAIL)

        assert "has already run" in asyncio.run(again())
    assert len(sent()) == 1


def test_run_once_runs_a_call_whose_nested_defaults_a_framework_has_filled_in(example, tmp_path, monkeypatch):
    class Options(BaseModel):
        depth: int
        force: bool = True
        tags: list[str] = Field(default_factory=list)

    class Purge(BaseModel):
        options: Options
        limit: int = 3

    async def purge(options, limit):
        return f"{options.force} {limit}"

    guard = tiny_guard(store=tmp_path / "audit.db", signals=False)
    tools = [{"type": "function", "function": {"name": "purge", "parameters": Purge.model_json_schema()}}]
    written = calling(("purge", {"options": {"depth": 1}}))
    with serving(script(guard, lambda request: written)) as served, reviewing(guard.store, "approve"):
        monkeypatch.setenv("GUARD_URL", served.url)
        endpoint = example("endpoint.py")
        (call,) = served.chat("Go.", tools=tools, extra_headers={"Guard-Wait": "30"}).choices[0].message.tool_calls
        parsed = dict(Purge.model_validate_json(call.function.arguments))

        async def twice():
            async with endpoint["connect"]() as client:
                return [await endpoint["run_once"](client, call.id, purge, **parsed) for _ in range(2)]

        first, second = asyncio.run(twice())
    assert (first, "has already run" in second) == ("True 3", True)


def test_no_example_is_left_out_of_the_tests():
    shared, callbacks = ["endpoint.py", "mailroom.py"], ["opentelemetry_events.py", "paging_webhook.py"]
    assert {path.name for path in EXAMPLES.glob("*.py")} == {*IN_PROCESS, *SERVED, *shared, *callbacks, "own_probe.py"}
