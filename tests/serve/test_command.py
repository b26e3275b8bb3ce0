import re
import signal

import openai

from guard.audit.store import Store
from guard.server.listening import listen
from tests.serve.processes import saved_model, started

KEYS = "the-old-key-of-the-test,the-new-key-of-the-test"


def test_the_command_serves_and_drains_on_sigterm(tmp_path):
    model, store = saved_model(tmp_path / "model"), tmp_path / "audit.db"
    options = ["--model", model, "--name", "tiny", "--port", 0, "--no-signals", "--store", store]
    with started("guard", "serve", *options, GUARD_API_KEY=KEYS) as process:
        url = re.search(r"http://\S+/v1", process.stdout.readline())[0]
        with openai.OpenAI(base_url=url, api_key=KEYS.split(",")[1], max_retries=0) as client:
            messages = [{"role": "user", "content": "hello"}]
            stream = client.chat.completions.create(
                model="tiny", messages=messages, stream=True, max_tokens=200, logit_bias={2: -100}
            )
            process.send_signal(signal.SIGTERM)
            last = list(stream)[-1]
        assert (last.choices[0].finish_reason, process.wait(30)) == ("length", 0)
    with Store(store) as log:
        assert log.record(last.id).evidence.response.completion_tokens == 200


def test_mistakes_are_named_before_any_model_loads(command, monkeypatch):
    monkeypatch.delenv("GUARD_API_KEY", raising=False)
    with listen("127.0.0.1", 0) as taken:
        for options, cause in (
            (["--host", "0.0.0.0"], "GUARD_API_KEY"),
            (["--port", taken.getsockname()[1]], "Choose another --port"),
            (["--policy", "absent.yaml"], "no policy file"),
            (["--port", 0, "--upstream", "127.0.0.1:8001"], "base URL"),
        ):
            status, _, error = command("serve", "--model", "absent", *options)
            assert status == 2 and cause in error
