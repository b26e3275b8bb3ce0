"""The text of a stream, before and after its decision."""

import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from guard.audit import pieces, streams
from guard.audit.masking import Masker
from guard.audit.purging import purge
from guard.audit.store import Store
from guard.audit.streams import StreamLog
from guard.audit.verification import verify
from guard.errors import StoreError
from guard.evidence import Response
from tests.audit.records import KEY, answer, on_disk, sql

PASSWORD = "Zq8v" + "Lm2Xr7Tk"
PRIVATE_KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + ("MIIEvQ7x" * 8 + "\n") * 12 + "-----END PRIVATE KEY-----"


def stream(store, *parts, **request):
    log = StreamLog(store, answer(**request).request)
    for part in parts:
        log.append(part)
    return log


def released(store, log):
    return store.unfinished_stream(log.record_id).content["released"]


def seal_now(url, monkeypatch):
    with monkeypatch.context() as patch, Store(url) as other:
        patch.setattr(pieces, "SILENCE_SECONDS", 0)
        with other.writing():
            pass


@settings(max_examples=15, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from([KEY, PASSWORD, PRIVATE_KEY, "plain words " * 50, "é😀\0", "\ud800", "*"]), max_size=5),
    st.data(),
)
def test_however_text_is_cut_it_is_logged_as_if_masked_whole(store, words, data):
    text = " ".join(words)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=12)))
    prompt = f"password={PASSWORD}"
    log = stream(store, *(text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)), prompt=prompt)
    whole = Response(text=text)
    assert released(store, log) == Masker(answer(prompt=prompt).request, whole)(whole).text
    assert KEY not in released(store, log) and PASSWORD not in released(store, log)
    assert verify(store).problem is None


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_the_first_pieces_of_a_credential_leave_the_journal_too(store):
    log = stream(store, "Try " + PASSWORD[:-1], prompt=f"password={PASSWORD}")
    assert PASSWORD[:-1].encode() in on_disk(store)
    log.append(PASSWORD[-1] + ".")
    assert PASSWORD[:-1].encode() not in on_disk(store)


def test_a_piece_reads_neither_the_history_nor_the_whole_answer(store, monkeypatch):
    log = stream(store, "word " * 5000, prompt="history " * 5000)
    read = []
    monkeypatch.setattr(streams, "Masker", lambda *records: read.extend(records) or Masker(*records))
    log.append("more")
    assert 0 < sum(len(record.model_dump_json()) for record in read) < 1000


def test_a_cut_off_stream_is_listed_shown_exported_and_purged(store, command, url):
    log = stream(store, "The vault ", "opens at nine", prompt="When?", conversation_id="talk")

    def run(*words):
        status, out, _ = command("log", *words, "--store", url)
        assert status == 0
        return out

    for words in (["list", "--unfinished"], ["list", "--unfinished", "--json"], ["show", log.record_id], ["export"]):
        assert "The vault opens at nine" in run(*words)
    line = json.loads(run("export", "--conversation", "talk"))
    assert (line["action"], line["unfinished"], line["request"]["messages"][0]["content"]) == (None, True, "When?")
    (row,) = csv.DictReader(io.StringIO(run("export", "--format", "csv")))
    assert (row["prompt"], row["answer"]) == ("When?", "The vault opens at nine")
    run("purge", log.record_id, "--reviewer", "ada")
    assert "purged" in run("show", log.record_id) and run("export") == ""
    assert (b"vault" in on_disk(store), verify(store).problem) == (False, None)


def test_a_decision_takes_the_place_of_the_pieces(guard, store):
    log = stream(store, "Use ", KEY[:9], KEY[9:], " now")
    guard.record(answer(f"Use {KEY} now."), record_id=log.record_id)
    assert [step.kind for step in store.record(log.record_id).steps] == ["start"]
    with store.database.read() as connection:
        assert pieces.stored_text(connection, log.record_id) == ""
    with pytest.raises(StoreError, match="already decided"):
        log.append("more")
    assert (store.unfinished(), verify(store).problem) == ({}, None)


def test_released_text_that_the_decision_lacks_is_kept(guard, store, command, url):
    log = stream(store, "Half a sen")
    guard.record(answer(""), record_id=log.record_id)
    assert "Half a sen" in command("log", "show", log.record_id, "--store", url)[1]


def test_a_piece_that_cannot_be_written_raises_and_can_be_tried_again(store, url):
    with Store(url, timeout=0.05) as impatient:
        log = stream(impatient, "One ")
        with store.writing(), pytest.raises(StoreError):
            log.append("two")
        log.append("two")
    assert released(store, log) == "One two"


@pytest.mark.parametrize(
    "statements",
    [
        ["UPDATE guard_pieces SET body = 'no ' WHERE position = 0"],
        ["DELETE FROM guard_pieces WHERE position = 4"],
        ["DELETE FROM guard_pieces WHERE position = 8"],
        ["UPDATE guard_pieces SET position = 99 WHERE position = 0"],
        ["DELETE FROM guard_streams"],
        ["DELETE FROM guard_streams", "DELETE FROM guard_pieces"],
    ],
)
def test_any_edit_of_released_text_is_found_and_is_not_sealed(store, url, monkeypatch, statements):
    log = stream(store, "One ", "two ", "three")
    sql(store, *statements)
    seal_now(url, monkeypatch)
    assert verify(store).record_id == log.record_id


def test_a_silent_stream_is_sealed_into_the_chain_and_may_go_on(store, url, monkeypatch):
    log = stream(store, "One ", "two ")
    seal_now(url, monkeypatch)
    assert verify(store).entries == 2
    log.append("three ")
    log.append("four")
    assert (released(store, log), verify(store).problem) == ("One two three four", None)
    purge(store, [log.record_id], by="ada")
    log.append("five")
    assert (released(store, log), verify(store).problem) == ("five", None)
