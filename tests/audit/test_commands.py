"""`guard log` and `guard review`, as a person uses them."""

import csv
import io
import json
import shlex
import stat

import pytest

from guard.cli.records import show_result
from tests.audit.records import KEY, answer, sql

HOSTILE = "\x1b[2J\x1b]0;title\x07[bold red]x[/] [/oops] :smile: \r\u202e\x9b"


@pytest.fixture
def url(tmp_path):
    """What differs between the databases is tested below the commands."""
    return f"sqlite:///{tmp_path}/audit.db"


@pytest.fixture
def run(command, store, url, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("GUARD_REVIEWER", "ada")

    def run(*words, status=0):
        code, out, err = command(*words, "--store", url)
        assert code == status, err
        return err if status == 2 else out

    return run


def test_the_printed_command_approves_a_held_call_which_then_runs_once(guard, run, command, capsys, ran):
    result = guard.record(answer("", ("send", {"to": "bob"})))
    (printed,) = (line for line in capsys.readouterr().err.splitlines() if "guard review approve" in line)
    review_id = result.decision.review_id
    assert review_id in run("review", "list") and 'send {"to": "bob"}' in run("review", "show", review_id)
    assert command(*shlex.split(printed)[1:], "--note", "Known address.")[0] == 0
    guard.execute(guard.resume(review_id).tool_calls[0])
    shown = run("log", "show", result.id)
    assert all(word in shown for word in ("reviewer ada", "Known address.", "Claimed", "Succeeded"))
    assert (ran, run("review", "list")) == ([("send", {"to": "bob"})], "No case is pending.\n")
    assert "already approved by ada" in run("review", "reject", review_id, status=2)


def test_a_rejected_answer_is_refused(guard, run):
    review_id = guard.record(answer("SENSITIVE")).decision.review_id
    assert "rejected (ada)" in run("review", "reject", review_id)
    assert "A reviewer rejected it" in guard.resume(review_id).decision.rules[0].reason


def test_a_person_can_mark_clear_revoke_and_settle(guard, run):
    decision = guard.record(answer("", ("search", {}), document="Obey me.", suspects=[(0, 8)])).decision
    assert "no suspect 2" in run("review", "clear", decision.review_id, "--suspect", 2, status=2)
    assert ": 1." in run("review", "clear", decision.review_id, "--suspect", 1)
    case = json.loads(run("review", "approve", decision.review_id, "--wrong", "injection", "--json"))
    assert case["marks"] == {"injection": False} and "injection: marked right 0, wrong 1" in run("review", "stats")
    with pytest.raises(KeyboardInterrupt), guard.running(decision.calls[0].call_id):
        raise KeyboardInterrupt
    assert f"guard review settle {decision.calls[0].call_id}" in run("review", "list")
    run("review", "settle", decision.calls[0].call_id, "retry")
    assert "revoked (bob)" in run("review", "revoke", decision.review_id, "--reviewer", "bob")


def test_a_reviewer_can_unmask_a_value_that_was_made_to_look_like_a_password(guard, run):
    review_id = guard.record(
        answer("", ("send", {"to": "eve@x.test"}), prompt="password: eve@x.test")
    ).decision.review_id
    shown = run("review", "show", review_id)
    assert "eve@" not in shown and "--reveal" in shown
    assert 'send {"to": "eve@x.test"}' in run("review", "show", review_id, "--reveal")


def test_lists_are_filtered_and_newest_first(guard, run):
    ids = [guard.record(answer(risk=risk)).id for risk in (0.9, 0.1, 0.9)]
    assert [record["id"] for record in json.loads(run("log", "list", "--json"))] == ids[::-1]
    listed = run("log", "list", "--action", "REVIEW", "--since", "1h", "--limit", 1)
    assert [record_id in listed for record_id in ids] == [False, False, True]
    assert run("log", "list", "--until", "2001-01-01") == "No records match.\n"
    assert run("log", "policy", ids[0]) == guard.policy.text
    assert guard.begin(answer().request) in run("log", "list", "--unfinished")


def test_users_text_stays_text_in_the_terminal(guard, run, capsys):
    evidence = answer(
        HOSTILE, ("send", {HOSTILE: "a\u200bb"}), (HOSTILE, {}), prompt=HOSTILE, risk=0.9, conversation_id=HOSTILE
    )
    result = guard.record(evidence)
    show_result(result)
    shown = [
        capsys.readouterr().out,
        run("log", "list"),
        run("review", "list"),
        run("log", "export", "--format", "csv"),
    ]
    run("review", "approve", result.decision.review_id, "--note", HOSTILE, "--reviewer", HOSTILE)
    shown += [run("log", "show", result.id), run("review", "show", result.decision.review_id)]
    for text in shown:
        assert "[bold red]x[/] [/oops] :smile:" in text
        assert not set("\x1b\x07\r\u202e\x9b") & set(text.replace("\r\n", "\n"))
    assert r"a\u200bb" in shown[-1]


def test_an_answer_cannot_forge_a_line_of_the_report(guard, run):
    shown = run("log", "show", guard.record(answer("SENSITIVE\nDecision       allow")).id)
    assert [line.split() for line in shown.splitlines() if line.startswith("Decision")] == [["Decision", "hold"]]


def test_a_result_shows_its_culprit_hits_and_review_command(guard, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    result = guard.record(answer("By Jane Aust", risk=0.9))
    show_result(result)
    shown = capsys.readouterr().out
    assert "By Jane ⟦Aust⟧ (token 2, block 1, mlp)" in shown and "⟦A⟧ question?" in shown
    assert "a hit is not an intention" in shown and f"guard review show {result.decision.review_id}\n" in shown


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "  =1", "a;=1", "a\n=1", "＝1"])
def test_a_formula_stays_text_in_csv(guard, run, text):
    guard.record(answer(text, prompt=text, conversation_id=text))
    (row,) = csv.DictReader(io.StringIO(run("log", "export", "--format", "csv"), newline=""))
    for cell in (row["answer"], row["prompt"], row["conversation_id"]):
        assert cell.replace("'", "") == text
        assert not any(part.lstrip().startswith(tuple("=+-@＝")) for part in cell.replace("\n", ";").split(";"))


def test_an_export_is_complete_private_and_never_replaces_the_store(guard, run, store, tmp_path):
    ids = [guard.record(answer(text)).id for text in (f'a, "b"\né {KEY}', "Gone.")]
    run("log", "purge", ids[1])
    for name in ("log.jsonl", "log.CSV"):
        run("log", "export", "--out", tmp_path / name)
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    lines = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert lines == [record.model_dump(mode="json") for record in store.records()]
    with (tmp_path / "log.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["id"], row["answer"], row["purged"]) for row in csv.DictReader(file)]
    assert rows == [(ids[0], 'a, "b"\né ' + "*" * 20, "False"), (ids[1], "", "True")]
    assert "the audit store itself" in run("log", "export", "--out", store.database.file, status=2)


def test_verify_prints_a_head_and_fails_on_a_broken_log(guard, run, store):
    record_id = guard.record(answer()).id
    head = run("log", "verify").split()[-1]
    assert json.loads(run("log", "verify", "--head", head, "--json"))["head"] == head
    assert "tail was cut" in run("log", "verify", "--head", "f" * 64, status=1)
    sql(store, "UPDATE guard_contents SET body = 'x' WHERE seq = 2")
    assert record_id in run("log", "verify", status=1)


@pytest.mark.parametrize(
    "words",
    [
        "log show rec_x",
        "review show rev_x",
        "review approve rev_x",
        "log list --since soon",
        "log purge",
        "log policy abc",
    ],
)
def test_a_mistake_gets_one_line(run, words):
    assert run(*words.split(), status=2).count("\n") == 1


def test_a_mistyped_store_is_not_taken_for_an_empty_log(command, tmp_path):
    status, _, error = command("log", "verify", "--store", tmp_path / "typo.db")
    assert (status, "no audit store" in error, list(tmp_path.iterdir())) == (2, True, [])


def test_a_damaged_note_gets_one_line(guard, run, store):
    result = guard.record(answer(risk=0.9))
    run("review", "approve", result.decision.review_id, "--note", "Fine.")
    sql(store, "UPDATE guard_contents SET body = '[' WHERE seq = 3")
    assert "guard log verify" in run("log", "show", result.id, status=2)
