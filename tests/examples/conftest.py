import runpy
import socket
import sys
from pathlib import Path

import pytest

from guard import Guard
from tests.integrations.scripted import scripted_guard

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Exporters swallow their errors, so an attempt is remembered as well as stopped."""
    outside, resolve = [], socket.getaddrinfo

    def checked(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            outside.append(host)
            raise OSError("only loopback may be reached")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", checked)
    yield
    assert outside == []


@pytest.fixture
def example(monkeypatch, tmp_path):
    """Run a file of examples/ as a script in an empty folder, and give its names. Its model writes `answers`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name, *arguments, answers=()):
        def load(_model, policy=None, **settings):
            return scripted_guard(
                tmp_path, *answers, policy=policy and policy.read_text().replace("version: 1", ""), **settings
            )

        monkeypatch.setattr(Guard, "from_pretrained", load)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run
