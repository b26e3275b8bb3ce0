"""No part of a store's secrets is printed, however its URL is written."""

import socket
import traceback

import pytest

from guard.audit.addresses import public_name, resolve
from guard.audit.store import Store
from guard.errors import StoreError

SECRET = "hunter2xyz"
NAMES = ["password", "sslpassword", "SSLPassword", "oauth_client_secret", "scram_client_key", "pwd", "sslpasword"]
FORMS = [
    *(f"postgresql://me@{{host}}/db?{name}={{secret}}" for name in NAMES),
    "postgresql://me:{secret}@{host}/db",
    "postgresql://me:a@{secret}@{host}/db",
    "postgresql://me:a@{secret}/b@{host}/db",
    "postgresql://{host}/db?sslpassword=a@{secret}",
    "postgresql://me@{host}/db?sslpassword={secret}&sslpassword={secret}",
    "postgresql://me@{host}/db?sslmode=require?sslpassword={secret}",
    "postgresql://me@{host}/db?sslmode=require;sslpassword={secret}",
    "postgresql://me@{host}/db?connect_timeout=1?sslpassword={secret}",
    "postgresql://me@{host}/db?port=1?sslpassword={secret}",
    "postgresql://me@{host}/db&sslpassword={secret}",
    "postgresql://me@{host}/db?options=-capp.secret%3D{secret}",
    "postgresql://me:{secret}/db",
    "postgresql:/me:{secret}@{host}/db",
    "mysql://me:{secret}@{host}/db",
    "host={host} password={secret}",
]


@pytest.fixture
def refusing_host():
    """A port of our own on which nothing listens."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{taken.getsockname()[1]}"


@pytest.mark.parametrize("form", FORMS)
def test_no_error_shows_a_secret(form, refusing_host, tmp_path, monkeypatch):
    pytest.importorskip("psycopg")
    monkeypatch.chdir(tmp_path)
    location = form.format(host=refusing_host, secret=SECRET)
    with pytest.raises(StoreError) as failure:
        Store(location)
    assert SECRET not in "".join(traceback.format_exception(failure.value))
    assert list(tmp_path.iterdir()) == []


def test_the_name_keeps_what_a_command_needs_to_find_the_store():
    pytest.importorskip("psycopg")
    url = resolve(f"postgresql://me@db/log?options=-csearch_path%3Daudit&sslmode=require&sslpassword={SECRET}")
    assert public_name(url) == "postgresql+psycopg://me@db/log?options=-csearch_path%3Daudit&sslmode=require"
