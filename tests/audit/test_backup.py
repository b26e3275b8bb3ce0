"""`guard log backup`. `test_failures.py` takes backups while others write."""

import stat

from guard.audit.reviews import Reviews
from guard.audit.store import Filter, Store
from guard.audit.streams import StreamLog
from guard.audit.verification import verify
from guard.enforcement.enforcer import Enforcer
from tests.audit.records import KEY, answer, policy, sql


def test_a_backup_is_a_private_whole_store_with_the_same_head(guard, store, command, url, tmp_path):
    held = guard.record(answer("", ("send", {"to": KEY}), conversation_id="talk")).decision
    StreamLog(store, answer().request).append("So far")
    folder = tmp_path / "backups"
    folder.mkdir()
    status, out, _ = command("log", "backup", folder / "copy.db", "--store", url)
    assert (status, out.split()[-1]) == (0, verify(store).head)
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {"copy.db": 0o600}
    with Store(folder / "copy.db") as copy:
        assert list(copy.records(Filter(conversation="talk"))) == list(store.records())
        assert copy.unfinished() == store.unfinished()
        (case,) = Reviews(copy).queue()
        Reviews(copy).approve(case.id, "ada")
        assert Enforcer(policy(), copy).execute(held.calls[0].call_id, lambda to: to)["content"] == KEY


def test_a_backup_replaces_nothing(store, command, url, tmp_path):
    for name in ("taken.db", "crashed.db-wal"):
        (tmp_path / name).write_text("earlier")
    for name in ("taken.db", "crashed.db", "no/folder.db"):
        status, _, error = command("log", "backup", "--out", tmp_path / name, "--store", url)
        assert (status, error.count("\n")) == (2, 1)
    assert (tmp_path / "taken.db").read_text() == "earlier"


def test_the_backup_of_a_broken_log_is_kept_and_fails(guard, store, command, url, tmp_path):
    guard.record(answer())
    sql(store, "DELETE FROM guard_labels")
    status, out, _ = command("log", "backup", tmp_path / "copy.db", "--store", url)
    assert (status, "broken" in out, (tmp_path / "copy.db").exists()) == (1, True, True)
