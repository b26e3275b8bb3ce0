"""The long commands of the log, stopped by a real signal and run again."""

import json
import signal
import subprocess
import sys

import pytest

from guard.audit.verification import verify
from tests.audit.records import answer, on_disk

# The signal comes at the second call of one function, which is in the middle of the work whatever the machine's speed.
STOPPING = """
import importlib, itertools, signal, sys
from guard.audit import purging, store, verification
from guard.cli.app import main

signal.signal(signal.SIGINT, signal.default_int_handler)
purging._BATCH = store._PAGE = verification._PAGE = 2
number, module, name, *words = sys.argv[1:]
module, calls = importlib.import_module("guard.audit." + module), itertools.count()
real = getattr(module, name)

def stopping(*arguments):
    result = real(*arguments)
    if next(calls):
        signal.raise_signal(int(number))
    return result

setattr(module, name, stopping)
main(words)
"""


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/audit.db"


@pytest.fixture
def ids(guard):
    return [guard.record(answer(f"Private {n}.")).id for n in range(5)]


@pytest.fixture(params=[signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def stop(request, url):
    def run(module, name, *words):
        line = [sys.executable, "-c", STOPPING, str(int(request.param)), module, name, *map(str, words), "--store", url]
        done = subprocess.run(line, capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (130 if request.param == signal.SIGINT else -9, "", "")

    return run


def test_a_stopped_export_keeps_the_earlier_file_and_the_next_leaves_no_draft(ids, stop, command, url, tmp_path):
    (out := tmp_path / "exports" / "log.jsonl").parent.mkdir()
    out.write_text("earlier")
    stop("store", "records_of", "log", "export", "--out", out)
    assert out.read_text() == "earlier"
    assert command("log", "export", "--out", out, "--store", url)[0] == 0
    assert [json.loads(line)["id"] for line in out.read_text().splitlines()] == ids
    assert list(out.parent.iterdir()) == [out]


def test_a_stopped_purge_leaves_a_sound_chain_and_the_next_finishes_it(ids, stop, command, store, url):
    stop("purging", "_erase", "log", "purge", "--before", "0s", "--reviewer", "ada")
    assert (verify(store).problem, verify(store).purged) == (None, 2)
    assert command("log", "purge", "--before", "0s", "--reviewer", "ada", "--store", url)[0] == 0
    assert (verify(store).problem, verify(store).purged) == (None, 5)
    assert b"Private" not in on_disk(store)


def test_a_stopped_check_gives_no_verdict(ids, stop):
    stop("verification", "link", "log", "verify")
