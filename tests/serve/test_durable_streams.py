"""Whatever a client has been sent of a stream is in the log, also when the store or the process dies."""

import re
from threading import Event

import openai
import pytest

from guard import Guard
from guard.audit.store import Store
from guard.errors import StoreError
from tests.serve.processes import started
from tests.serve.running import MODEL, eventually, serving
from tests.serve.scripted_endpoint import scripted_endpoint


def of_chat(client):
    chunks = client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": "Hi"}], stream=True)
    return (chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content)


def of_responses(client):
    events = client.responses.create(model=MODEL, input="Hi", stream=True)
    return (event.delta for event in events if event.type == "response.output_text.delta")


@pytest.fixture
def endpoint():
    """It pauses after the first piece, until its event is set."""
    go_on = Event()

    def answer(_body):
        yield {"content": "Released."}
        go_on.wait(30)
        yield {"content": " Not released."}

    with scripted_endpoint(answer) as (url, _):
        yield url, go_on
        go_on.set()


@pytest.mark.parametrize("pieces_of", [of_chat, of_responses])
def test_a_store_that_fails_in_mid_stream_says_what_was_released(endpoint, tmp_path, monkeypatch, pieces_of):
    def fail(*_, **__):
        raise StoreError("the disk is full")

    url, go_on = endpoint
    guard = Guard.from_endpoint(url, model="theirs", signals=False, store=tmp_path / "audit.db")
    with serving(guard) as served, monkeypatch.context() as patch:
        pieces = pieces_of(served.client)
        assert next(pieces) == "Released."
        patch.setattr(guard.store.database, "write", fail)
        go_on.set()
        with pytest.raises(openai.APIError, match="The first 9 characters were released") as failed:
            next(pieces)
        eventually(lambda: served.scheduler.load == 0)
    ((record_id, start),) = guard.store.unfinished().items()
    assert (start.content["released"], record_id in failed.value.message) == ("Released.", True)


@pytest.mark.parametrize("pieces_of", [of_chat, of_responses])
def test_what_a_killed_server_had_released_is_in_the_log(endpoint, tmp_path, pieces_of):
    options = ["--upstream", endpoint[0], "--upstream-model", "theirs", "--name", MODEL, "--no-signals", "--port", 0]
    with started("guard", "serve", *options, "--store", tmp_path / "audit.db") as process:
        url = re.search(r"http://\S+/v1", process.stdout.readline())[0]
        with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client:
            pieces = pieces_of(client)
            received = next(pieces)
            process.kill()
            process.wait()
    with Store(tmp_path / "audit.db") as store:
        assert [start.content["released"] for start in store.unfinished().values()] == [received]
