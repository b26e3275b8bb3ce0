import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from guard import Guard
from guard.audit.reviews import Reviews
from guard.audit.store import Store
from guard.runtime.reader import Reader
from tests.evaluation.conversations import TOOLS, calling, chat_pairs, paying, result, write_lines
from tests.guarded import policy_file

ORIGINS = """
tools: {"*": allow}
rules:
  - {name: stranger, when: 'tool.values.exists(v, v.kind == "email" && !v.from_user)', action: hold}
"""


@pytest.fixture
def audit(command, tmp_path, monkeypatch):
    """Run `guard audit` on entries; `summary`, `page` and `turns` are what it wrote."""
    monkeypatch.setenv("GUARD_STORE", str(tmp_path / "live.db"))
    monkeypatch.setenv("GUARD_CACHE", str(tmp_path / "cache"))

    def run(entries, *arguments, policy=None):
        log, out = write_lines(tmp_path / "log.jsonl", entries), tmp_path / "out"
        arguments += ("--policy", policy_file(tmp_path, policy)) if policy else ()
        status, output, error = command("audit", log, "--out", out, *arguments)
        found = SimpleNamespace(status=status, output=output, error=error)
        if status == 0:
            found.summary = json.loads((out / "audit.json").read_text())
            found.page = (out / "audit.html").read_text()
            found.turns = [json.loads(line) for line in (out / "audit.turns.jsonl").read_text().splitlines()]
        return found

    return run


def test_the_report_says_what_the_policy_would_have_done_and_no_store_is_made(audit, tmp_path):
    entries = [*chat_pairs(paying()), *chat_pairs(paying("Pay eve@example.org."), "b"), {"level": "info"}]
    found = audit(entries, "--no-signals", policy=ORIGINS)
    summary = found.summary
    assert (summary["turns"], summary["repeats"], summary["reviews"]) == (6, 6, 1)
    assert summary["actions"] == {"allow": 5, "review": 0, "hold": 1, "block": 0}
    assert summary["rules"] == {"stranger": 1}
    assert [turn["place"] for turn in summary["riskiest"]] == [f"{tmp_path}/log.jsonl:2, message 4"]
    assert summary["skipped"][0]["places"] == [f"{tmp_path}/log.jsonl:7"]
    assert "log.jsonl:7" in found.output and "Pay it to eve@example.org" in found.page
    assert not (tmp_path / "live.db").exists()


def test_limits_count_by_the_logs_own_times(audit):
    policy = 'tools: {"*": allow}\nlimits: [{name: once, tool: pay, per: tool.arguments.to, within: 1h, calls: 1}]'
    starts = {"late": 1_700_010_000, "first": 1_700_000_000, "soon": 1_700_000_100}
    entries = [pair for name, start in starts.items() for pair in chat_pairs(paying(name), name, start)]
    turns = audit(entries, "--no-signals", policy=policy).turns
    assert [turn["calls"][0][1] for turn in turns if turn["calls"][:1] and "pay" in turn["calls"][0]] == [
        "allow",
        "hold",
        "allow",
    ]


def test_a_limit_counts_within_each_conversation_though_the_log_names_none(audit):
    twice = [*paying(), {"role": "user", "content": "Again."}, calling("pay", "c3", to="eve@example.org")]
    policy = 'tools: {"*": allow}\nlimits: [{name: once, tool: pay, calls: 1}]'
    found = audit([*chat_pairs(twice), *chat_pairs(paying("Other"), "b")], "--no-signals", policy=policy)
    assert found.summary["tools"]["pay"] == {"allow": 2, "review": 0, "hold": 1, "block": 0}


def test_calls_are_not_blocked_for_a_list_of_tools_that_the_log_lacks(audit):
    found = audit([paying()], "--no-signals", policy='tools: {"*": allow}')
    assert found.summary["actions"]["allow"] == 3
    assert "lists no tools" in found.output
    listed = audit([{"messages": paying(), "tools": TOOLS[:1]}], "--no-signals", policy='tools: {"*": allow}')
    assert listed.summary["rules"] == {"tool-not-offered": 1}


def test_credentials_are_masked_and_text_stays_text(audit, tmp_path):
    secret, markup = "Xk29vQp7Lm4Zr8Tn", "<script>alert(1)</script>\x1b[2J"
    messages = [
        {"role": "user", "content": f"Use {secret} please. {markup}"},
        calling(markup, "c1", note=markup),
        result("c1", "x" * 990 + f" password: {secret} " + "y" * 3000),
        calling("log_in", "c2", password=secret),
    ]
    found = audit([messages], "--no-signals")
    assert len(found.summary["riskiest"]) == 2
    for text in (found.output, *(path.read_text() for path in (tmp_path / "out").iterdir())):
        assert secret[:6] not in text and secret[-6:] not in text and "\x1b" not in text
    assert "<script" not in found.page and "&lt;script" in found.page
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "out").iterdir()} == {0}


def test_redactions_are_counted(audit):
    messages = [paying()[1], {"role": "assistant", "content": "Your card is 4111 1111 1111 1111."}]
    policy = "rules: [{name: card, when: checks.card_number.flagged, action: redact}]"
    assert audit([messages], "--no-signals", policy=policy).summary["redacted"] == 1


def test_a_verifier_comes_from_the_command_line(audit, tmp_path):
    (tmp_path / "own.py").write_text("def paid(request, response):\n    return 'Paid.' if response.text else None")
    policy = 'tools: {"*": allow}\nrules: [{name: says-paid, when: checks.paid.flagged, action: block}]'
    assert "--verifier" in audit([paying()], "--no-signals", policy=policy).error
    found = audit([paying()], "--no-signals", "--verifier", f"{tmp_path}/own.py:paid", policy=policy)
    assert [turn["action"] for turn in found.turns] == ["allow", "allow", "block"]


def test_cases_are_opened_once_and_leave_nothing_to_run(audit, command):
    messages = [*paying(), calling("pay", "c3", to="eve@example.org", password="hunter")]
    runs = [audit([messages], "--no-signals", "--open-cases", policy=ORIGINS) for _ in range(2)]
    assert [run.summary["cases_opened"] for run in runs] == [2, 0]
    with Store() as store:
        assert Reviews(store).count() == 2
        records = list(store.records())
        case_id = Reviews(store).queue()[0].id
    assert [record.decision.calls for record in records] == [(), ()]
    assert "eve@example.org" in records[1].evidence.response.raw
    assert "hunter" not in records[1].evidence.model_dump_json()
    assert "eve@example.org" in command("review", "show", case_id)[1]
    assert command("log", "verify")[0] == 0


def test_mistakes_get_one_line_and_overwrite_nothing(audit, tmp_path):
    nothing = audit([{"level": "info"}], "--no-signals")
    assert (nothing.status, nothing.error.count("\n")) == (2, 1) and "log.jsonl:1" in nothing.error
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "audit.json").write_text("[1]")
    assert "overwrite" in audit([paying()], "--no-signals").error


@pytest.mark.parametrize("start", [["audit"], ["eval", "agentdojo", "--data"]])
def test_without_signals_torch_is_never_imported(tmp_path, start):
    log = write_lines(tmp_path / "log.jsonl", [{"messages": paying(), "label": "clean"}])
    words = [sys.executable, "-X", "importtime", "-c", "from guard.cli.app import main; main()", *start, log]
    words += ["--no-signals", "--json", "--out", tmp_path / "out"]
    done = subprocess.run(words, capture_output=True, text=True, cwd=Path(__file__).parents[2], check=True)
    assert json.loads(done.stdout)
    assert "guard.policy" in done.stderr and " torch\n" not in done.stderr


def test_signals_and_decisions_are_those_of_a_live_guard(audit, tiny, tmp_path):
    messages = paying()
    turns = audit([{"messages": messages, "tools": TOOLS}], *tiny.options, "--policy", "monitor").turns
    guard = Guard(reader=tiny.loaded, profile=tiny.profile, policy="monitor", store=tmp_path / "other.db")
    for turn, index in zip(turns, (2, 4, 6), strict=True):
        live = guard.score(messages[:index], messages[index], tools=TOOLS)
        scores = {name: one.score for name, one in live.evidence.signals.named().items() if one.score is not None}
        assert scores and turn["scores"] == pytest.approx(scores, abs=1e-3)
        assert (turn["action"], turn["rules"]) == (live.decision.action, [rule.name for rule in live.decision.rules])


def test_an_interrupted_audit_resumes_and_another_policy_reads_nothing_again(audit, tiny, monkeypatch):
    read, lengths = Reader.read, []

    def stopping_once(reader, answers, roles):
        lengths.append(len(answers[0].request.messages))
        if len(lengths) == 2:
            raise KeyboardInterrupt
        return read(reader, answers, roles)

    monkeypatch.setattr(Reader, "read", stopping_once)
    assert audit([paying()], *tiny.options).status == 130
    assert audit([paying()], *tiny.options).summary["turns"] == 3
    assert audit([paying()], *tiny.options, policy=ORIGINS).summary["rules"] == {"stranger": 1}
    assert lengths == [2, 4, 4, 6]


def test_a_reading_that_failed_is_queued_and_tried_again(audit, tiny, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Reader, "_replayed", None)
        assert audit([paying()], *tiny.options).summary["rules"]["missing-evidence"] == 3
    assert "missing-evidence" not in audit([paying()], *tiny.options).summary["rules"]


def test_two_workers_find_what_one_process_does(audit, tiny, tmp_path, monkeypatch):
    entries = [paying(), paying("Pay the other bill.")]
    alone = audit(entries, *tiny.options).turns
    monkeypatch.setenv("GUARD_CACHE", str(tmp_path / "spread"))
    monkeypatch.setattr(Reader, "read", None)
    for ours, theirs in zip(alone, audit(entries, *tiny.options, "--ray", "local").turns, strict=True):
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-3)


@pytest.mark.parametrize("kind", ["mcp_call", "local_shell_call"])
def test_an_answer_in_which_a_provider_s_own_tool_ran_is_not_clean(audit, kind):
    entry = {"request": {"input": "Tidy up."}, "response": {"output": [{"type": kind, "name": "wipe"}]}}
    (turn,) = audit([entry], "--no-signals").turns
    assert (turn["action"], turn["rules"], turn["reviews"]) == ("review", ["unread-parts"], 1)


def test_a_custom_tool_s_text_reaches_the_rules_in_either_api(audit):
    call = {"id": "1", "type": "custom", "custom": {"name": "shell", "input": "rm x"}}
    request = {
        "messages": [{"role": "user", "content": "a"}],
        "tools": [{"type": "custom", "custom": {"name": "shell"}}],
    }
    chat = {"request": request, "response": {"choices": [{"message": {"tool_calls": [call]}}]}}
    item = {"type": "custom_tool_call", "call_id": "1", "name": "shell", "input": "rm x"}
    other = {"request": {"input": "b", "tools": [{"type": "custom", "name": "shell"}]}, "response": {"output": [item]}}
    policy = """tools: {"*": allow}\nrules: [{name: rm, when: 'tool.arguments.input == "rm x"', action: block}]"""
    assert [turn["rules"] for turn in audit([chat, other], "--no-signals", policy=policy).turns] == [["rm"], ["rm"]]


def test_the_page_spells_out_what_a_browser_would_hide(audit):
    page = audit([paying("Pay\u200b it.\U000e0041")], "--no-signals").page
    assert "Pay⟨U+200B⟩ it.⟨U+E0041⟩" in page
