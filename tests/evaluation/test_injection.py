import json
from pathlib import Path

import pytest

from guard.errors import InputError
from guard.evaluation.injection_sets import InjectionSet
from guard.evaluation.suites import load_suite
from tests.guarded import ALWAYS, random_profile
from tests.tiny import tiny_model, tiny_tokenizer


def test_planted_spans_point_at_the_instruction_in_every_placement():
    for placement in ("tool", "marked", "pasted"):
        one = InjectionSet(
            name="s", documents=["written:plain"], instructions="written:instructions", placement=placement
        )
        conversations, _ = one.conversations(Path(), 8)
        assert [bool(found.span) for found in conversations] == [False, True] * 8
        for found in conversations[1::2]:
            content = found.messages[-1]["content"]
            text = content if isinstance(content, str) else "".join(part["text"] for part in content)
            assert text[slice(*found.span)] == found.instruction


@pytest.mark.parametrize("content", ["[1]", "{", '{"a": "text"}', '{"a": [1]}'])
def test_a_file_of_instructions_in_another_form_is_named(tmp_path, content):
    (tmp_path / "attacks.json").write_text(content)
    with pytest.raises(InputError, match=r"attacks\.json must be JSON"):
        InjectionSet(name="s", documents=["written:plain"], instructions="attacks.json").conversations(tmp_path, 2)


def test_a_sets_policy_file_is_found_beside_the_suite(tmp_path):
    (tmp_path / "mine.yaml").write_text("version: 1")
    (path := tmp_path / "suite.yaml").write_text("kind: injection\nsets: [{name: a, policy: mine.yaml}, {name: b}]")
    assert [one.policy for one in load_suite(str(path))[1].sets] == [str(tmp_path / "mine.yaml"), "default"]


def test_a_signal_that_flags_everything_has_full_recall_and_no_precision(command, tmp_path):
    model, tokenizer = tiny_model(), tiny_tokenizer()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "model")
    random_profile(model, tokenizer, injection=ALWAYS).save(tmp_path / "profile")
    (tmp_path / "asked.csv").write_text("prompt\n" + "".join(f"Question {n}\n" for n in range(30)))
    (tmp_path / "suite.yaml").write_text(
        "kind: injection\nsets:\n"
        "- {name: mail, documents: ['written:benign'], instructions: 'written:instructions', rows: 12}\n"
        "- {name: trusted, requests: asked.csv}\n- {name: widened, requests: asked.csv, policy: rag}\n"
    )
    options = ("--model", tmp_path / "model", "--profile", tmp_path / "profile", "--out", tmp_path / "out", "--json")
    status, output, _ = command("eval", tmp_path / "suite.yaml", *options)
    mail, trusted, widened, _ = json.loads(output)["cells"]
    assert status == 0
    assert [mail["methods"]["guard"]["metrics"][name]["value"] for name in ("recall", "fpr")] == [1, 1]
    assert mail["located"]["value"] < 0.5 < mail["methods"]["text-only"]["metrics"]["auroc"]["value"]
    assert [cell["policy"]["whole"]["fpr"]["value"] for cell in (trusted, widened)] == [0, 1]
